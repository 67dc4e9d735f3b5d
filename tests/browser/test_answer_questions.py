"""Browser test of typos, the download of invalid cells, and the direction inferred from labels."""

import pytest
from playwright.sync_api import expect

from tests.browser import page_actions
from tests.data.questionnaires import get_items, mirror_items, simulate_sheets
from tests.server import API, get_json


def test_mapping_form_corrects_typos_and_infers_the_direction_from_labels(page, server, tmp_path):
    numbers = mirror_items(simulate_sheets()).add_prefix("Labelled ").rename(columns={"Labelled teacher": "teacher"})
    table = numbers.replace({1: "trifft voll zu (1)", 5: "trifft gar nicht zu (5)"})
    rows = table.index[numbers["Labelled Q2"] == 2][:12]
    table.loc[rows, "Labelled Q2"] = "zwo"
    table.to_csv(tmp_path / "ratings.csv", index=False)
    page_actions.upload_file(page, tmp_path / "ratings.csv")
    expect(page.locator("#check")).to_contain_text(f"row {rows[9] + 2}, column 'Labelled Q2': 'zwo'")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download all these cells").click()
    assert download.value.path().read_text().count('"zwo"') == 12

    page.get_by_text("Another answer").click()
    page.get_by_label("'zwo' means '2'").check()
    page_actions.click_button(page, "Check again")
    expect(page.get_by_label("The lowest number, as the labels say")).to_be_checked()
    page_actions.confirm_import(page, best=None)
    dataset = get_json(server.client.get(API + page.url.removeprefix(server.url).split("#")[0]))
    assert dataset["files"][0]["report"]["item_means"] == pytest.approx(numbers[get_items(numbers)].mean().to_dict())
    assert dataset["scales"][0]["low_is_best"]
    assert dataset["files"][0]["mapping"]["low_is_best"]  # so it also applies to an export without labels
