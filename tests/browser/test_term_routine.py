"""An office's routine in Chromium, from the upload to notified teachers, with a real worker and SMTP server."""

import re
import socket

import pandas as pd
from playwright.sync_api import expect

from tests.backend.batches.helpers import import_files
from tests.browser.page_actions import check_page, click_button, follow_link, open_signed_in_page
from tests.requirements import require_program
from tests.server import run_server, wait_until

MAX_CLICK_COUNT = 10
FILE_DIALOG_CLICK_COUNT = 3  # the first file, the last file and "Open", which the page does not see
COUNT_CLICKS_SCRIPT = """
    addEventListener("pointerdown", () => (sessionStorage.clicks = Number(sessionStorage.clicks ?? 0) + 1), true)
"""


def test_second_term_reaches_its_teachers_within_ten_clicks(shared, smtp_server, tmp_path):
    require_program("chromium")
    directory = shared / "cases/faculty"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    settings = smtp_server.get_settings(f"http://127.0.0.1:{port}")
    with (
        run_server(tmp_path, "--port", port, "--workers", "1", **settings) as server,
        open_signed_in_page(server) as page,
    ):
        first_term = [directory / "staff.csv", *directory.glob("term1*")]
        batch = import_files(server.client, {path.name: path.read_bytes() for path in first_term})
        page.goto(f"{server.url}/terms/{batch['term_id']}")
        page.get_by_label("Class size").check()
        check_page(page)
        click_button(page, "Save for all terms")

        page.add_init_script(COUNT_CLICKS_SCRIPT)
        page.goto(server.url)
        with page.expect_file_chooser() as chooser:
            page.locator("input[name=files]").click()
        chooser.value.set_files(list(directory.glob("term2*")))
        click_button(page, "Upload the files")
        click_button(page, "Import")
        expect(page.get_by_role("heading", level=1)).to_contain_text("SoSe 2025", timeout=60_000)
        expect(page.locator("#scores")).to_contain_text(re.compile("WS 24/25.*class size"), timeout=120_000)
        expect(page.locator("#circumstances")).to_have_count(0)
        term_url = page.url
        assert smtp_server.received == []
        follow_link(page, "Preview the release")
        click_button(page, "Release the reports")

        exports = pd.concat(pd.read_csv(path, sep=";", encoding="cp1252") for path in directory.glob("term2*"))
        rated_names = {*(exports["Vorname"] + " " + exports["Nachname"]), *exports["Sekundärdozenten"].dropna()}
        staff = pd.read_csv(directory / "staff.csv")
        expected_addresses = set(staff.email[(staff.first_name + " " + staff.last_name).isin(rated_names)])
        assert len(expected_addresses) > 20
        wait_until(lambda: {mail.recipients[0] for mail in smtp_server.received} >= expected_addresses)
        page_click_count = int(page.evaluate("sessionStorage.clicks"))
        assert page_click_count + FILE_DIALOG_CLICK_COUNT <= MAX_CLICK_COUNT

        page.goto(term_url)
        expect(page.get_by_role("heading", name="This term is released")).to_be_visible()
        check_page(page)
        for name in (
            "PSY-",
            "Long-run score and trend",
            "Teachers",
            "Answers",
            "Scales and checks",
            "Change the settings",
        ):
            follow_link(page, name)
            check_page(page)
