"""Each browser tab sets the password for the link that it opened."""

import pytest

from tests.accounts import create_browser_client
from tests.backend.html_forms import load_form, parse_forms
from tests.server import API, get_json

EMAILS = [f"analyst{number}@example.org" for number in range(3)]


@pytest.fixture
def tabs(anonymous_client, client):
    """Return one browser client and the forms of three invitations that it has opened."""
    browser, forms = create_browser_client(anonymous_client.app), []
    for email in EMAILS:
        link = get_json(client.post(f"{API}/accounts", json={"email": email, "role": "analyst"}))["link"]["url"]
        location = browser.post(f"{API}/auth/link", data={"link": link}).headers["location"]
        forms.append(load_form(browser, location, "/welcome"))
    return browser, forms


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_each_form_sets_password_of_its_account(tabs, anonymous_client, order):
    browser, forms = tabs
    for index in order:
        password = f"the password of tab {index}"
        assert forms[index].submit(browser, password=password, again=password).status_code == 303
        assert get_json(browser.get(f"{API}/me"))["email"] == EMAILS[index]
        get_json(anonymous_client.post(f"{API}/auth/tokens", json={"email": EMAILS[index], "password": password}))


def test_rejected_or_repeated_form_does_not_use_another_link(tabs, client):
    browser, forms = tabs
    passwords = {"password": "three plain words", "again": "three plain words"}
    assert browser.post(f"{API}/auth/welcome", data=passwords).status_code == 401
    response = forms[0].submit(browser, password="three plain words", again="a typing error")
    (form,) = (form for form in parse_forms(response) if form.action.endswith("/welcome"))
    assert [form.submit(browser, **passwords).status_code for _ in range(2)] == [303, 401]
    states = [row["state"] for row in get_json(client.get(f"{API}/accounts?role=analyst"))["rows"]]
    assert states == ["active", "invited", "invited"]


def test_sign_out_clears_opened_links(tabs):
    browser, forms = tabs
    browser.post(f"{API}/auth/sign-out")
    assert forms[0].submit(browser, password="three plain words", again="three plain words").status_code == 401
