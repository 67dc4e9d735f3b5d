"""From the home page to a term, an offering and its comments."""

from playwright.sync_api import expect

from tests import term_samples as samples
from tests.browser import page_actions
from tests.server import run_server


def test_office_reads_a_term_without_an_analysis(tmp_path):
    sheets = samples.simulate_sheets()
    sheets.loc[21, samples.REMARKS] = "First line\n<b>second</b> line"
    # The shared server has other tests' terms.
    with run_server(tmp_path, "--workers", "0") as server, page_actions.open_signed_in_page(server) as page:
        samples.import_sheets(server.client, sheets)
        page.goto(server.url)
        expect(page.get_by_role("heading", level=1)).to_have_text(samples.WINTER)
        page_actions.check_page(page)

        page.get_by_role("link", name="Scores and answers").click()
        page.get_by_label("Course or teacher").fill("wagner")
        page_actions.click_button(page, "Show")
        assert page_actions.read_table_rows(page, "Offerings") == [
            ["PSY-2 Theory Lecture · Psychology", "Anna Becker, Ben Wagner", "12", "30", "40%"]
        ]
        page_actions.check_page(page)

        page.get_by_role("link", name="PSY-2 Theory").click()
        headings = ["About the course", "About Anna Becker", "About Ben Wagner", "Comments"]
        expect(page.get_by_role("heading", level=2)).to_have_text(headings)
        assert page.get_by_text("First line").inner_text() == sheets.loc[21, samples.REMARKS]
        page_actions.check_page(page)
