"""Playwright helpers for user actions and page checks. They work with any uploaded file."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import ConsoleMessage, Locator, Page, expect, sync_playwright

from raterlens_backend.accounts.links import create_sign_in_link
from tests.accounts import add_account
from tests.requirements import require_program, skip_or_fail_test
from tests.server import Server, wait_until

DESKTOP_VIEWPORT, PHONE_VIEWPORT = {"width": 1280, "height": 900}, {"width": 380, "height": 800}
SIGN_IN_LINK_PATH = "/api/v1/auth/link"  # its script redirects to the home page
AXE_SCRIPT = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
SERIOUS_IMPACTS = ("serious", "critical")
ALL_IMPACTS = ("minor", "moderate", *SERIOUS_IMPACTS)
MAX_TAB_COUNT, MAX_TAB_STOPS_PER_CONTROL = 200, 4  # a date field has four stops
# Tab reaches only one radio button of a group, and the arrow keys reach the others.
RECORD_FOCUS_SCRIPT = """() => {
    const selector = "a[href], button, input, select, textarea, summary, [tabindex='0']";
    const isUsable = (each) => each.checkVisibility() && !each.disabled;
    const controls = [...document.querySelectorAll(selector)].filter(isUsable);
    window.focusRecord = { unvisited: new Set(controls), unmarked: [] };
    const recordFocus = ({ target }) => {
        const isInGroup = (each) => target.type === "radio" && each.name === target.name;
        for (const visited of [target, ...controls.filter(isInGroup)]) focusRecord.unvisited.delete(visited);
        if (getComputedStyle(target).outlineStyle === "none") focusRecord.unmarked.push(target);
    };
    addEventListener("focusin", recordFocus);
    return controls.length;
}"""


@contextmanager
def open_signed_in_page(server: Server) -> Iterator[Page]:
    """Yield an admin's page. On exit, fail if it had a script error, a CSP violation or a request to another host."""
    errors = []

    def record_console_error(message: ConsoleMessage) -> None:
        if message.type == "error" and "status of 4" not in message.text:  # some tests expect a 4xx response
            errors.append(message.text)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require_program("chromium")).new_page(
            viewport=DESKTOP_VIEWPORT
        )
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", record_console_error)
        page.on("request", lambda request: request.url.startswith(server.url) or errors.append(request.url))
        page.goto(server.sign_in_link)
        yield page
    assert errors == []


def upload_file(page: Page, file: Path) -> None:
    """Upload `file` with the current page's form for a single file. From the home page, open the studies first."""
    if urlsplit(page.url).path in ("/", SIGN_IN_LINK_PATH):
        open_menu_entry(page, "Studies")
    page.locator("input[name=file]").set_input_files(file)
    click_button(page, "Upload")


def map_columns(page: Page, roles: dict[str, str]) -> None:
    """Assign a role, such as target, rater or item, to each given column, and exclude all other columns."""
    for select in page.locator("select[name=role]").all():
        column = select.get_attribute("aria-label").removeprefix("Use ").removesuffix(" as")
        select.select_option(roles.get(column, ""))


def confirm_import(page: Page, best: str | None = "highest") -> None:
    """Submit the mapping form. `best` is "highest" or "lowest", or None if the form does not ask for the direction."""
    if best:
        page.get_by_label(f"The {best} number").check()
    click_button(page, "Import")
    assert "/datasets/" in page.url, page.locator("#check").inner_text()


def start_analysis(page: Page, models: Iterable[str]) -> None:
    page.get_by_text("Choose the models").click()
    for checkbox in page.locator("input[name=models]").all():
        checkbox.set_checked(checkbox.get_attribute("value") in models)
    click_button(page, "Start analysis")


def wait_for_results(page: Page, seconds: float) -> None:
    expect(page).to_have_url(re.compile("/overview$"), timeout=seconds * 1000)
    wait_for_charts(page)


def release_and_read_report(page: Page, server: Server, target: str) -> None:
    """Release the open analysis, then sign in as the teacher `target` and open the report."""
    title = f"Release {secrets.token_hex(4)}"  # other tests release to the same server
    open_tab(page, "Release")
    page.get_by_label("Title for readers").fill(title)
    page.once("dialog", lambda dialog: dialog.accept())
    click_button(page, "Release to teachers and deans")
    check_page(page)
    click_button(page, "Sign out")
    teacher = add_account(server.store, f"{secrets.token_hex(4)}@example.org", "teacher", target)
    page.goto(create_sign_in_link(server.store, teacher.id, server.url).url)
    page.goto(f"{server.url}/reports")
    with page.expect_navigation():
        page.locator("section", has_text=title).get_by_role("link", name="Read your report").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(target)
    check_page(page)


def open_menu_entry(page: Page, name: str) -> None:
    entry = page.get_by_role("navigation", name="Main menu").get_by_role("link", name=name)
    path = entry.get_attribute("href")
    entry.click()
    page.wait_for_url(lambda url: urlsplit(url).path == path)


def follow_link(page: Page, name: str | re.Pattern) -> None:
    """Click the first link of the page's content whose name matches `name`."""
    with page.expect_navigation():
        page.locator("main").get_by_role("link", name=name).first.click()


def open_tab(page: Page, name: str) -> None:
    with page.expect_navigation():
        page.get_by_role("navigation", name="Results").get_by_role("link", name=name).click()
    wait_for_charts(page)


def click_button(page: Page, button: str) -> None:
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()


def wait_for_charts(page: Page) -> None:
    page.wait_for_load_state()
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0, timeout=60_000)


def read_table_rows(page: Page, name: str) -> list[list[str]]:
    rows = page.get_by_role("region", name=name, exact=True).locator("tbody tr").all()
    return [[" ".join(text.split()) for text in row.locator("th, td").all_inner_texts()] for row in rows]


def fits_phone_viewport(page: Page) -> bool:
    """Return whether the page needs no horizontal scrolling at the width of PHONE_VIEWPORT."""
    page.set_viewport_size(PHONE_VIEWPORT)
    wait_for_charts(page)
    try:
        # Plotly resizes its charts asynchronously.
        return wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"], 10)
    except AssertionError:
        return False
    finally:
        page.set_viewport_size(DESKTOP_VIEWPORT)


def find_accessibility_violations(page: Page, impacts: Collection[str] = SERIOUS_IMPACTS) -> list[tuple[str, str]]:
    """Return axe-core's violations of the given `impacts` as (rule, HTML), with every <details> element open."""
    if not AXE_SCRIPT.exists():
        skip_or_fail_test("axe-core is missing; run `npm install`")
    page.evaluate(AXE_SCRIPT.read_text(encoding="utf-8"))
    violations = page.evaluate(
        """async () => {
            const closed = [...document.querySelectorAll("details:not([open])")];
            for (const section of closed) section.open = true;
            const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
            for (const section of closed) section.open = false;
            return violations;
        }"""
    )
    return [(each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in impacts]


def find_keyboard_violations(page: Page) -> list[tuple[str, str]]:
    """Press Tab through the page. Return (problem, HTML) for each control that is skipped or has no focus outline."""
    control_count = page.evaluate(RECORD_FOCUS_SCRIPT)
    for _ in range(MAX_TAB_STOPS_PER_CONTROL):
        for _ in range(control_count):
            page.keyboard.press("Tab")
        if page.evaluate("focusRecord.unvisited.size === 0"):
            break
    return page.evaluate(
        """() => [...[...focusRecord.unvisited].map((control) => ["not reachable", control.outerHTML]),
                  ...focusRecord.unmarked.map((control) => ["no focus outline", control.outerHTML])]"""
    )


def activate_by_keyboard(page: Page, control: Locator, key: str = "Enter") -> None:
    """Press Tab until `control` has the focus, and then press `key`."""
    element = control.first.element_handle()
    for _ in range(MAX_TAB_COUNT):
        if element.evaluate("(element) => element === document.activeElement"):
            page.keyboard.press(key)
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"{control} has no focus after {MAX_TAB_COUNT} presses of Tab")


def check_page(page: Page) -> None:
    wait_for_charts(page)
    assert page.locator("#refusal").count() == 0, page.url
    assert find_accessibility_violations(page) == [], page.url
    assert fits_phone_viewport(page), page.url


def check_every_tab(page: Page) -> list[str]:
    """Check every results tab, also by keyboard, navigate back, and return the tab names."""
    start_url, tabs = page.url, page.locator(".results-head + nav a")
    names = tabs.all_inner_texts()
    for index in range(len(names)):
        with page.expect_navigation() as navigation:
            tabs.nth(index).click()
        assert navigation.value.ok, page.url
        check_page(page)
        assert find_keyboard_violations(page) == [], page.url
    page.goto(start_url)
    return names
