"""The keyboard review of comments, and the pages of mail, in Chromium."""

import socket

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import check_page, click_button, open_signed_in_page
from tests.requirements import require_program
from tests.server import ADMIN, API, get_json, run_server, wait_until
from tests.smtp_server import SmtpServer
from tests.term_samples import OFFERINGS, REMARKS, import_sheets, list_comments, simulate_sheets


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """A server without workers, and the SMTP server that it uses."""
    require_program("chromium")
    directory = tmp_path_factory.mktemp("mail")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    with SmtpServer(directory) as smtp_server:
        settings = smtp_server.get_settings(f"http://127.0.0.1:{port}")
        with run_server(directory, "--port", port, "--workers", "0", **settings) as server:
            yield server, smtp_server


def press_keys(page, *keys: str) -> None:
    """Press `keys` without a pause, and wait until the server has answered."""
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#review-list[aria-busy]")).to_have_count(0)


def test_comments_are_reviewed_by_keyboard(servers):
    server, _smtp_server = servers
    sheets = simulate_sheets(offerings=[(*OFFERINGS[0][:-1], 70)])
    sheets[REMARKS] = [f"Max was {'rude' if row % 2 else 'late'} in week {row}." for row in sheets.index]
    import_sheets(server.client, sheets)
    comments = list_comments(server.client)

    def read_decisions() -> list[tuple[str, str | None]]:
        return [(comment["state"], comment["edited_text"]) for comment in list_comments(server.client)]

    with open_signed_in_page(server) as page:
        page.goto(f"{server.url}/comments/settings")
        check_page(page)
        page.get_by_label("Words to flag").fill("rude")
        click_button(page, "Save")
        rows = page.locator("#review-list > li")
        expect(rows.first).to_be_focused()
        press_keys(page, "a", "h", "j", "a", "u", "u")
        expect(rows.nth(1)).to_be_focused()
        assert [state for state, _text in read_decisions()[:4]] == ["approved"] + ["unreviewed"] * 3

        press_keys(page, "h", "e", "Control+Home", *["Shift+ArrowRight"] * 3, "Control+.", "Control+Enter")
        press_keys(page, "e", "x", "Escape", "a")
        redacted = comments[2]["text"].replace("Max", "[…]")
        assert read_decisions()[1:4] == [("hidden", None), ("approved", redacted), ("approved", None)]
        expect(rows.nth(2)).to_contain_text(f"Original, for the office only: {comments[2]['text']}")
        check_page(page)

        get_json(server.client.post(f"{API}/comments/{comments[4]['id']}/review", json={"state": "hidden"}))
        press_keys(page, "a")
        expect(page.get_by_role("alert")).to_contain_text("reviewed meanwhile")
        assert read_decisions()[4] == ("hidden", None)

        press_keys(page, "j", *["j"] * 30)
        expect(rows).to_have_count(70)
        expect(rows.nth(35)).to_be_focused()
        index = next(index for index in range(35, 70) if "rude" in comments[index]["text"])
        press_keys(page, *["j"] * (index - 35), "r", "a")
        assert read_decisions()[index] == ("approved", comments[index]["text"].replace("rude", "[…]"))
        expect(page.locator("[data-count=unreviewed]")).to_have_text("64")

        before = read_decisions()
        click_button(page, "Approve all without a flag")
        assert all("rude" in comment["text"] for comment in list_comments(server.client, state="unreviewed"))
        with page.expect_navigation():
            page.keyboard.press("u")
        assert read_decisions() == before

        expect(rows.first).to_be_focused()
        page.keyboard.type("/ah")
        expect(page.get_by_label("Words in the comment")).to_have_value("ah")
        assert read_decisions() == before


def test_test_message_and_password_reset(servers):
    server, smtp_server = servers
    with open_signed_in_page(server) as page:
        page.goto(f"{server.url}/mail")
        click_button(page, "Send me a test message")
        expect(page.locator("tbody .badge")).to_have_text("Sent", timeout=30_000)
        page.reload()
        check_page(page)
        click_button(page, "Sign out")
        page.get_by_role("link", name="Forgotten your password?").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Forgotten your password?")
        check_page(page)
        page.get_by_label("E-mail address").fill(ADMIN["email"])
        click_button(page, "Send a link by mail")
        wait_until(lambda: len(smtp_server.received) == 2)
        page.goto(smtp_server.received[1].links[0])
        expect(page.locator("input[name=again]")).to_be_visible(timeout=30_000)
    assert smtp_server.received[1].links[0].partition("#")[2] not in server.log.read_text()
