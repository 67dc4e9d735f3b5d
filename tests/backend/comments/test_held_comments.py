"""A hidden or redacted comment stays from readers when its file is removed and imported again."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.storage.comment_tables import HeldComment
from tests.accounts import dump_database
from tests.backend.helpers import on_both_databases
from tests.backend.people.helpers import apply_change, find_person
from tests.server import API, get_json
from tests.term_samples import CLARA, REMARKS, SUMMER, WINTER, import_sheets, list_comments, simulate_sheets

pytestmark = pytest.mark.slow

DECISIONS = {"An insult": {"state": "hidden"}, "Ask Quillon about it": {"state": "approved", "redact": ["Quillon"]}}


def import_reviewed_sheets(client, dataset_id: str, term: str = SUMMER) -> str:
    """Import a term with the comments of DECISIONS about CLARA, and return the URL of its import."""
    sheets = simulate_sheets(term, 2)
    sheets.loc[sheets.index[sheets.Teacher == CLARA][:2], REMARKS] = list(DECISIONS)
    return (
        f"{API}/datasets/{dataset_id}/imports/{import_sheets(client, sheets, dataset_id=dataset_id)['files'][-1]['id']}"
    )


def list_hidden_texts(client) -> list[str]:
    return sorted(comment["text"] for comment in list_comments(client) if comment["state"] == "hidden")


@pytest.fixture
def dataset_id(client) -> str:
    """A data set from which a file with the DECISIONS has been removed."""
    dataset_id = import_sheets(client, simulate_sheets(WINTER))["id"]
    import_url = import_reviewed_sheets(client, dataset_id)
    for text, decision in DECISIONS.items():
        (comment,) = list_comments(client, search=text)
        get_json(client.post(f"{API}/comments/{comment['id']}/review", json=decision))
    client.delete(import_url).raise_for_status()
    return dataset_id


@on_both_databases
def test_restricted_comments_return_as_hidden(client, store, dataset_id):
    stored = dump_database(store).casefold()
    assert ("insult" in stored, "quillon" in stored, "about it" in stored) == (False, False, False)
    for term in ("Summer 2031", SUMMER):  # the first is a corrected term
        import_url = import_reviewed_sheets(client, dataset_id, term)
        assert list_hidden_texts(client) == sorted(DECISIONS)
        client.delete(import_url).raise_for_status()
    import_reviewed_sheets(client, dataset_id)
    assert list_hidden_texts(client) == sorted(DECISIONS)


@on_both_databases
@pytest.mark.parametrize("cause", ["erasure", "deletion", "retention"])
def test_digests_are_deleted(client, store, dataset_id, cause):
    assert dump_database(store, "held_comments") != "[[]]"
    if cause == "erasure":
        person = find_person(client, CLARA)
        comment, *_others = list_comments(client, person_id=person["id"])
        get_json(client.post(f"{API}/comments/{comment['id']}/review", json={"state": "hidden"}))
        apply_change(client, person, "erase")
    elif cause == "deletion":
        client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
    else:
        with store.transaction() as session:
            for hold in session.scalars(select(HeldComment)):
                hold.imported_at -= timedelta(days=100)
        get_json(client.put(f"{API}/retention", json={"comment_months": 1, "delete_overdue": True}))
        enforce_retention(store)
    assert dump_database(store, "held_comments") == "[[]]"
