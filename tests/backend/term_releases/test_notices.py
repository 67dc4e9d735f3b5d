"""Every reader gets a release's notice, and an invitation goes only to the teacher's current address."""

import pytest
from sqlalchemy import select, update

from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import Mail
from tests.accounts import PASSWORD
from tests.backend.batches.helpers import import_files
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, DORA, apply_change, find_person, list_people
from tests.backend.term_releases.helpers import (
    ADDRESSES,
    EMIL,
    FIRST_TERM,
    advance_stages,
    format_future_day,
    get_evaluation_url,
    release_term,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def set_address(client, teacher: str, address: str | None) -> None:
    get_json(client.patch(f"{API}/people/{find_person(client, teacher)['id']}", json={"email": address}))


def test_correction_with_notices_reaches_all_readers_of_a_release_without(client, collect_mail):
    for send_notices, expected in ((False, []), (True, ADDRESSES.values()), (False, []), (True, [])):
        release_term(client, send_notices=send_notices)
        assert collect_mail().keys() == set(expected)


def test_failed_notice_can_be_retried_after_a_correction(client, store, collect_mail):
    release_term(client)
    with store.transaction() as session:
        session.execute(update(Mail).values(state="failed", error="connection"))
    release_term(client)
    assert client.post(f"{API}/mail/retry").is_success
    assert collect_mail().keys() == set(ADDRESSES.values())


@on_both_databases
def test_unused_account_follows_a_corrected_address(client, anonymous_client, collect_mail):
    invitation = {"email": "private@example.org", "role": "teacher", "person_id": find_person(client, CARLA)["id"]}
    get_json(client.post(f"{API}/accounts", json=invitation, params={"send_mail": False}))
    release_term(client, FIRST_TERM)
    first_messages = collect_mail()
    set_address(client, ANNA, "quillfeather@example.org")
    set_address(client, BRUNO, None)
    release_term(client)
    assert collect_mail().keys() == {"quillfeather@example.org", "private@example.org", "emil@example.org"}
    for teacher in (ANNA, BRUNO):
        (link,) = [link for link in first_messages[ADDRESSES[teacher]].links if "#" in link]
        get_error(anonymous_client.post(f"{API}/auth/password", json={"link": link, "password": PASSWORD}), 401)


def list_teachers_needing_admin(client) -> list[str]:
    recipients = get_json(client.get(f"{get_evaluation_url(client)}/release-preview"))["recipients"]
    return [row["name"] for row in recipients["unreachable"] if row["needs_admin"]]


@on_both_databases
def test_analysts_edit_neither_creates_nor_redirects_an_account(
    client, anonymous_client, create_client_with_role, collect_mail
):
    analyst = create_client_with_role("analyst")
    release_term(analyst, FIRST_TERM)
    first_messages = collect_mail()
    assert first_messages.keys() == set(ADDRESSES.values())
    set_address(analyst, ANNA, "other-anna@example.org")  # has an unused account
    set_address(analyst, DORA, "other-dora@example.org")  # has none
    assert list_teachers_needing_admin(analyst) == [ANNA, DORA]
    assert "an admin must invite them" in analyst.get(f"{get_evaluation_url(client).removeprefix(API)}/release").text
    release_term(analyst)
    assert collect_mail().keys() == {ADDRESSES[name] for name in (BRUNO, CARLA, EMIL)}
    (link,) = [link for link in first_messages[ADDRESSES[ANNA]].links if "#" in link]
    get_error(anonymous_client.post(f"{API}/auth/password", json={"link": link, "password": PASSWORD}), 401)

    page = client.get("/invitations").text
    assert ("to check first: 2" in page, "other-anna@example.org" in page) == (True, True)
    client.post("/invitations/directory", data={"send_mail": "true"}).raise_for_status()
    assert collect_mail().keys() == {"other-anna@example.org", "other-dora@example.org"}
    assert list_teachers_needing_admin(analyst) == []


def test_later_staff_list_cannot_redirect_an_invitation(client, create_client_with_role, collect_mail):
    analyst = create_client_with_role("analyst")
    for name, staff_id in ((ANNA, "S1"), (BRUNO, "S2")):
        get_json(analyst.patch(f"{API}/people/{find_person(client, name)['id']}", json={"staff_id": staff_id}))
    staff = f"id,name,email\nS1,{ANNA},other-anna@example.org\nS2,{BRUNO},{ADDRESSES[BRUNO].upper()}\n"
    import_files(analyst, {"staff.csv": f"{staff},{DORA},dora@example.org\n".encode()})
    assert list_teachers_needing_admin(analyst) == [ANNA]
    release_term(analyst)
    assert collect_mail().keys() == {"dora@example.org", *(ADDRESSES[name] for name in (BRUNO, CARLA, EMIL))}


def test_merge_cannot_redirect_an_invitation(client, store, create_client_with_role, collect_mail):
    analyst = create_client_with_role("analyst")
    release_term(analyst, teachers_from=format_future_day(2), deans_from=None)
    import_files(analyst, {"staff.csv": b"name,email\nZeno Newcomer,zeno@example.org\n"})
    apply_change(analyst, list_people(client, "Zeno")[0], "merge", other_id=find_person(client, ANNA)["id"])
    advance_stages(store, 2)
    assert collect_mail().keys() == {ADDRESSES[name] for name in (BRUNO, CARLA, EMIL)}


def test_analyst_gets_no_link_and_creates_only_accounts_of_listed_teachers(
    client, store, create_client_with_role, collect_mail
):
    def list_accounts() -> set[tuple[str, str, str | None]]:
        with store.transaction() as session:
            return set(map(tuple, session.execute(select(Account.email, Account.role, Account.person_id))))

    analyst = create_client_with_role("analyst")
    set_address(analyst, CARLA, "admin@example.org")
    before = list_accounts()
    release_id = release_term(analyst)
    messages = collect_mail()
    invited = {name: address for name, address in ADDRESSES.items() if name != CARLA}
    expected = {(address, "teacher", find_person(client, name)["id"]) for name, address in invited.items()}
    assert (list_accounts() ^ before, messages.keys()) == (expected, set(invited.values()))
    secrets = [link.partition("#")[2] for message in messages.values() for link in message.links if "#" in link]
    paths = [f"{prefix}{path}" for prefix in ("", API) for path in ("/mail", f"/releases/{release_id}")]
    text = "".join(analyst.get(path).raise_for_status().text for path in paths)
    assert [secret in text for secret in secrets] == [False] * len(invited)
