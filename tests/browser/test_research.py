"""Browser test of a research question about pupils."""

import re

from playwright.sync_api import expect

from tests.browser import page_actions
from tests.research_fixtures import build_pupils_csv, build_ratings_csv, simulate_trained_teachers
from tests.server import import_survey

MAPPING = {"target": "teacher", "rater": "observer", "occasion": "lesson", "covariates": ["Phase"]}


def test_pupil_question_is_configured_fitted_and_reported(page, server, tmp_path):
    study = simulate_trained_teachers()
    mapping = MAPPING | {"occasions": "shared", "items": [item.name for item in study.ratings.items]}
    dataset = import_survey(server.client, build_ratings_csv(study), mapping=mapping)
    (tmp_path / "pupils.csv").write_bytes(build_pupils_csv(study))

    page.goto(f"{server.url}/datasets/{dataset['id']}")
    page.get_by_role("link", name="Choose a question").click()
    page_actions.check_page(page)
    page.get_by_role("link", name=re.compile("Ask this.*pupils")).click()
    page_actions.upload_file(page, tmp_path / "pupils.csv")
    for name in ("Pretest", "Support"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_role("group", name="Support").get_by_label("whether the slope varies").check()
    page_actions.check_page(page)
    page_actions.click_button(page, "Check the question")
    expect(page.get_by_role("main")).to_contain_text("297 of 300 pupils")
    page_actions.check_page(page)

    page.get_by_role("link", name="Change the question").click()
    expect(page.get_by_role("checkbox", name="Pretest")).to_be_checked()
    page_actions.click_button(page, "Check the question")
    page_actions.click_button(page, "Start analysis")
    expect(page).to_have_url(re.compile("/research$"), timeout=300_000)
    expect(page.get_by_role("heading", name="have higher values in Posttest")).to_be_visible()
    expect(page.get_by_role("heading", name=re.compile("^Support: the slope"))).to_be_visible()
    page_actions.check_page(page)
