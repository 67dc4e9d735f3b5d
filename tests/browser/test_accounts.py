"""Browser tests of invitations, sign-in and the account pages."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.backend.batches.helpers import import_files
from tests.browser.page_actions import check_page, click_button, confirm_import, open_signed_in_page, upload_file
from tests.requirements import require_program
from tests.server import ADMIN, run_server
from tests.surveys import simulate_survey_table, to_csv_bytes

PASSWORD = "three plain words"


@pytest.fixture
def server(tmp_path):
    require_program("chromium")
    with run_server(tmp_path, "--workers", "0", log_level="info") as server:
        yield server


def test_invited_teacher_sets_a_password_and_signs_in(server, tmp_path):
    (tmp_path / "people.csv").write_text("email;teacher\nt5@example.org;Teacher 5\nt6@example.org;Teacher 6\n")
    with open_signed_in_page(server) as page:
        page.get_by_role("link", name="Administration").click()
        page.get_by_role("link", name="Invite people").click()
        page.get_by_role("radio", name="Dean").check()
        expect(page.get_by_label("Departments that are not imported")).to_be_visible()
        check_page(page)
        page.get_by_label("File with the list").set_input_files(tmp_path / "people.csv")
        click_button(page, "Invite everyone on the list")
        check_page(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download all links").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            link = next(csv.DictReader(file))["link"]
        page.goto(f"{server.url}/accounts")
        check_page(page)
        with page.expect_navigation():
            page.get_by_role("link", name=ADMIN["email"]).click()
        check_page(page)
        page.goto(f"{server.url}/audit-log")
        check_page(page)
        click_button(page, "Sign out")
        check_page(page)

        requests = []
        page.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))
        page.goto(link)
        expect(page.get_by_role("heading")).to_have_text("Welcome to Raterlens")
        check_page(page)
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_label("The same password again").fill(PASSWORD)
        click_button(page, "Set the password and sign in")
        assert page.url == f"{server.url}/reports"
        click_button(page, "Sign out")

        page.goto(f"{server.url}/me")
        click_button(page, "Deutsch")
        page.get_by_label("E-Mail-Adresse").fill("t5@example.org")
        page.get_by_label("Passwort").fill(PASSWORD)
        click_button(page, "Anmelden")
        expect(page.get_by_role("heading", level=1)).to_have_text("Mein Konto")
        check_page(page)
    assert link.partition("#")[2] not in "".join(requests)
    # The only secret in the server's output is the first admin's link, which has been used.
    assert len(re.findall(r"rl_\w{48}", server.log.read_text())) == 1
    assert PASSWORD not in server.log.read_text()


def test_unapplied_reader_setting_blocks_the_import_form(server, tmp_path):
    (tmp_path / "survey.csv").write_bytes(to_csv_bytes(simulate_survey_table()))
    with open_signed_in_page(server) as page:
        upload_file(page, tmp_path / "survey.csv")
        page.get_by_text("Columns or letters look wrong").click()
        encoding = page.get_by_role("textbox", name="Encoding")
        encoding.fill("cp1252")
        page.get_by_label("The highest number").check()
        page.get_by_role("button", name="Import", exact=True).click()
        assert "not been applied" in encoding.evaluate("field => field.validationMessage")
        click_button(page, "Read again")
        confirm_import(page)


def test_admin_picks_a_namesake_as_teacher_and_dean_and_sets_retention(server):
    staff = "staff_id,name,department\nP2,Thomas Müller,Law\nP3,Thomas Müller,Music\n".encode()
    import_files(server.client, {"staff.csv": staff})
    with open_signed_in_page(server) as page:
        page.goto(f"{server.url}/invitations")
        page.get_by_label("E-mail address").fill("tm@example.org")
        page.get_by_role("radio", name="Dean").check()
        page.get_by_role("checkbox", name="Law").check()
        page.get_by_label("Name or id of the teacher").fill("müller")
        click_button(page, "Search")
        page.get_by_role("radio", name=re.compile("P3 · Music")).check()
        check_page(page)
        click_button(page, "Invite")
        expect(page.locator(".links")).to_contain_text("Thomas Müller (P3); Law")

        page.goto(f"{server.url}/retention")
        page.get_by_label("Comments: months").fill("12")
        check_page(page)
        click_button(page, "Preview the change")
        check_page(page)
        click_button(page, "Save the periods")
        expect(page.get_by_label("Comments: months")).to_have_value("12")
