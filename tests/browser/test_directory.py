"""The directory's pages in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.accounts import add_account
from tests.backend.directory.helpers import ADA, AUTUMN, SPRING, import_terms, store_lists
from tests.browser.page_actions import check_page, click_button, open_signed_in_page, read_table_rows
from tests.requirements import require_program
from tests.server import run_server


@pytest.fixture
def office_page(tmp_path):
    """An admin's page on a server of its own, because the directory is shared by all data sets."""
    require_program("chromium")
    with run_server(tmp_path, "--workers", "0") as server, open_signed_in_page(server) as page:
        import_terms(server.client, SPRING, AUTUMN)
        store_lists(server.store, courses=[{"code": "C9", "term": AUTUMN, "title": "Reading group", "teachers": [ADA]}])
        add_account(server.store, "dean@example.org", "dean", units=["Society"])
        page.goto(f"{server.url}/departments")
        yield page


def follow_link(page, name: str) -> None:
    with page.expect_navigation():
        page.get_by_role("main").get_by_role("link", name=name).first.click()
    check_page(page)


def test_office_edits_each_kind_of_record(office_page):
    page = office_page
    follow_link(page, "Edit : Law")
    page.locator("select[name=parent_id]").select_option(label="Society")
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("dean@example.org will be able to read")
    check_page(page)
    click_button(page, "Save and change the access")
    check_page(page)
    assert read_table_rows(page, "Departments")[1][:2] == ["Law", "Society"]

    follow_link(page, "Terms")
    follow_link(page, f"Edit : {AUTUMN}")
    page.get_by_label("This term comes").select_option(label="before all others")
    click_button(page, "Move the term")
    assert [row[0] for row in read_table_rows(page, "Terms")] == [SPRING, AUTUMN]

    follow_link(page, "Programmes")
    follow_link(page, "Edit : BA Art")
    page.get_by_label("This is another spelling of").select_option(label="BA Law")
    click_button(page, "Preview the join")
    check_page(page)
    click_button(page, "Join them")
    assert read_table_rows(page, "Programmes")[0][:2] == ["BA Law Also written as BA Art", "6"]

    follow_link(page, "Offerings")
    follow_link(page, "Edit : Reading group")
    page.get_by_label("Course title").fill("Colloquium")
    page.get_by_label("BA Law").check()
    click_button(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Colloquium")
    expect(page.get_by_label("BA Law")).to_be_checked()
