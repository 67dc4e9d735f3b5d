"""What readers get after the office's decisions on comments."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import update

from raterlens_backend.comments.flagging import compile_flag_pattern, split_flagged_text
from raterlens_backend.comments.review import delete_expired_changes
from raterlens_backend.comments.visibility import (
    count_review_states,
    select_readable_comments,
    select_releasable_groups,
)
from raterlens_backend.storage.comment_tables import CommentChange, CommentSubject, CommentText
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.tables import Dataset, get_utc_now
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.populated_store import list_routes
from tests.byte_search import find_files_containing
from tests.server import API, get_json
from tests.term_samples import (
    ANNA,
    BEN,
    DORA,
    REMARKS,
    SUMMER,
    find_term_id,
    import_sheets,
    list_comments,
    simulate_sheets,
)

COMMENTS = f"{API}/comments"
INSULT, NAMED, PRAISE = "What an IDIOTIC lecture", "Max Muster and I were lost.\nAsk Max Muster.", "Very clear"


@pytest.fixture
def sheets():
    sheets = simulate_sheets()
    sheets.loc[[1, 3, 5], REMARKS] = [INSULT, NAMED, PRAISE]
    return sheets


@pytest.fixture
def dataset(client, sheets) -> dict:
    return import_sheets(client, sheets)


def read_as_teacher(store, name: str = ANNA, for_dean: bool = False) -> list[str]:
    groups = select_releasable_groups(5).join(Person, Person.id == CommentSubject.person_id).where(Person.name == name)
    with store.transaction() as session:
        group_ids = [row.group_id for row in session.execute(groups)]
        comments = select_readable_comments(session, for_dean=for_dean).where(CommentText.group_id.in_(group_ids))
        return sorted(row.text for row in session.execute(comments))


def find_comment(client, text: str) -> dict:
    return next(comment for comment in list_comments(client) if comment["text"] == text)


def post_decision(client, text: str, **decision):
    return client.post(f"{COMMENTS}/{find_comment(client, text)['id']}/review", json=decision)


def change_settings(client, **changes) -> dict:
    return get_json(client.patch(f"{COMMENTS}/settings", json=changes))


def undo_change(client, result: dict):
    return client.post(f"{COMMENTS}/changes/{result['change_id']}/undo")


@on_both_databases
def test_readers_get_their_comments_unless_hidden_flagged_or_under_the_minimum(store, client, sheets, dataset):
    commented = sheets[sheets[REMARKS] != ""]
    own = set(commented[commented.Teacher == ANNA][REMARKS])
    assert read_as_teacher(store) == sorted(own)
    assert read_as_teacher(store, BEN) == sorted(commented[commented["Secondary instructors"] == BEN][REMARKS])
    assert (commented.Teacher == DORA).sum() == len(list_comments(client, reaches_minimum=False)) == 1
    assert read_as_teacher(store, DORA) == read_as_teacher(store, for_dean=True) == []
    change_settings(client, flag_words=["idiot*"])
    get_json(post_decision(client, PRAISE, state="hidden"))
    get_json(post_decision(client, NAMED, redact=["Max Muster"]))
    expected = own - {INSULT, PRAISE, NAMED} | {"[…] and I were lost.\nAsk […]."}
    assert read_as_teacher(store) == sorted(expected)
    assert change_settings(client, deans_may_read=True)["flag_words"] == ["idiot*"]
    assert read_as_teacher(store, for_dean=True) == sorted(expected)
    change_settings(client, requires_review=True)
    get_json(post_decision(client, INSULT, state="approved", redact_flagged=True))
    assert read_as_teacher(store) == ["What an […] lecture"]


@on_both_databases
def test_bulk_approval_skips_flagged_hidden_and_other_terms_and_can_be_undone(store, client, sheets, dataset):
    change_settings(client, requires_review=True, flag_words=["idiot*"])
    import_sheets(client, simulate_sheets(SUMMER, 2), dataset_id=dataset["id"])
    term_id, total = find_term_id(client), int(((sheets[REMARKS] != "") & (sheets.Teacher != DORA)).sum())
    get_json(post_decision(client, NAMED, state="hidden"))
    approval = get_json(client.post(f"{COMMENTS}/approve", json={"term_id": term_id}))
    assert approval["count"] == len(list_comments(client, state="approved")) == total - 2
    counts = get_json(client.get(f"{COMMENTS}/counts", params={"term_id": term_id}))
    assert counts == {
        "unreviewed": 1,
        "flagged": 1,
        "approved": total - 2,
        "hidden": 1,
        "pending": 1,
        "requires_review": True,
    }
    with store.transaction() as session:
        assert vars(count_review_states(session, dataset["id"], term_id)) == counts
    get_json(post_decision(client, PRAISE, state="hidden"))
    assert get_json(undo_change(client, approval)) == {"count": total - 3}
    assert {comment["text"] for comment in list_comments(client, state="hidden")} == {NAMED, PRAISE}
    assert read_as_teacher(store) == []
    request = {"search": "lecture", "teacher": "anna", "course": "statistics", "include_flagged": True}
    assert get_json(client.post(f"{COMMENTS}/approve", json=request))["count"] == 1
    assert read_as_teacher(store) == [INSULT]


@on_both_databases
def test_review_follows_the_minimum_of_the_data_set(store, client, sheets, dataset):
    for minimum, teachers in ((3, ()), (9, (DORA, "Clara Özdemir"))):
        with store.transaction() as session:
            session.execute(update(Dataset).values(evaluation_settings={"minimum_raters": minimum}))
        expected = ((sheets[REMARKS] != "") & ~sheets.Teacher.isin(teachers)).sum()
        assert get_json(client.get(f"{COMMENTS}/counts"))["unreviewed"] == expected


def test_decisions_are_undone_in_reverse_order_for_seven_days(store, client, dataset):
    before = find_comment(client, NAMED)
    edit, hiding = (
        get_json(post_decision(client, NAMED, **each)) for each in ({"edited_text": "Lost."}, {"state": "hidden"})
    )
    get_error(undo_change(client, edit), 409)
    get_json(undo_change(client, hiding))
    assert "Lost." in read_as_teacher(store)
    get_json(undo_change(client, edit))
    assert find_comment(client, NAMED) == before
    hiding = get_json(post_decision(client, NAMED, state="hidden"))
    with store.transaction() as session:
        session.execute(update(CommentChange).values(created_at=get_utc_now() - timedelta(days=8)))
    delete_expired_changes(store)
    get_error(undo_change(client, hiding), 404)


def test_stale_or_invalid_decision_changes_nothing(client, dataset):
    get_json(post_decision(client, NAMED, state="hidden", expected_change_id=None))
    before = list_comments(client)
    get_error(post_decision(client, NAMED, state="approved", expected_change_id=None), 409)
    for decision in ({"redact": ["Moritz"]}, {"redact": [" "]}, {"edited_text": " \n"}, {"state": "x"}, {"hide": True}):
        get_error(post_decision(client, NAMED, **decision), 422)
    get_error(client.post(f"{COMMENTS}/{'0' * 16}/review", json={"state": "hidden"}), 404)
    get_error(client.post(f"{COMMENTS}/approve", json={"term": "misspelt"}), 422)
    get_error(client.patch(f"{COMMENTS}/settings", json={"flag_words": ["*"]}), 422)
    assert list_comments(client) == before


@on_both_databases
@pytest.mark.parametrize("correction", ["replaced file", "replaced sheets", "course code"])
def test_corrected_export_keeps_the_decisions_on_unchanged_comments(store, client, sheets, dataset, correction):
    change_settings(client, requires_review=True, flag_words=["rude"])
    get_json(post_decision(client, INSULT, state="hidden"))
    get_json(post_decision(client, NAMED, redact=["Max Muster"]))
    get_json(client.post(f"{COMMENTS}/approve", json={}))
    before = read_as_teacher(store)
    sheets.loc[5, REMARKS] = "Very clear, but rude"
    if correction == "course code":
        sheets["Code"] = sheets.Code.replace("PSY-1", "PSY-9")
    request = (
        {"recurring": "replace"} if correction == "replaced sheets" else {"replace_import": dataset["files"][0]["id"]}
    )
    import_sheets(client, sheets, dataset_id=dataset["id"], **request)
    assert read_as_teacher(store) == [text for text in before if text != PRAISE]
    assert find_comment(client, INSULT)["state"] == "hidden"
    (changed,) = list_comments(client, state="unreviewed", reaches_minimum=True)
    assert (changed["text"], changed["is_flagged"]) == ("Very clear, but rude", True)


def test_deletion_leaves_no_edited_text(store, client, dataset):
    for text in ("First rewording", "Second rewording"):
        get_json(post_decision(client, NAMED, edited_text=text))
    assert find_files_containing(store, ["First rewording"])
    client.delete(f"{API}/datasets/{dataset['id']}").raise_for_status()
    assert find_files_containing(store, ["rewording"]) == []


def test_forms_work_without_javascript(store, client, dataset):
    form = {"deans_may_read": "false", "requires_review": "true", "flag_words": "idiot*, <b>\r\n\r\n"}
    assert "<mark>IDIOTIC</mark>" in client.post("/comments/settings", data=form).text
    assert "needs letters" in client.post("/comments/settings", data=form | {"flag_words": "*"}).text
    path = f"/comments/{find_comment(client, NAMED)['id']}/review"
    page = client.post(
        path, data={"decision": "save", "text": "<b> We</b>\r\nwere lost", "page_query": "view=edited"}
    ).text
    assert "<mark>&lt;b&gt;</mark> We&lt;/b&gt;\nwere lost" in page
    assert read_as_teacher(store) == ["<b> We</b>\nwere lost"]
    client.post(re.search('action="(/comments/changes/.*?)"', page)[1]).raise_for_status()
    assert read_as_teacher(store) == []
    assert "1 comment was reviewed" in client.post("/comments/approve", params={"search": "clear"}).text
    assert read_as_teacher(store) == [PRAISE]


@pytest.mark.parametrize(
    ("words", "text", "expected"),
    [
        (["ass"], "Ass, class, assessment", ["Ass"]),
        (["idiot*", "*kopf"], "Idiotic Dummkopf, Kopfweh, Vollidiot", ["Idiotic", "Dummkopf"]),
        (["scheiße", "übel"], "SCHEISSE, Scheiße, ÜBEL", ["SCHEISSE", "Scheiße", "ÜBEL"]),
        (["shut up", "c++", "(a"], "Shut\n up, C++ (a c", ["Shut\n up", "C++", "(a"]),
        (["max", "max muster"], "Max Muster and Max", ["Max Muster", "Max"]),
        ([], "Anything", []),
    ],
)
def test_flag_words_match_whole_words_in_any_case(words, text, expected):
    parts = split_flagged_text(compile_flag_pattern(words), text)
    assert (parts[1::2], "".join(parts)) == (expected, text)


def test_readers_may_use_no_route_of_the_review_or_the_delivery_log(client, create_client_with_role):
    readers = [create_client_with_role("teacher", target=ANNA), create_client_with_role("dean", units=["Psychology"])]
    routes = [route for route in list_routes(client.app) if re.match(f"({API})?/(comments|mail)", route[1])]
    assert len(routes) > 20
    for method, path in routes:
        url = re.sub(r"\{.*?\}", "0" * 16, path)
        assert [reader.request(method, url).status_code for reader in readers] == [403, 403], path
        assert client.request(method, url).status_code in (200, 404, 409, 422), path
