"""Disabled and removed accounts have no access."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from raterlens_backend.accounts.management import set_account_disabled
from raterlens_backend.errors import ConflictError
from tests.accounts import PASSWORD, add_account, create_api_client, create_browser_client, is_signed_in, sign_in
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.html_forms import load_form
from tests.server import API, get_json

STAFF_LIST = {"file": ("staff.csv", b"email,teacher\nT5@example.org,Teacher 5\n")}


@pytest.fixture
def teacher(store):
    return add_account(store, "t5@example.org", "teacher", "Teacher 5")


def test_disabling_revokes_all_credentials_and_enabling_restores_only_password(anonymous_client, client, teacher):
    url, browser, api_client = (
        f"/accounts/{teacher.id}",
        create_browser_client(anonymous_client.app),
        create_api_client(anonymous_client.app, teacher),
    )
    sign_in(browser, teacher.email)
    acceptance = {"link": get_json(client.post(f"{API}{url}/link"))["url"], "password": PASSWORD}
    for action, state, sign_in_status in (("disable", "disabled", 401), ("enable", "active", 303)):
        load_form(client, url, f"/{action}$").submit(client).raise_for_status()
        assert get_json(client.get(API + url))["state"] == state
        assert (is_signed_in(browser), is_signed_in(api_client)) == (False, False)
        get_error(anonymous_client.post(f"{API}/auth/password", json=acceptance), 401)
        assert sign_in(create_browser_client(anonymous_client.app), teacher.email).status_code == sign_in_status
        assert get_json(client.get(f"{API}/audit-log?action=account-{action}d"))["total"] == 1


def test_disabled_account_gets_no_token_link_or_invitation(anonymous_client, client, teacher):
    profile = {"role": "teacher", "target": "Teacher 6"}
    get_json(client.post(f"{API}/accounts/{teacher.id}/disable"))
    get_error(anonymous_client.post(f"{API}/auth/tokens", json={"email": teacher.email, "password": PASSWORD}), 401)
    get_error(client.post(f"{API}/accounts/{teacher.id}/link"), 409)
    error = get_error(client.post(f"{API}/accounts", json=profile | {"email": teacher.email}), 409)
    assert "disabled" in error["message"]
    assert get_json(client.put(f"{API}/accounts/{teacher.id}", json=profile))["state"] == "disabled"


@pytest.mark.parametrize(("action", "state"), [("disable", "disabled"), ("delete", "removed")])
def test_invitation_file_does_not_reactivate_account_and_warns(anonymous_client, client, teacher, action, state):
    client.post(f"/accounts/{teacher.id}/{action}").raise_for_status()
    for renew in (False, True):
        (invited,) = get_json(client.post(f"{API}/invitations", files=STAFF_LIST, params={"renew": renew}))["invited"]
        assert (invited["account"]["state"], invited["link"]) == (state, None)
    page = client.post("/invitations", files=STAFF_LIST).text
    assert f"{state}, and stays so" in page
    assert "#rl_" not in page
    assert sign_in(create_browser_client(anonymous_client.app), teacher.email).status_code == 401


@on_both_databases
def test_concurrent_admin_disabling_leaves_one_admin(store):
    admins = [add_account(store, f"admin{number}@example.org", "admin") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(set_account_disabled, store, admin.id, True) for admin in admins]
    assert [type(future.exception()) for future in futures if future.exception()] == [ConflictError]


def test_disabled_admin_is_not_counted_as_active_admin(client, store):
    get_json(client.post(f"{API}/accounts/{add_account(store, 'second@example.org', 'admin').id}/disable"))
    url = f"{API}/accounts/{get_json(client.get(f'{API}/me'))['id']}"
    for response in (client.post(f"{url}/disable"), client.delete(url)):
        assert "last admin" in get_error(response, 409)["message"]
