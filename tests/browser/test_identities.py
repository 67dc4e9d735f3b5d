"""Browser test of target aliases and the order of terms in the mapping form."""

import pandas as pd
from playwright.sync_api import expect

from tests.browser import page_actions
from tests.browser.test_mapping import get_shown_dataset


def test_mapping_form_stores_target_aliases_and_term_order(page, server, tmp_path):
    names = ["Jan Möhle", "Jan Moehle", "Ada Quill", "Quill, Ada", "Anna Becker", "Anna <b>Sommer</b>; x"]
    rows = [(name, term, q, q) for name in names for term in ("after", "before") for q in range(1, 6)]
    pd.DataFrame(rows, columns=["teacher", "term", "Q1", "Q2"]).to_csv(tmp_path / "ratings.csv", index=False)
    page_actions.upload_file(page, tmp_path / "ratings.csv")

    page.get_by_label("One person in each case").check()
    page.locator(".problem", has_text="'Jan Moehle' may be").get_by_label("Two people").check()
    page.get_by_label("before → after").check()
    page.get_by_text("Changed names, namesakes").click()
    page.get_by_label("Names of one person").fill('Anna Becker; "Anna <b>Sommer</b>; x"')
    page_actions.click_button(page, "Check again")
    expect(page.locator("#check")).to_contain_text("4 teachers")
    expect(page.get_by_label("Order of the terms")).to_have_value("before\nafter\n")
    assert page_actions.fits_phone_viewport(page)

    page_actions.confirm_import(page)
    mapping = get_shown_dataset(page, server)["files"][0]["mapping"]
    assert mapping["term_order"] == ["before", "after"]
    assert mapping["target_aliases"] == {
        names[5]: "Anna Becker",
        "Quill, Ada": "Ada Quill",
        "Jan Möhle": "Jan Möhle",
        "Jan Moehle": "Jan Moehle",
    }
