"""Inviting people, and changing and removing their accounts."""

import base64
import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from raterlens_backend.accounts.management import list_all_accounts, remove_account
from raterlens_backend.errors import ConflictError
from tests.accounts import (
    PASSWORD,
    add_account,
    advance_time,
    create_api_client,
    create_browser_client,
    is_signed_in,
    sign_in,
)
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.server import API, get_json, import_survey
from tests.surveys import MARKUP_NAME, OBSERVATION_MAPPING, simulate_observation_table, to_csv_bytes

TEACHER = {"email": "t5@example.org", "role": "teacher", "target": "Teacher 5"}
EXPECTED_ACCOUNTS = [
    ("t5@example.org", "teacher", "Lehrperson Fünf", []),
    ("t7@example.org", "teacher", "007", []),
    ("dean@example.org", "dean", None, ["Law, Economics", "Music"]),
]
ENGLISH_CSV = (
    "email,role,teacher,departments\nT5@example.org,,Lehrperson Fünf,Music\nt7@example.org,teacher, 007 ,\n"
    'dean@example.org,Dean,,"Law, Economics|Music"\n'
)
GERMAN_CSV = (
    "Liste der Lehrenden;;;\r\nRolle;E-Mail-Adresse;Lehrperson;Fachbereich\r\n"
    "Lehrperson;Fünf <t5@example.org>;Lehrperson Fünf;Music\r\n;t7@example.org ;007;\r\n;;;\r\n"
    "Dekanin;dean@example.org;;Law, Economics\r\nDekanin;dean@example.org;;Music\r\n"
)


def build_workbook() -> bytes:
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter") as sheets:
        pd.DataFrame({"Note": ["See the next sheet"]}).to_excel(sheets, sheet_name="Read me", index=False)
        pd.read_csv(io.StringIO(ENGLISH_CSV), dtype=str).to_excel(sheets, sheet_name="People", index=False)
    return content.getvalue()


def post_invitations(client, content: str | bytes, **query):
    return client.post(f"{API}/invitations", files={"file": ("people.csv", content)}, params=query)


def accept_invitation(client, invited: dict):
    return client.post(f"{API}/auth/password", json={"link": invited["link"]["url"], "password": PASSWORD})


@on_both_databases
def test_invitation_link_activates_account(anonymous_client, client):
    invited = get_json(client.post(f"{API}/accounts", json=TEACHER))
    get_error(client.post(f"{API}/accounts", json=TEACHER | {"email": "T5@example.org"}), 409)
    browser = create_browser_client(anonymous_client.app)
    assert sign_in(browser, TEACHER["email"], "").status_code == 401
    browser.follow_redirects = True
    assert TEACHER["email"] in browser.post(f"{API}/auth/link", data={"link": invited["link"]["url"]}).text
    # The first admin's form fields must not let an invited user choose another e-mail address.
    form = {"password": PASSWORD, "again": PASSWORD, "email": "dean@example.org"}
    assert browser.post(f"{API}/auth/welcome", data=form).url.path == "/reports"
    assert get_json(browser.get(f"{API}/me")).items() >= (TEACHER | {"state": "active"}).items()
    get_error(accept_invitation(anonymous_client, invited), 401)


def test_invitation_expires_after_14_days(anonymous_client, store, client):
    first, second = get_json(post_invitations(client, ENGLISH_CSV))["invited"][:2]
    advance_time(store, days=13.9)
    get_json(accept_invitation(anonymous_client, first))
    advance_time(store, days=0.2)
    get_error(accept_invitation(anonymous_client, second), 401)


@pytest.mark.parametrize(
    "change", [{"email": "t5"}, {"email": "\u212a@example.org"}, {"target": " "}, {"role": "dean"}, {"role": "root"}]
)
def test_invalid_invitation_is_rejected(client, change):
    get_error(client.post(f"{API}/accounts", json=TEACHER | change), 422)
    assert 'id="refusal"' in client.post("/accounts", data=TEACHER | change).text
    assert get_json(client.get(f"{API}/accounts"))["total"] == 1


@pytest.mark.parametrize(
    "content",
    [
        ENGLISH_CSV.encode(),
        ENGLISH_CSV.encode("utf-8-sig"),
        GERMAN_CSV.encode("cp1252"),
        GERMAN_CSV.encode("utf-16"),
        build_workbook(),
    ],
    ids=["plain", "BOM", "German Excel", "UTF-16", "workbook"],
)
def test_invitation_file_is_parsed_in_each_format_and_encoding(client, store, content):
    accounts = [result["account"] for result in get_json(post_invitations(client, content))["invited"]]
    assert [
        (account["email"], account["role"], account["target"], account["units"]) for account in accounts
    ] == EXPECTED_ACCOUNTS
    assert list_stored_files(store) == []


def test_invitation_target_defaults_to_name_without_teacher_column(client):
    (invited,) = get_json(post_invitations(client, "Name;Vorname;Mail\n5;Teacher;t5@example.org\n"))["invited"]
    assert invited["account"]["target"] == "Teacher 5"


def test_invalid_invitation_file_reports_all_problems_and_creates_no_account(client):
    rows = ["a@example.org,,A", "b.example.org,,B", "", "c@example.org,boss,C", "d@example.org,dean,"]
    content = "\n".join(["email,role,teacher", *rows, "e@example.org,,", "a@example.org,,Z"])
    problems = get_error(post_invitations(client, content), 422)["problems"]
    assert [problem["row"] for problem in problems] == [3, 5, 6, 7, 8]
    for invalid_content in ("", "email,role\n", "teacher,role\nA,teacher\n", b"\x89PNG\0\0"):
        get_error(post_invitations(client, invalid_content), 422)
    assert get_json(client.get(f"{API}/accounts"))["total"] == 1


def test_repeated_invitation_file_preserves_accounts_and_renews_only_unused_links(anonymous_client, client):
    first = get_json(post_invitations(client, ENGLISH_CSV))["invited"]
    get_json(accept_invitation(anonymous_client, first[0]))
    repeated = get_json(post_invitations(client, ENGLISH_CSV.replace("teacher, 007", "admin, 007")))["invited"]
    assert [result["link"] for result in repeated] == [None] * 3
    assert repeated[1]["account"]["role"] == "teacher"
    assert "left as it is" in repeated[1]["warnings"][0]
    renewed = get_json(post_invitations(client, ENGLISH_CSV, renew=True))["invited"]
    assert [bool(result["link"]) for result in renewed] == [False, True, True]
    get_error(accept_invitation(anonymous_client, first[1]), 401)
    get_json(accept_invitation(anonymous_client, renewed[1]))


def test_invitation_warns_about_unknown_and_duplicate_targets(client):
    import_survey(client, to_csv_bytes(simulate_observation_table()), mapping=OBSERVATION_MAPPING)
    rows = ["a@x.org,,Teacher 4,", "b@x.org,,teacher 05,", "c@x.org,,Teacher 6,", "d@x.org,,Teacher 6,"]
    content = "\n".join(["email,role,teacher,unit", *rows, "e@x.org,dean,,North|East"])
    warnings = [" ".join(entry["warnings"]) for entry in get_json(post_invitations(client, content))["invited"]]
    assert warnings[:2] == ["", "No data set has the teacher “teacher 05”. The closest is “Teacher 5”."]
    assert all("Another account" in entry for entry in warnings[2:4])
    assert warnings[4] == "No data set has the department “East”."
    assert client.get("/accounts").text.count("not in the ratings") == 2


def test_names_are_escaped_in_pages_and_links_csv(anonymous_client, client):
    table = pd.DataFrame({"email": ["a@example.org", "b@example.org"], "name": ["=1+1", MARKUP_NAME]})
    page = client.post("/invitations", files={"file": to_csv_bytes(table)}).text
    file = base64.b64decode(re.search('base64,(.*?)"', page)[1]).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(file)))
    assert [row["name"] for row in rows] == ["'=1+1", MARKUP_NAME]
    account = get_json(accept_invitation(anonymous_client, {"link": {"url": rows[1]["link"]}}))
    for text in (page, client.get("/accounts").text, client.get(f"/accounts/{account['id']}").text):
        assert "&lt;script&gt;" in text
        assert "<script>alert" not in text


def test_last_active_admin_cannot_be_removed_or_demoted(anonymous_client, client):
    account_url = f"{API}/accounts/{get_json(client.get(f'{API}/me'))['id']}"
    invited = get_json(client.post(f"{API}/accounts", json={"email": "second@example.org", "role": "admin"}))
    get_error(client.delete(account_url), 409)
    get_error(client.put(account_url, json={"role": "analyst"}), 409)
    get_json(accept_invitation(anonymous_client, invited))
    assert client.delete(account_url).status_code == 204


@on_both_databases
def test_concurrent_admin_removals_leave_one_admin(store):
    admins = [add_account(store, f"admin{number}@example.org", "admin") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        removals = [pool.submit(remove_account, store, admin.id) for admin in admins]
    assert [type(future.exception()) for future in removals if future.exception()] == [ConflictError]
    assert len(list_all_accounts(store)) == 1


def test_removed_account_cannot_sign_in_and_is_reactivated_without_credentials(anonymous_client, store, client):
    dean = add_account(store, TEACHER["email"], "dean", units=["Music"])
    browser = create_browser_client(anonymous_client.app)
    sign_in(browser, dean.email)
    client.delete(f"{API}/accounts/{dean.id}").raise_for_status()
    get_error(client.post(f"{API}/accounts/{dean.id}/link"), 404)
    assert not is_signed_in(browser)
    account = get_json(client.post(f"{API}/accounts", json=TEACHER))["account"]
    assert (account["state"], account["units"]) == ("invited", [])
    assert not is_signed_in(browser)
    assert not is_signed_in(create_api_client(anonymous_client.app, dean))
    assert sign_in(browser, dean.email).status_code == 401


def test_account_list_supports_search_and_pagination(client):
    get_json(post_invitations(client, ENGLISH_CSV))

    def search_emails(**query):
        return [row["email"] for row in get_json(client.get(f"{API}/accounts", params=query))["rows"]]

    assert search_emails(search="MUSIC") == ["dean@example.org"]
    assert search_emails(role="teacher", size=1, page=2) == ["t7@example.org"]
