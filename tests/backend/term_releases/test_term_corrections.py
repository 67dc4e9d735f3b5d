"""A second release of a term supersedes the first, and tells only the readers whose reports changed."""

import pytest

from tests.accounts import add_account, create_api_client
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA
from tests.backend.term_releases.helpers import (
    ADDRESSES,
    COURSES,
    EMIL,
    SECOND_TERM,
    advance_stages,
    draw_term,
    format_future_day,
    get_dataset,
    get_evaluation_url,
    import_term,
    list_comment_texts,
    read_course,
    release_term,
    replace_second_term,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow


@on_both_databases
def test_correction_supersedes_and_tells_the_affected_readers(client, store, queue, collect_mail):
    carla, anna = (
        create_api_client(client.app, add_account(store, ADDRESSES[name], "teacher", name)) for name in (CARLA, ANNA)
    )
    for department in ("law", "maths"):
        add_account(store, f"{department}@example.org", "dean", units=[department.title()])
    first_id = release_term(client)
    assert len(collect_mail()) == len(ADDRESSES) + 2
    get_json(read_course(carla, first_id, CARLA, "Equity"))
    replace_second_term(client, queue, draw_term(SECOND_TERM, Equity=7))
    late = client.post(f"{get_evaluation_url(client)}/releases", json={"teachers_from": format_future_day(1)})
    get_error(late, 422)
    second_id = release_term(client)
    assert collect_mail().keys() == {ADDRESSES[CARLA], "law@example.org"}
    get_error(read_course(carla, first_id, CARLA, "Equity"), 404)
    assert get_json(client.get(f"{API}/releases/{first_id}"))["term"]["is_superseded"]
    assert get_json(read_course(carla, second_id, CARLA, "Equity"))["report"]["responses"] == COURSES["Equity"][1] + 7
    assert ["Corrected on" in reader.get("/reports").text for reader in (carla, anna)] == [True, False]

    release_term(client)  # changes nothing, and must not remove the notice of the second release
    assert collect_mail() == {}
    bookmarked = carla.get(f"/term-reports/{first_id}/course", params={"target": CARLA, "course": "Equity"})
    assert bookmarked.text.lower().count("corrected on") == 1
    assert get_json(carla.get(f"{API}/term-reports"))["total"] == 1


def test_few_late_sheets_reveal_neither_answers_nor_comments(client, queue):
    first_id = release_term(client)
    before = get_json(read_course(client, first_id, BRUNO, "Torts"))["report"]
    replace_second_term(client, queue, draw_term(SECOND_TERM, Torts=2, Algebra=2))
    second_id = release_term(client)
    after = get_json(read_course(client, second_id, BRUNO, "Torts"))["report"]
    assert after["stands_since"]
    assert after["questions"]["Q1"]["counts"] == before["questions"]["Q1"]["counts"]
    assert "A late comment" not in list_comment_texts(client, second_id, BRUNO, "Torts")
    assert "A late comment" in list_comment_texts(client, second_id, EMIL, "Algebra")  # it was not opened


def test_later_import_adds_no_comment_to_a_release(client):
    release_id, late = release_term(client), draw_term(SECOND_TERM, Torts=2).tail(2)
    import_term(client, late, dataset_id=get_dataset(client)["id"], recurring="add")
    assert list_comment_texts(client, release_id, BRUNO, "Torts") == ["About Torts"]


def test_correction_takes_over_unsent_notices_and_unopened_stages(client, store, collect_mail):
    add_account(store, "dean@example.org", "dean", units=["Law"])
    release_term(client, deans_from=format_future_day(20))
    release_term(client, deans_from=None)
    assert collect_mail().keys() == set(ADDRESSES.values())
    advance_stages(store, 19)
    assert collect_mail() == {}
    advance_stages(store, 1)
    assert collect_mail().keys() == {"dean@example.org"}


def test_withdrawing_a_correction_does_not_restore_the_superseded_release(client, collect_mail):
    release_term(client)
    collect_mail()
    get_json(client.post(f"{API}/releases/{release_term(client)}/withdraw"))
    assert get_json(client.get(f"{API}/term-reports"))["rows"] == []
    release_term(client)
    assert collect_mail().keys() == set(ADDRESSES.values())
