"""Browser test of the upload and review of a whole term."""

import re

from playwright.sync_api import expect

from tests.browser import page_actions
from tests.server import API, get_json, run_server


def upload_files(page, server, paths) -> None:
    page.goto(server.url)
    page.locator("input[name=files]").set_input_files(paths)
    page_actions.click_button(page, "Upload the files")
    expect(page.get_by_role("heading", level=1)).to_have_text("Review the upload", timeout=60_000)


def test_first_term_asks_its_questions_and_the_second_takes_one_click(shared, tmp_path):
    directory, broken = shared / "cases/faculty", tmp_path / "broken.xlsx"
    broken.write_bytes(b"")
    with run_server(tmp_path, "--workers", "0") as server, page_actions.open_signed_in_page(server) as page:
        upload_files(page, server, [directory / "staff.csv", broken, *directory.glob("term1*")])
        expect(page.locator("#problems")).to_contain_text("broken.xlsx")
        page_actions.check_page(page)
        page_actions.click_button(page, "Import")
        expect(page.get_by_role("alert").filter(visible=True)).to_contain_text("Nothing has been imported")

        page.get_by_label("Leave this file out").check()
        for question in page.locator("#questions fieldset").all():
            question.get_by_role("radio").first.check()
        page.get_by_label("Name", exact=True).last.fill("Our <faculty>")
        page_actions.click_button(page, "Check again")
        expect(page.locator("#summary")).to_contain_text("nothing to settle")
        page_actions.click_button(page, "Import")
        expect(page).to_have_url(re.compile(r"/terms/\w+$"))
        expect(page.get_by_role("heading", level=1)).to_contain_text("WS 24/25")

        upload_files(page, server, list(directory.glob("term2*")))
        expect(page.locator("#questions")).to_have_count(0)
        page_actions.click_button(page, "Import")
        expect(page.get_by_role("heading", level=1)).to_contain_text("SoSe 2025")
        (dataset,) = get_json(server.client.get(f"{API}/datasets"))["rows"]
        assert (dataset["name"], len(dataset["files"])) == ("Our <faculty>", 6)
