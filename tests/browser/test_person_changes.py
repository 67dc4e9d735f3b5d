"""Browser test of editing, renaming, splitting, merging and erasing a person."""

from playwright.sync_api import expect

from tests.backend.people.helpers import ANNA, AUTUMN, BRUNO, DORA, draw_colleagues, draw_course, import_courses
from tests.browser import page_actions

NEW_NAME = "Anna <i>Sommer</i>"


def open_change(page, link):
    page.get_by_role("navigation", name="Change this person").get_by_role("link", name=link).click()
    page_actions.check_page(page)


def confirm_preview(page, button):
    page_actions.click_button(page, "Show the preview")
    expect(page.get_by_role("heading", name="Who can read what afterwards")).to_be_visible()
    page_actions.check_page(page)
    page_actions.click_button(page, button)


def test_office_renames_splits_merges_and_erases_a_person(page, server):
    tables = draw_course(ANNA, "Logic"), draw_course(ANNA, "Ethics", 8, AUTUMN), draw_colleagues()
    dataset_id = import_courses(server.client, *tables)
    page.goto(f"{server.url}/people?search=quillfeather")
    page_actions.check_page(page)
    page.get_by_role("link", name=ANNA).click()
    page_actions.check_page(page)

    open_change(page, "Edit")
    page.get_by_label("Staff id").fill("S-4711")
    page_actions.click_button(page, "Save")
    open_change(page, "Rename")
    page.get_by_label("New name").fill(NEW_NAME)
    confirm_preview(page, "Rename")
    expect(page.locator("h1")).to_have_text(NEW_NAME)

    open_change(page, "Move courses")
    page.get_by_label("Ethics").check()
    page.get_by_label("Name", exact=True).fill(DORA)
    confirm_preview(page, "Move the courses")
    expect(page.locator("h1")).to_have_text(DORA)

    open_change(page, "Merge")
    page.get_by_role("searchbox").fill("s-4711")
    page.keyboard.press("Enter")
    page.get_by_label(NEW_NAME).check()
    confirm_preview(page, "Merge")
    expect(page.locator(".person-offerings > li")).to_have_count(2)

    open_change(page, "Erase")
    page_actions.click_button(page, "Erase for good")
    expect(page.locator("#records")).to_contain_text(BRUNO)
    expect(page.locator("#records")).not_to_contain_text(DORA)
    server.client.delete(f"/api/v1/datasets/{dataset_id}").raise_for_status()
