"""End-to-end browser tests against a real Redis, worker and CmdStan."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser import page_actions
from tests.surveys import MARKUP_NAME, STUDENT_PREFIX, TEACHERS, simulate_survey_table

MODELS = ["mix-grm-1", "mix-gpcm-1"]


def test_linked_survey_is_imported_analysed_and_released(page, server, tmp_path):
    simulate_survey_table().to_csv(tmp_path / "survey.csv", index=False)
    page_actions.upload_file(page, tmp_path / "survey.csv")
    page_actions.map_columns(page, {"teacher": "target", "student": "rater", "Q1": "item", "Q2": "item", "Q3": "item"})
    page_actions.confirm_import(page)
    page_actions.check_page(page)

    page_actions.start_analysis(page, MODELS)
    page.reload()
    expect(page.get_by_role("progressbar", name="mix-gpcm-1")).to_be_visible()
    page_actions.wait_for_results(page, seconds=300)
    expect(page.get_by_text("of 12 teachers cannot be told apart from the average")).to_be_visible()
    assert {"Raters", "Response styles"} < set(page_actions.check_every_tab(page))

    page_actions.open_tab(page, "Teachers")
    rows = page_actions.read_table_rows(page, "Scores")
    assert [row[0] for row in rows] == TEACHERS
    assert (rows[0][5], rows[-1][5]) == ("Rated worse", "Rated better")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all scores").click()
    scores = pd.read_csv(download.value.path(), index_col="target").loc[TEACHERS, "adjusted_mean"]
    assert [float(row[3].split()[0]) for row in rows] == pytest.approx(list(scores), abs=0.0051)

    page_actions.open_tab(page, "Raters")
    expect(page.get_by_text("40 raters, page 1 of 2")).to_be_visible()
    assert STUDENT_PREFIX not in page.content()

    page_actions.open_tab(page, "Response styles")
    expect(page.get_by_text("so it has a single class")).to_be_visible()

    page_actions.open_tab(page, "Models")
    assert {row[0].split()[0] for row in page_actions.read_table_rows(page, "Which model predicts best")} == set(MODELS)
    assert [row[0].split()[1] for row in page_actions.read_table_rows(page, "Convergence")] == [
        "Converged",
        "Converged",
    ]
    for _, *weights in page_actions.read_table_rows(page, "Stacking weights"):
        assert sum(float(weight.removesuffix("%")) for weight in weights) == pytest.approx(100, abs=0.2)

    page_actions.open_tab(page, "Downloads")
    assert {"results.json", "loo.csv", "stacking.csv"} <= {
        row[0] for row in page_actions.read_table_rows(page, "Files")
    }

    page_actions.release_and_read_report(page, server, MARKUP_NAME)
    expect(page.get_by_role("main")).to_contain_text(rows[0][3].split()[0])
    assert STUDENT_PREFIX not in server.log.read_text()


def test_the_example_starts_with_one_click_and_can_be_cancelled_and_run_again(page, server):
    page_actions.click_button(page, "Run the example")
    expect(page.get_by_text("Simulated data")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    page_actions.check_page(page)
    page_actions.click_button(page, "Cancel analysis")
    expect(page.get_by_text("This analysis was cancelled")).to_be_visible()

    page_actions.click_button(page, "Run again")
    page.goto(f"{server.url}/jobs")
    unfinished = page.get_by_role("region", name="Running and waiting")
    expect(unfinished).to_contain_text("% done", timeout=60_000)
    page_actions.check_page(page)
    page_actions.click_button(page, "Cancel analysis")
    page.goto(f"{server.url}/jobs")
    assert [row[1] for row in page_actions.read_table_rows(page, "Recently ended")[:2]] == ["Cancelled", "Cancelled"]
