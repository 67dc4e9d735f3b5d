"""A reply, a follow-up entry and a dossier link in Chromium. The server is in-process, to reuse the fixtures."""

import socket
from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn
from playwright.sync_api import expect

from raterlens_backend.accounts.links import create_sign_in_link
from tests.accounts import add_account
from tests.backend.people.helpers import BRUNO
from tests.backend.term_releases.helpers import release_term
from tests.backend.term_releases.sharing_helpers import import_low_response_rates
from tests.browser.page_actions import check_page, click_button, open_signed_in_page
from tests.browser.test_term_reports import follow_link
from tests.requirements import require_program

pytestmark = pytest.mark.slow


@pytest.fixture
def base_url(client):
    require_program("chromium")
    server = uvicorn.Server(uvicorn.Config(client.app, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def test_dean_who_teaches_replies_follows_up_and_shares(client, store, queue, base_url):
    import_low_response_rates(client, queue)
    release_term(client)
    account = add_account(store, "dean@example.org", "dean", BRUNO, ["Law"])
    server = SimpleNamespace(url=base_url, sign_in_link=create_sign_in_link(store, account.id, base_url).url)
    with open_signed_in_page(server) as page:
        page.wait_for_url("**/reports")
        follow_link(page, "Torts")
        report_url = page.url
        follow_link(page, "Follow-up status")
        page.get_by_label("Status").select_option("in_progress")
        page.get_by_label("Note").fill("We will collect the answers during the lecture next time.")
        check_page(page)
        click_button(page, "Save")
        expect(page.get_by_role("link", name="In progress")).to_be_visible()
        check_page(page)
        page.goto(report_url)
        follow_link(page, "Write a reply")
        page.get_by_label("Your reply").fill("The room was flooded.\n<b>Twice.</b>")
        check_page(page)
        click_button(page, "Save")
        follow_link(page, "across terms")
        follow_link(page, "Share with a committee")
        page.get_by_label("Whom it is for").fill("Tenure committee")
        click_button(page, "Create the link")
        link, list_url = page.get_by_label("Your new link").input_value(), page.url
        check_page(page)
        committee, requests = page.context.browser.new_page(), []
        committee.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))
        committee.goto(link)
        expect(committee.get_by_text("<b>Twice.</b>")).to_be_visible(timeout=60_000)
        click_button(committee, "Deutsch")
        check_page(committee)
        assert link.partition("#")[2] not in " ".join([*requests, committee.url])
        page.goto(list_url)
        click_button(page, "Deutsch")
        check_page(page)
        click_button(page, "Widerrufen Tenure committee")
        assert committee.reload().status == 404
        follow_link(page, "Alle Aufrufe")
        expect(page.get_by_text("Seite aufgerufen")).to_have_count(2)
        check_page(page)
