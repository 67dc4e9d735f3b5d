"""The faculty case's reports in Chromium, as the office, a teacher and a dean, with a real worker."""

import io
import re
from zipfile import ZipFile

from playwright.sync_api import Page, expect

from raterlens_backend.accounts.links import create_sign_in_link
from tests.accounts import add_account
from tests.backend.batches.test_faculty import TERMS, import_paths, list_rows, read_exports
from tests.browser.page_actions import check_page, click_button, follow_link, open_signed_in_page
from tests.requirements import require_program
from tests.server import API, get_json, run_server, wait_until

JARGON_PATTERN = re.compile(r"\b(target|ELPD|Pareto|None|nan)\b")


def check_report(page: Page) -> None:
    """Check the page in English, and that it fits a phone in German."""
    check_page(page)
    assert not JARGON_PATTERN.search(page.locator("main").inner_text()), page.url
    click_button(page, "Deutsch")
    check_page(page)
    click_button(page, "English")


def switch_account(page: Page, server, role: str, **links) -> None:
    click_button(page, "Sign out")
    account = add_account(server.store, f"{role}@example.org", role, **links)
    page.goto(create_sign_in_link(server.store, account.id, server.url).url)
    page.wait_for_url("**/reports")


def test_office_releases_a_term_that_a_teacher_and_a_dean_read(shared, tmp_path):
    require_program("chromium")
    directory = shared / "cases/faculty"
    sheet_counts = read_exports(directory).query(f"Periode == {TERMS[-1]!r}").groupby("Kennung").size()
    with run_server(tmp_path, "--workers", "1") as server, open_signed_in_page(server) as page:
        import_paths(server.client, sorted(directory.iterdir()))
        path = f"datasets/{list_rows(server.client, 'datasets')[0]['id']}/evaluations"
        wait_until(lambda: all(row["state"] == "finished" for row in list_rows(server.client, path)), 300, 1)
        latest, *earlier = list_rows(server.client, path)
        for evaluation in earlier[::-1]:
            url = f"{API}/evaluations/{evaluation['id']}/releases"
            get_json(server.client.post(url, json={"deans_from": "2000-01-01"}))

        page.goto(f"{server.url}/evaluations/{latest['id']}/release")
        check_report(page)
        click_button(page, "Release the reports")
        release_id = page.url.rpartition("/")[2]
        check_report(page)
        page.get_by_label("For deans from").fill("2000-01-01")
        click_button(page, "Change")
        click_button(page, "Prepare the PDFs")
        rows = list_rows(server.client, f"term-reports/{release_id}/offerings")
        assert {row["course"] for row in rows if not row["withheld"]} == set(sheet_counts.index[sheet_counts >= 5])
        assert {row["course"] for row in rows} == set(sheet_counts.index)
        with page.expect_download(timeout=120_000) as download:
            page.get_by_role("link", name="All course reports (ZIP)").click(timeout=120_000)
        assert len(ZipFile(io.BytesIO(download.value.path().read_bytes())).namelist()) == len(rows)
        follow_link(page, "Read the reports")
        check_page(page)

        row = next(row for row in rows if row["team_size"] > 1)
        switch_account(page, server, "teacher", target=row["target"])
        check_report(page)
        follow_link(page, row["title"] or row["course"])
        expect(page.get_by_role("heading", name="Comments")).to_be_visible()
        check_report(page)
        follow_link(page, re.compile("across terms"))
        check_report(page)

        switch_account(page, server, "dean", units=[row["department"]])
        follow_link(page, row["department"])
        page.get_by_label("Sort by").select_option("response_rate")
        click_button(page, "Show")
        check_report(page)
        follow_link(page, row["display_name"])
        expect(page.get_by_role("heading", name="Comments")).to_have_count(0)
        page.go_back()
        follow_link(page, "Follow-up list")
        check_report(page)
        follow_link(page, "Programmes and course types")
        follow_link(page, "With earlier terms")
        check_report(page)
