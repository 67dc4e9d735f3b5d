"""Comments follow their imports, and nothing links one to its sheet."""

import pandas as pd
import pytest
from sqlalchemy import func, select

from raterlens_backend.comments.storage import count_comments_about, erase_comments_about, reassign_comments
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText
from tests import term_samples as samples
from tests.backend.helpers import get_error, on_both_databases
from tests.byte_search import find_files_containing
from tests.server import API, get_json
from tests.term_samples import ANNA, BEN, CLARA, REMARKS, SUMMER, import_sheets, list_comments, simulate_sheets


def get_texts(*tables: pd.DataFrame) -> list[str]:
    return sorted(text for table in tables for text in table[REMARKS] if text)


def list_texts(client, **query) -> list[str]:
    return sorted(comment["text"] for comment in list_comments(client, **query))


def find_person_id(client, name: str) -> str:
    return next(person["id"] for row in list_comments(client) for person in row["about"] if person["name"] == name)


@on_both_databases
def test_comments_are_found_by_term_offering_teacher_and_text(client):
    winter, summer = simulate_sheets(), simulate_sheets(SUMMER, 2)
    winter.loc[1, REMARKS] = "Die ÜBUNG war\nzu 100% groß"
    import_sheets(client, pd.concat([winter, summer]))
    assert list_texts(client) == get_texts(winter, summer)
    assert list_texts(client, term_id=samples.find_term_id(client, SUMMER)) == get_texts(summer)
    team = list_comments(client, offering_id=samples.find_offering_id(client, "PSY-2", BEN))
    assert sorted(comment["text"] for comment in team) == get_texts(winter[winter["Secondary instructors"] == BEN])
    assert {tuple(person["name"] for person in comment["about"]) for comment in team} == {(ANNA, BEN)}
    about_clara = get_texts(*(table[table.Teacher == CLARA] for table in (winter, summer)))
    assert list_texts(client, teacher="özdemir") == about_clara
    assert list_texts(client, person_id=find_person_id(client, CLARA)) == about_clara
    assert list_texts(client, course="cells") == get_texts(
        *(table[table.Code == "BIO-1"] for table in (winter, summer))
    )
    for search in ("übung", "GROSS die", "%"):
        assert list_texts(client, search=search) == [winter.loc[1, REMARKS]]
    assert list_texts(client, search="_") == []


def test_order_is_stable_and_differs_from_the_sheets_and_between_imports(client, store):
    sheets = simulate_sheets()
    first, second = (import_sheets(client, sheets)["id"] for _ in range(2))
    comments = list_comments(client, dataset_id=first)
    texts = [comment["text"] for comment in comments]
    assert texts != sorted(texts)  # the sheets' order; the chance of equality is 1 / 21!
    assert texts != [comment["text"] for comment in list_comments(client, dataset_id=second)]
    pages = [list_comments(client, dataset_id=first, size=10, page=page) for page in (1, 2, 3)]
    assert [comment for page in pages for comment in page] == comments
    with store.engine.connect() as connection:
        stored_ids = connection.exec_driver_sql("SELECT id FROM comments ORDER BY rowid").scalars().all()
    assert stored_ids[: len(comments)] == [comment["id"] for comment in comments]


def test_two_comments_of_one_sheet_share_no_value_that_the_offering_does_not(client):
    sheets = simulate_sheets(offerings=samples.OFFERINGS[:1])
    sheets["Wishes"] = sheets[REMARKS].str.replace("Remark", "Wish")
    import_sheets(client, sheets, {"questions": samples.MAPPING["questions"] | {"Wishes": {"kind": "comment"}}})
    comments = pd.DataFrame(list_comments(client)).astype(str)
    distinct_counts = comments.nunique()
    assert distinct_counts[distinct_counts > 1].to_dict() == {"id": 20, "text": 20, "question": 2}
    review_columns = {"state", "edited_text", "is_flagged", "change_id"}
    assert set(CommentText.__table__.columns.keys()) == {"id", "group_id", "text", "search_text", *review_columns}


@on_both_databases
def test_comments_follow_replaced_sheets_and_removed_imports(client):
    winter, summer = simulate_sheets(), simulate_sheets(SUMMER, 2)
    dataset_id = import_sheets(client, winter)["id"]
    summer_id = import_sheets(client, summer, dataset_id=dataset_id)["files"][-1]["id"]
    corrected = simulate_sheets(seed=3, offerings=samples.OFFERINGS[1:2])
    import_sheets(client, corrected, dataset_id=dataset_id, recurring="replace")
    remaining = winter[winter["Secondary instructors"] == ""]
    assert list_texts(client) == get_texts(remaining, corrected, summer)
    replacement = simulate_sheets(SUMMER, 4)
    files = import_sheets(client, replacement, dataset_id=dataset_id, replace_import=summer_id)["files"]
    assert list_texts(client) == get_texts(remaining, corrected, replacement)
    client.delete(f"{API}/datasets/{dataset_id}/imports/{files[-1]['id']}").raise_for_status()
    assert list_texts(client) == get_texts(remaining, corrected)


def test_comment_of_a_raters_replaced_sheet_is_not_doubled(client):
    sheets = simulate_sheets().assign(Student=lambda table: [f"S{row}" for row in table.index])
    dataset_id = import_sheets(client, sheets, {"rater": "Student"})["id"]
    import_sheets(client, sheets[:6], {"rater": "Student"}, dataset_id=dataset_id, recurring="replace")
    assert list_texts(client) == get_texts(sheets)


@on_both_databases
def test_deleting_the_data_set_leaves_no_comment(client, store):
    dataset_id = import_sheets(client, simulate_sheets())["id"]
    assert find_files_containing(store, ["remark 1-001"])
    client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
    with store.transaction() as session:
        for table in (CommentGroup, CommentSubject, CommentText):
            assert session.scalar(select(func.count()).select_from(table)) == 0
    assert find_files_containing(store, ["Remark 1-001", "remark 1-001"]) == []


def test_comments_outlive_their_sheets_and_later_imports(client, store):
    winter, summer = simulate_sheets(), simulate_sheets(SUMMER, 2)
    dataset = import_sheets(client, winter)
    before = list_comments(client)
    samples.expire_sheets(client, store, dataset["files"][0]["id"])
    assert list_comments(client) == before
    import_sheets(client, summer, dataset_id=dataset["id"])
    assert list_texts(client) == get_texts(winter, summer)


@on_both_databases
def test_subjects_can_be_reassigned_and_erased(client, store):
    sheets = simulate_sheets()
    import_sheets(client, sheets)
    anna, ben, clara = (find_person_id(client, name) for name in (ANNA, BEN, CLARA))
    with store.transaction() as session:
        assert count_comments_about(session, anna) == len(get_texts(sheets[sheets.Teacher == ANNA]))
        erase_comments_about(session, anna)
        reassign_comments(session, clara, ben)
    assert list_texts(client) == get_texts(sheets[sheets.Code != "PSY-1"])
    assert list_texts(client, person_id=ben) == get_texts(sheets[sheets.Code == "PSY-2"])
    assert list_texts(client, person_id=anna) == list_texts(client, person_id=clara) == []


def test_pages_show_a_comment_as_text(client):
    sheets = simulate_sheets()
    sheets.loc[1, REMARKS] = "<b>Loud</b> {{ 7 * 7 }}\nsecond line"
    import_sheets(client, sheets)
    for path in ("/comments", f"/offerings/{samples.find_offering_id(client, 'PSY-1', ANNA)}"):
        html = client.get(path, params={"search": "loud", "term_id": ""}).raise_for_status().text
        assert "&lt;b&gt;Loud&lt;/b&gt; {{ 7 * 7 }}\nsecond line" in html
        assert "What else?" in html
        assert "Remark 1-003" not in html


@pytest.mark.parametrize(("role", "links"), [("teacher", {"target": ANNA}), ("dean", {"units": ["Psychology"]})])
def test_only_the_office_reads_comments_and_results(client, create_client_with_role, role, links):
    import_sheets(client, simulate_sheets())
    term, offering = samples.find_term_id(client), samples.find_offering_id(client, "PSY-2", BEN)
    reader = create_client_with_role(role, **links)
    for path in ("/comments", f"/terms/{term}/results", f"/offerings/{offering}/results"):
        get_error(reader.get(API + path), 403)
        assert reader.get(path.removesuffix("/results")).status_code == 403


def test_unknown_id_matches_nothing_and_malformed_id_is_refused(client):
    import_sheets(client, simulate_sheets())
    assert get_json(client.get(f"{API}/comments", params={"offering_id": "0" * 16}))["total"] == 0
    get_error(client.get(f"{API}/comments", params={"offering_id": "a b"}), 422)
