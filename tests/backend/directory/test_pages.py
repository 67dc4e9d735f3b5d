"""The forms of the directory's pages."""

import pytest

from tests.backend.directory.helpers import (
    ADA,
    AUTUMN,
    BRUNO,
    SPRING,
    build_sheets,
    find_id,
    find_url,
    import_sheets,
    import_terms,
    list_names,
    list_rows,
    load_stored_ratings,
)
from tests.backend.html_forms import load_form, parse_forms
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import get_json

MARKUP = '<b>"x"</b>'


@pytest.mark.parametrize("path", ["departments", "terms", "programmes"])
def test_forms_create_rename_join_and_delete(client, path):
    form = load_form(client, f"/{path}", f"/{path}$")
    for name in (MARKUP, "Other"):
        assert MARKUP not in form.submit(client, name=name).raise_for_status().text
    refused = load_form(client, f"/{path}", f"/{path}$").submit(client, name="Other")
    assert (refused.status_code, 'value="Other"' in refused.text) == (409, True)

    url = f"/{path}/{find_id(client, path, MARKUP)}/edit"
    assert load_form(client, url, "/edit$").submit(client, name=" ").status_code == 422
    load_form(client, url, "/edit$").submit(client, name="New").raise_for_status()
    assert MARKUP not in client.get(url).text
    load_form(client, f"{url}?into_id={find_id(client, path, 'Other')}", "/join$").submit(client).raise_for_status()
    (row,) = list_rows(client, path)
    assert (row["name"], row["spellings"]) == ("Other", ["New", MARKUP])
    load_form(client, f"/{path}/{row['id']}/edit", "/delete$").submit(client).raise_for_status()
    assert list_rows(client, path) == []


def test_form_moves_a_term(client, store):
    dataset_id = import_terms(client, SPRING, AUTUMN, "Spring 2027")
    form = load_form(client, f"/terms/{find_id(client, 'terms', AUTUMN)}/edit", "/move$")
    form.submit(client).raise_for_status()
    assert list_names(client, "terms") == ["Spring 2027", AUTUMN, SPRING]
    form.submit(client, position="2").raise_for_status()
    assert load_stored_ratings(store, dataset_id).terms_in_time_order == [SPRING, "Spring 2027", AUTUMN]


def test_forms_name_the_dean_before_they_change_access(client, store, create_client_with_role):
    release_id = release_dataset(client, store, import_sheets(client, build_sheets()))
    dean = create_client_with_role("dean", units=["Society"])
    url, faculty_id = f"/departments/{find_id(client, 'departments', 'Law')}", find_id(client, "departments", "Society")
    sentence = "dean1@example.org will be able to read"
    assert sentence in client.post(f"{url}/join", data={"into_id": faculty_id}).text
    question = load_form(client, f"{url}/edit", "/edit$").submit(client, parent_id=faculty_id)
    assert sentence in question.text
    assert list_readable_targets(dean) == {}
    parse_forms(question)[-1].submit(client).raise_for_status()
    assert list_readable_targets(dean) == {release_id: {ADA, BRUNO}}


def test_offering_form_stores_only_what_was_changed(client):
    import_sheets(client, build_sheets().assign(title="Long " * 39))
    api_url = find_url(client, "offerings", "C1")
    original = get_json(client.get(api_url))
    form = load_form(client, f"/offerings/{original['id']}/edit", "/edit$")
    for invalid in ({"enrolment": "1.5"}, {"enrolment": "9" * 5000}, {"attribute_values": "nameless"}):
        assert form.submit(client, **invalid).status_code == 422
    form.submit(client, enrolment="", attribute_names="Room", attribute_values=MARKUP).raise_for_status()
    changes = {"enrolment": None, "response_rate": None, "attributes": {"Room": MARKUP}}
    assert get_json(client.get(api_url)) == original | changes

    created = load_form(client, "/offerings", "/offerings$").submit(
        client, course="C9", teachers=f"{ADA}\r\n\r\n{BRUNO}"
    )
    assert f"{ADA}; {BRUNO}" in created.raise_for_status().text
    parse_forms(created)[-1].submit(client).raise_for_status()
    assert len(list_rows(client, "offerings")) == 3
