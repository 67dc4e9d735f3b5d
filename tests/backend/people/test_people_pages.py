"""The forms about people, submitted as a browser does."""

import pytest

from tests.backend.html_forms import load_form, parse_forms
from tests.backend.people.helpers import (
    ANNA,
    BRUNO,
    DORA,
    draw_colleagues,
    draw_course,
    find_person,
    import_courses,
    list_people,
    select_offerings,
)

MARKUP = "<b>Eve</b> & Co"


@pytest.fixture
def anna(client):
    import_courses(client, draw_course(ANNA, "Logic"), draw_course(ANNA, "Ethics"), draw_colleagues())
    return find_person(client, ANNA)


def test_invalid_form_is_shown_again_with_its_values_as_text(client, anna):
    form = load_form(client, "/people", "/people$")
    response = form.submit(client, name=MARKUP, email="nobody")
    assert (response.status_code, "not an e-mail address" in response.text) == (422, True)
    assert ("&lt;b&gt;Eve" in response.text, MARKUP in response.text, len(list_people(client))) == (True, False, 3)
    assert "&lt;b&gt;Eve" in load_form(client, "/people", "/people$").submit(client, name=MARKUP).text

    path = f"/people/{anna['id']}/edit"
    assert load_form(client, path, "/edit$").submit(client, staff_id=BRUNO).status_code == 409
    load_form(client, path, "/edit$").submit(client, staff_id="S1", spellings="A. Q.\r\n\r\nAnnie").raise_for_status()
    assert find_person(client, ANNA) == anna | {"staff_id": "S1", "spellings": ["A. Q.", "Annie"]}


def test_outdated_preview_is_replaced_by_a_current_one(client, anna, create_client_with_role):
    (offering_id,) = select_offerings(anna, "Ethics")
    form = load_form(
        client, f"/people/{anna['id']}/split?preview=true&name={DORA}&offering_ids={offering_id}", "/split"
    )
    create_client_with_role("teacher", target=ANNA)
    response = form.submit(client)
    assert (response.status_code, "teacher1@example.org" in response.text) == (409, True)
    (form,) = [form for form in parse_forms(response) if form.action.endswith("/split")]
    assert form.submit(client).url.path == f"/people/{find_person(client, DORA)['id']}"


@pytest.mark.parametrize(
    ("query", "status"),
    [("merge?", 422), ("merge?other_id=%00", 422), ("merge?other_id=0", 404), ("split?", 422), ("rename?name=", 422)],
)
def test_incomplete_choice_has_no_preview(client, anna, query, status):
    response = client.get(f"/people/{anna['id']}/{query}&preview=true")
    assert (response.status_code, "fingerprint" in response.text) == (status, False)
