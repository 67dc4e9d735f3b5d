"""A term by keyboard alone, and every kind of page around it with axe-core, by keyboard, in German and on a phone."""

import re
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Page, Route, expect

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from tests import term_samples as samples
from tests.backend.helpers import drain_queue
from tests.browser import page_actions
from tests.requirements import require_program
from tests.server import API, Server, import_survey, run_server, start_analysis

LIST_PATHS = ["/", "/terms", "/reports", "/studies", "/people", "/departments", "/programmes", "/offerings"]
LIST_PATHS += ["/questionnaires", "/comments/review", "/jobs", "/accounts", "/invitations", "/audit-log"]
LIST_PATHS += ["/institution", "/retention", "/mail", "/me"]


@pytest.fixture(scope="module")
def server(tmp_path_factory) -> Iterator[Server]:
    """A server without workers. The shared one has other tests' terms."""
    require_program("chromium")
    with run_server(tmp_path_factory.mktemp("navigation"), "--workers", "0") as server:
        yield server


def press_control(page: Page, role: str, name: str | re.Pattern) -> str:
    """Activate the first link or button called `name` by keyboard, and return the URL that it leads to."""
    with page.expect_navigation():
        page_actions.activate_by_keyboard(page, page.get_by_role(role, name=name))
    return page.url


def find_violations(page: Page) -> list[tuple[str, str]]:
    page_actions.wait_for_charts(page)
    violations = page_actions.find_keyboard_violations(page)
    violations += page_actions.find_accessibility_violations(page, page_actions.ALL_IMPACTS)
    return violations + [("wider than a phone", "")] * (not page_actions.fits_phone_viewport(page))


def test_term_reaches_a_course_report_by_keyboard_and_its_pages_are_accessible(page, server, tmp_path):
    page.wait_for_url(f"{server.url}/")
    violations = {"empty home page": find_violations(page)}
    samples.simulate_sheets().rename(columns={"Code": "Course code"}).to_csv(tmp_path / "export.csv", index=False)
    page.locator("input[name=files]").set_input_files(tmp_path / "export.csv")
    press_control(page, "button", "Upload the files")
    violations["review"] = find_violations(page)
    for question in page.locator("#questions fieldset").all():
        page_actions.activate_by_keyboard(page, question.get_by_role("radio"), "Space")
    term_url = press_control(page, "button", re.compile("^Import$"))
    expect(page.locator("[aria-current=step]")).to_have_text("Scores")
    drain_queue(JobQueue(server.store, Broker(f"redis+socket://{tmp_path}/down")), fail_models=True)
    expect(page.get_by_role("link", name="Preview the release").first).to_be_visible(timeout=60_000)  # after a reload
    page.wait_for_load_state()
    violations["term before its release"] = find_violations(page)

    urls = [press_control(page, "link", "Preview the release"), press_control(page, "button", "Release the reports")]
    urls += [press_control(page, "link", name) for name in ("Read the reports", samples.ANNA)]
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile("Statistics|Theory|PSY-"))
    urls.append(press_control(page, "link", "across terms"))
    page.goto(term_url)
    tabs = page.get_by_role("navigation", name="Term", exact=True).get_by_role("link")
    urls += tabs.evaluate_all("(links) => links.map((link) => link.href)")
    urls.append(press_control(page, "link", "Imported files").partition("#")[0])
    paths = [*LIST_PATHS, f"/datasets/{import_survey(server.client)['id']}"]

    page_actions.click_button(page, "Deutsch")
    for url in [*urls, *(server.url + path for path in paths)]:
        assert page.goto(url).ok, url
        violations[url] = find_violations(page)
    assert {name: each for name, each in violations.items() if each} == {}


def test_job_that_ends_during_a_click_does_not_abort_the_navigation(page, server):
    page.wait_for_url(f"{server.url}/")
    analysis_url = start_analysis(server.client, import_survey(server.client))
    page.goto(server.url + analysis_url.removeprefix(API))

    def respond_after_cancellation(route: Route) -> None:
        server.client.post(f"{analysis_url}/cancel").raise_for_status()
        time.sleep(3)  # the page polls every second
        route.continue_()

    page.route("**/studies", respond_after_cancellation)
    page_actions.open_menu_entry(page, "Studies")
    assert urlsplit(page.url).path == "/studies"


def test_skip_link_moves_the_focus_past_the_menu(page, server):
    page.wait_for_url(f"{server.url}/")
    assert urlsplit(press_control(page, "link", re.compile("^Studies$"))).path == "/studies"
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("main :focus")).to_have_count(1)


def test_folded_model_choice_opens_when_no_model_is_ticked(page, server):
    page.wait_for_url(f"{server.url}/")
    page.goto(f"{server.url}/datasets/{import_survey(server.client)['id']}")
    page.get_by_text("Choose the models").click()
    for checkbox in page.locator("input[name=models]").all():
        checkbox.uncheck()
    page.get_by_text("Choose the models").click()
    page.get_by_role("button", name="Start analysis").click()
    expect(page.locator("input[name=models]").first).to_be_focused()


def test_keyboard_check_finds_a_skipped_link_and_a_missing_outline(page, server):
    page.wait_for_url(f"{server.url}/")
    page.locator(".brand").evaluate("(link) => { link.tabIndex = -1; }")
    page.locator(".menu a").first.evaluate("(link) => { link.style.outline = 'none'; }")
    assert {problem for problem, _html in page_actions.find_keyboard_violations(page)} == {
        "not reachable",
        "no focus outline",
    }
