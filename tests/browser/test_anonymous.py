"""An anonymous survey in which 1 is best, from the file to a teacher's report, partly in German."""

import pandas as pd
from playwright.sync_api import expect

from tests.browser import page_actions
from tests.fit_fixtures import INJECTION_NAMES, SMALL_TEACHERS, TERMS, simulate_anonymous_survey

ROLES = {"teacher": "target", "course": "course", "term": "term", "department": "department"}
BEST_TEACHER, WORST_TEACHER = "Teacher 05", "Teacher 06"


def build_answer_sheets() -> pd.DataFrame:
    ratings = simulate_anonymous_survey()
    table = pd.DataFrame(6 - ratings.compute_scores(), columns=[item.name for item in ratings.items]).astype(int)
    facets = {column: ratings.facets[role] for column, role in ROLES.items()}
    return table.assign(**{column: [facet.labels[code] for code in facet.codes] for column, facet in facets.items()})


def test_anonymous_survey_is_imported_analysed_and_released(page, server, tmp_path):
    sheets = build_answer_sheets()
    sheets.to_csv(tmp_path / "sheets.csv", index=False, sep=";")
    page_actions.check_page(page)
    page_actions.upload_file(page, tmp_path / "sheets.csv")
    page_actions.map_columns(page, dict.fromkeys(sheets, "item") | ROLES)
    page_actions.confirm_import(page, best="lowest")
    page_actions.start_analysis(page, ["gt-grm"])
    page_actions.wait_for_results(page, seconds=300)
    expect(page.get_by_text("leniency cannot be corrected")).to_be_visible()

    page_actions.open_tab(page, "Teachers")
    rows = {
        row[0].split(" Biology")[0].split(" History")[0]: row for row in page_actions.read_table_rows(page, "Scores")
    }
    assert (rows[BEST_TEACHER][5], rows[WORST_TEACHER][5]) == ("Rated better", "Rated worse")
    assert float(rows[BEST_TEACHER][3].split()[0]) < float(rows[WORST_TEACHER][3].split()[0])
    withheld_rows = page.get_by_role("rowheader").filter(has_text="Withheld")
    expect(withheld_rows).to_contain_text(list(SMALL_TEACHERS))

    # The next steps use only the keyboard.
    page.get_by_role("searchbox").fill("script")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    with page.expect_navigation():
        page.get_by_role("link", name=INJECTION_NAMES[0]).press("Enter")
    expect(page.get_by_role("heading", level=2)).to_have_text(INJECTION_NAMES[0])
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page_actions.check_page(page)
    expect(page.locator(".chart .xtick")).to_have_text(list(TERMS))
    raw_mean = sheets[sheets["teacher"] == INJECTION_NAMES[0]].select_dtypes("number").to_numpy().mean()
    expect(page.locator(".adjustment-steps dd").first).to_have_text(f"{raw_mean:.2f}")

    page_actions.click_button(page, "Deutsch")
    expect(page.locator(".adjustment-steps dd").first).to_have_text(f"{raw_mean:.2f}".replace(".", ","))
    assert page_actions.check_every_tab(page)[:3] == ["Überblick", "Lehrpersonen", "Fachbereiche"]
    with page.expect_navigation():
        page.get_by_role("link", name="Reliabilität").click()
    expect(page.locator(".chart .ytick").first).to_have_text("0,0")
    page_actions.click_button(page, "English")

    page_actions.release_and_read_report(page, server, BEST_TEACHER)
    expect(page.get_by_role("main")).to_contain_text(rows[BEST_TEACHER][3].split()[0])
    expect(page.get_by_role("main")).not_to_contain_text(WORST_TEACHER)
