"""Importing every kind of question and editing the questionnaire, in a browser."""

import pytest

from tests.browser.page_actions import check_page, click_button, confirm_import, read_table_rows, upload_file
from tests.questionnaires.exports import BASE_ITEMS, GOALS, STRUCTURE, make_export, write_export
from tests.server import run_server


@pytest.fixture
def server(tmp_path):
    with run_server(tmp_path, "--workers", "0") as server:
        yield server


def test_kinds_of_the_mapping_screen_reach_a_questionnaire_that_can_be_edited(page, server, tmp_path):
    frame = make_export([*BASE_ITEMS, "Speed"]).assign(Comments="Thank you.")
    upload_file(page, write_export(tmp_path, frame))
    page.get_by_label("Use Speed as").select_option("bipolar")
    check_page(page)
    confirm_import(page, "lowest")
    page.goto(f"{server.url}/questionnaires")
    check_page(page)
    page.get_by_role("link", name="Questionnaire", exact=True).click()
    page.get_by_role("link", name="Edit the questionnaire").click()
    check_page(page)
    for item in (STRUCTURE, GOALS):
        page.get_by_label(f"Scale: {item}").fill("Design")
    click_button(page, "Save")
    check_page(page)
    rows = read_table_rows(page, "Questions")
    assert [row[1:4] for row in (rows[0], *rows[-3:])] == [
        ["Scale item", "The course", "Design"],
        ["Single rating", "The teacher", ""],
        ["Bipolar (the middle is best)", "The teacher", ""],
        ["Comment", "The course", ""],
    ]
    assert rows[0][4].endswith("1 is best")
