"""Lesson observations, from the file to a D-study and a teacher's report."""

from playwright.sync_api import expect

from tests.browser import page_actions
from tests.server import API, get_json
from tests.surveys import MARKUP_NAME, OBSERVERS, RUBRIC, simulate_observation_table

ROLES = {"teacher": "target", "observer": "rater", "lesson": "occasion"} | dict.fromkeys(RUBRIC, "item")


def test_observations_are_imported_analysed_and_used_in_a_dstudy(page, server, tmp_path):
    simulate_observation_table().to_csv(tmp_path / "lessons.csv", index=False)
    page_actions.upload_file(page, tmp_path / "lessons.csv")
    page_actions.map_columns(page, ROLES)
    page.locator("[name=named_raters][value=true]").check()
    page_actions.confirm_import(page)
    page.get_by_text("Variance components and intraclass correlations").click()
    assert len(page_actions.read_table_rows(page, "Intraclass correlations")) == 3

    page.get_by_text("Settings for statisticians").click()
    page.get_by_label("rater:occasion").uncheck()
    page_actions.start_analysis(page, ["gt-pcm"])
    page_actions.wait_for_results(page, seconds=300)
    model_url = f"{API}{page.url.removeprefix(server.url).removesuffix('/overview')}/models/gt-pcm"

    assert "Response styles" not in page_actions.check_every_tab(page)

    page_actions.open_tab(page, "Observers")
    severity = page.get_by_role("region", name="Severity", exact=True)
    expect(severity.get_by_role("rowheader")).to_contain_text(sorted(OBSERVERS))
    expect(page.locator(".chart .ytick").first).to_contain_text(MARKUP_NAME[:15])
    assert page_actions.read_table_rows(page, "Unusual pairs")[0][:2] == [OBSERVERS[1], "Teacher 5"]

    page_actions.open_tab(page, "Items")
    page.get_by_role("combobox", name="Item").select_option(RUBRIC[2])
    expect(page.get_by_role("img", name=f"Category curves of {RUBRIC[2]}")).to_be_visible()

    page_actions.open_tab(page, "Reliability")
    sources = [row[0] for row in page_actions.read_table_rows(page, "Sources of variation")]
    assert "The pairing of teacher and observer" in sources
    assert "The pairing of observer and occasion" not in sources

    answer, observers = page.locator("#dstudy-answer"), page.get_by_role("spinbutton", name="Observers per")
    observers.fill("0")
    expect(answer.get_by_role("alert")).to_contain_text("Observers per occasion")
    observers.fill("2")
    page.get_by_text("Crossed, nested or fixed").click()
    page.get_by_label("Observers: crossed or nested").select_option("rater")
    page.get_by_label("At least").fill("0.7")
    plan = {"counts": {"rater": 2}, "nested": ["rater"]}
    expected = get_json(server.client.post(f"{model_url}/dstudy", json={"plan": plan}))["prediction"]["reliability"]
    expect(answer).to_contain_text("The cheapest design for a reliability of 0.70")
    expect(answer).to_contain_text(f"6 ratings per teacher gives a reliability of {expected['median']:.2f}")
    expect(answer.locator(".chart:has(svg)")).to_have_count(3)

    page.wait_for_url("**goal=0.7&**")
    page.reload()
    expect(observers).to_have_value("2")  # the URL preserves the plan across the reload

    page_actions.release_and_read_report(page, server, "Teacher 5")
    expect(page.get_by_role("main")).not_to_contain_text(OBSERVERS[1])
