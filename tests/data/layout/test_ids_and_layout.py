"""Tests of id columns, row exclusion and the long format."""

import pandas as pd
import pytest

from raterlens.data import Mapping, ratings_from_frame
from tests.data.samples import (
    CLEAN_CSV,
    LINKED_FIELDS,
    LONG_FIELDS,
    get_excluded_rows,
    get_import_problems,
    has_warning,
    import_content,
    import_with_choice,
    to_plain_dict,
)


def test_ids_are_compared_as_text_and_similar_ids_cause_warning(tmp_path):
    imported = import_content(tmp_path, "teacher,q1,q2\n007,1,2\n7,3,4\n 7 ,3,4\nab,1,1\nAB,2,2\nNA,1,1\n")
    assert imported.ratings.target.labels == ("007", "7", "AB", "NA", "ab")
    assert has_warning(imported, "'007', '7' differ only")
    assert has_warning(imported, "2 such groups")
    assert has_warning(imported, "'NA' was read as the id")


@pytest.mark.parametrize("similar_id", ["t1", "T1.", "\uff341"])
def test_near_duplicate_ids_remain_distinct_with_warning(tmp_path, similar_id):
    imported = import_content(tmp_path, f"teacher,q1,q2\nT1,1,2\n{similar_id},3,4\n")
    assert (imported.report.targets, has_warning(imported, "differ only")) == (2, True)


def test_composite_ids_do_not_collide(tmp_path):
    content = "first,last,q1,q2\nA,B C,1,2\nA B,C,3,4\nA,D,5,5\n,E,1,1\nA,D,2,2\n"
    ratings = import_content(tmp_path, content, target=["first", "last"]).ratings
    assert to_plain_dict(ratings)["target"] == ["A | B C", "A B | C", "A D", "E", "A D"]


def test_identical_rows_and_repeated_pairs_are_kept(tmp_path):
    content = "teacher,student,q1,q2\n" + "T1,S1,1,2\n" * 3
    assert (
        import_content(tmp_path, content).ratings.size
        == import_content(tmp_path, content, LINKED_FIELDS).ratings.size
        == 3
    )


def test_course_accepts_shared_and_blank_labels(tmp_path):
    imported = import_content(
        tmp_path, "teacher,course,q1,q2\nT1,Algebra,1,2\nT2,Algebra,3,4\nT2,,3,4\n", course="course"
    )
    assert to_plain_dict(imported.ratings)["course"] == ["Algebra", "Algebra", "(not given)"]
    assert has_warning(imported, "course is blank in 1 ratings")


def test_labels_of_excluded_rows_are_removed(tmp_path):
    assert import_content(tmp_path, "teacher,q1,q2\nT3,1,2\nT2,,\nT1,3,4\n").ratings.target.labels == ("T1", "T3")


def test_many_rows_without_target_raise_question(tmp_path):
    content = "teacher,q1,q2\nT1,1,2\n,3,4\n,3,4\nT2,5,5\n,1,1\n"
    [problem] = get_import_problems(tmp_path, content)
    assert (problem.row, problem.column, problem.count) == (3, "teacher", 3)
    assert get_excluded_rows(import_with_choice(tmp_path, content, 0))["'teacher' is blank"] == [3, 4, 6]


def test_ratings_without_rater_ids_can_be_imported_anonymously(tmp_path):
    report = import_with_choice(tmp_path, CLEAN_CSV.replace("S1", ""), 1, LINKED_FIELDS).report
    assert (report.ratings, report.raters) == (4, None)


def test_rows_are_excluded_by_value(tmp_path):
    imported = import_content(tmp_path, CLEAN_CSV, exclude={"student": ["s1"]})
    assert (imported.ratings.size, get_excluded_rows(imported)["'student' is 's1'"]) == (2, [2, 3])


@pytest.mark.parametrize("excluded", ["7", "007", "7.0", "ab", "AB", "8"])
def test_excluding_id_keeps_similar_ids(tmp_path, excluded):
    ids = {"7", "007", "7.0", "ab", "AB", "08"}
    content = "teacher,q1,q2\n" + "".join(f"{target_id},1,2\n" for target_id in sorted(ids))
    imported = import_content(tmp_path, content, exclude={"teacher": [excluded]})
    assert set(imported.ratings.target.labels) == ids - {excluded}
    assert has_warning(imported, "Check their spelling") == (excluded not in ids)


def test_exclusion_in_non_id_column_compares_numerically(tmp_path):
    imported = import_content(tmp_path, "teacher,status,q1,q2\nA,1.0,1,2\nB,0,3,4\n", exclude={"status": ["1", "2"]})
    assert imported.ratings.target.labels == ("B",)
    assert not has_warning(imported, "Check their spelling")


def test_long_format_rows_are_joined_by_ids_in_any_order(tmp_path):
    content = "teacher,student,item,score\nT1,S1,q1,1\nT2,S1,Q2,4\nT1,S1,q2,2\nT2,S1,q1,3\nT1,S2,q1,5\n"
    assert import_content(tmp_path, content, LONG_FIELDS, rater="student").ratings.answers.tolist() == [
        [0, 1],
        [2, 3],
        [4, -1],
    ]


def test_long_format_items_can_be_selected(tmp_path):
    imported = import_content(
        tmp_path, "teacher,item,score\nT1,a,1\nT1,note,hello\nT1,b,2\n", LONG_FIELDS, items=["B", "a"]
    )
    assert list(imported.report.item_means.items()) == [("B", 2), ("a", 1)]
    assert get_excluded_rows(imported)["an item that was not chosen"] == [3]


def test_anonymous_long_format_rows_are_joined_in_order_with_warning(tmp_path):
    imported = import_content(tmp_path, "teacher,item,score\nT1,a,1\nT1,a,3\nT1,b,2\nT1,b,4\n", LONG_FIELDS)
    assert imported.ratings.answers.tolist() == [[0, 1], [2, 3]]
    assert has_warning(imported, "in the order of the file")


def test_ambiguous_long_format_rows_require_response_id(tmp_path):
    content = "teacher,sheet,item,score\nT1,1,a,1\nT1,2,a,3\nT1,2,b,4\n"
    [problem] = get_import_problems(tmp_path, content, LONG_FIELDS)
    assert (problem.row, problem.value) == (3, "a")
    assert import_content(tmp_path, content, LONG_FIELDS, response_id="sheet").ratings.answers.tolist() == [
        [0, -1],
        [2, 3],
    ]


def test_data_frame_import_equals_file_import(tmp_path):
    frame = pd.DataFrame(
        {
            "teacher": pd.Categorical(["T01", "Tü2", "T01", "Tü2"]),
            "student": ["S1", "S1", "S2", "S3"],
            "tags": [[], ["new"], [], []],
            "q1": [1.0, 3.0, 5.0, 4.0],
            "q2": pd.array([2, 4, None, 5], dtype="Int64"),
        }
    )
    imported = ratings_from_frame(frame, Mapping(**LINKED_FIELDS))
    assert to_plain_dict(imported.ratings) == to_plain_dict(import_content(tmp_path, CLEAN_CSV, LINKED_FIELDS).ratings)
