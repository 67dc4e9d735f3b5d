"""Browser tests of releasing, reading and withdrawing reports."""

from playwright.sync_api import expect

from tests.browser import page_actions
from tests.fit_fixtures import INJECTION_NAMES, install_analysis
from tests.presentation.outputs import extract_pdf_text
from tests.server import API, get_json


def test_released_report_is_readable_until_withdrawn(page, server, anonymous_fit):
    analysis = install_analysis(server.store, anonymous_fit)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/analyses/{analysis.id}/release")
    assert page_actions.read_table_rows(page, "Shown and withheld figures")[0] == ["Teachers", "14", "2"]
    page.get_by_label("Fewest raters per figure").fill("4")
    page_actions.click_button(page, "Update the preview")
    assert page_actions.read_table_rows(page, "Shown and withheld figures")[0] == ["Teachers", "15", "1"]
    page_actions.click_button(page, "Release to teachers and deans")
    release_url = page.url
    page_actions.check_page(page)

    for link in ("Read the reports", "Biology", INJECTION_NAMES[0]):
        with page.expect_navigation():
            page.get_by_role("link", name=link, exact=True).click()
        page_actions.check_page(page)
    expect(page.get_by_role("heading", level=1)).to_have_text(INJECTION_NAMES[0])
    expect(page.get_by_text("from fewer than 4 raters")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="This report as a PDF").click()
    assert page.locator(".key-figures strong").first.inner_text() in extract_pdf_text(
        download.value.path().read_bytes()
    )

    report_url = page.url
    page.goto(release_url)
    page_actions.click_button(page, "Withdraw the release")
    assert page.goto(report_url).status == 404


def test_release_uses_entered_minimum_without_preview_update(page, server, anonymous_fit):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/analyses/{install_analysis(server.store, anonymous_fit).id}/release")
    page.get_by_label("Fewest raters per figure").fill("15")
    page_actions.click_button(page, "Release to teachers and deans")
    assert get_json(server.client.get(page.url.replace(server.url, API)))["minimum_raters"] == 15
