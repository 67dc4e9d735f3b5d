"""Tests that appending detects recurring offerings without false positives and never counts a sheet twice."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, append_ratings, ratings_from_frame
from raterlens.data.appending.recurrence import RecurringOfferingsError
from tests.surveys import simulate_sheets

ROLES = {"target": "teacher", "course": "course", "term": "term"}


def import_frame(frame, roles=ROLES):
    items = [name for name in frame if name.startswith("Q")]
    mapping = Mapping(**roles, items=items, scale_range=(1, 5))
    return ratings_from_frame(frame.astype(str), mapping).ratings


def count_sheets(ratings):
    labels = [np.array(facet.labels)[facet.codes] for facet in ratings.facets.values()]
    return Counter(zip(*labels, map(tuple, ratings.answers), strict=True))


def get_recurrence(earlier, added):
    try:
        append_ratings(earlier, added, "ask")
    except RecurringOfferingsError as error:
        return error.recurrence
    return None


def get_choice_changes(recurrence):
    return [choice.change for choice in recurrence.problem.question.choices]


def change_answer(frame, row=0):
    return frame.assign(Q1=frame["Q1"].where(frame.index != row, frame["Q1"] % 5 + 1))


def relabel_course(frame, column, label, course="C3"):
    return frame.assign(**{column: frame[column].where(frame["course"] != course, label)})


CORRECTIONS = {
    "unchanged": lambda frame: frame,
    "one answer": change_answer,
    "row order": lambda frame: change_answer(frame).sample(frac=1, random_state=1),
    "deleted sheet": lambda frame: frame.drop(5),
    "cumulative": lambda frame: pd.concat([frame, simulate_sheets(99).assign(student=lambda f: "late" + f["student"])]),
    "moved to a colleague": lambda frame: relabel_course(frame, "teacher", "T4"),
    "moved to a newcomer": lambda frame: relabel_course(change_answer(frame), "teacher", "New"),
    "renamed": lambda frame: relabel_course(frame, "course", "Other"),
    "moved and renamed": lambda frame: relabel_course(relabel_course(frame, "teacher", "T4"), "course", "Other"),
    "all courses renamed": lambda frame: change_answer(frame).assign(course="New " + frame["course"]),
    "all relabelled": lambda frame: frame.assign(course="New " + frame["course"], teacher="P" + frame["teacher"]),
    "new rater ids": lambda frame: change_answer(frame).assign(student="x" + frame["student"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("roles", [ROLES, {"target": "teacher"}, ROLES | {"rater": "student"}], ids=len)
@pytest.mark.parametrize("name", CORRECTIONS)
def test_reexport_raises_question_and_replaces_earlier_ratings(name, roles):
    frame = simulate_sheets(1)
    earlier, added = import_frame(frame, roles), import_frame(CORRECTIONS[name](frame), roles)
    assert get_choice_changes(get_recurrence(earlier, added)) == [{"recurring": "replace"}, {"allow_duplicate": True}]
    assert count_sheets(append_ratings(earlier, added, "replace").ratings) == count_sheets(added)


def test_duplicates_require_allow_duplicate():
    earlier, added = import_frame(simulate_sheets(1)), import_frame(change_answer(simulate_sheets(1)))
    with pytest.raises(RecurringOfferingsError):
        append_ratings(earlier, added, "add")
    assert append_ratings(earlier, added).ratings.size == added.size
    assert append_ratings(earlier, added, allow_duplicate=True).ratings.size == earlier.size + added.size


@pytest.mark.slow
@pytest.mark.parametrize("item_count", [1, 2, 12])
@pytest.mark.parametrize("name", ["one answer", "moved to a colleague", "renamed", "all relabelled"])
def test_corrections_are_detected_for_any_item_count(name, item_count):
    frame = simulate_sheets(2, item_count)
    earlier, added = import_frame(frame), import_frame(CORRECTIONS[name](frame))
    assert get_choice_changes(get_recurrence(earlier, added))[0] == {"recurring": "replace"}
    assert count_sheets(append_ratings(earlier, added, "replace").ratings) == count_sheets(added)


@pytest.mark.parametrize(("column", "label"), [("teacher", "T1"), ("teacher", "T4"), ("course", "Other")])
def test_single_course_file_replaces_only_that_course(column, label):
    frame = simulate_sheets(3, item_count=6)
    corrected = relabel_course(frame, column, label)
    earlier, added = import_frame(frame), import_frame(corrected[frame["course"] == "C3"])
    (offering,) = get_recurrence(earlier, added).offerings
    assert (offering.title, offering.ratings) == ("T1, C3, Spring 2026", added.size)
    assert count_sheets(append_ratings(earlier, added, "replace").ratings) == count_sheets(import_frame(corrected))


def test_relabelled_course_of_three_sheets_is_detected():
    frame = simulate_sheets(3)
    moved = frame[frame["course"] == "C0"].assign(teacher="T4")
    assert [offering.ratings for offering in get_recurrence(import_frame(frame), import_frame(moved)).offerings] == [3]


def test_identical_answers_in_another_term_are_added_with_warning():
    frame = simulate_sheets(3)
    appended = append_ratings(import_frame(frame), import_frame(frame.assign(term="Autumn 2026")), "ask")
    assert (appended.ratings.size, "same answers" in appended.warnings[0]) == (2 * len(frame), True)


def test_course_absent_from_reexport_is_kept():
    frame = simulate_sheets(4)
    appended = append_ratings(import_frame(frame), import_frame(frame[frame["course"] != "C3"]), "replace")
    assert count_sheets(appended.ratings) == count_sheets(import_frame(frame))


def test_added_paper_sheets_are_kept_when_online_sheets_are_replaced():
    online, paper = simulate_sheets(5), simulate_sheets(6)
    recurrence = get_recurrence(import_frame(online), import_frame(paper))
    assert get_choice_changes(recurrence) == [{"recurring": "add"}, {"recurring": "replace"}]
    both = append_ratings(import_frame(online), import_frame(paper), "add").ratings
    assert both.size == len(online) + len(paper)

    expected = import_frame(pd.concat([paper, change_answer(online)]))
    for added in (import_frame(change_answer(online)), expected):
        assert count_sheets(append_ratings(both, added, "replace").ratings) == count_sheets(expected)


def test_single_sheet_equal_to_earlier_sheet_can_be_added():
    frame = simulate_sheets(7)
    appended = append_ratings(import_frame(frame), import_frame(frame[:1]), "add")
    assert (appended.ratings.size, appended.repeated) == (len(frame) + 1, False)


def test_linked_supplement_replaces_only_its_raters_sheets():
    frame, roles = simulate_sheets(8), ROLES | {"rater": "student"}
    late = pd.concat([change_answer(frame)[:1], frame[1:2].assign(student="late")])
    appended = append_ratings(import_frame(frame, roles), import_frame(late, roles), "replace")
    assert count_sheets(appended.ratings) == count_sheets(import_frame(pd.concat([frame[1:], late]), roles))


@pytest.mark.slow
@pytest.mark.parametrize("item_count", [1, 4, 12])
@pytest.mark.parametrize(
    ("roles", "column"),
    [
        (ROLES, "term"),
        (ROLES, "course"),
        ({"target": "teacher"}, "teacher"),
        (ROLES | {"rater": "student"}, "student"),
        ({"target": "teacher", "rater": "student", "occasion": "term"}, "term"),
        ({"target": "teacher", "rater": "student"}, "term"),  # a repeated survey without a mapped term or occasion
    ],
)
def test_independent_ratings_raise_no_question(roles, column, item_count):
    other = {"term": "Autumn 2026"}
    for seed in range(3):
        first, second = simulate_sheets(seed, item_count), simulate_sheets(seed + 100, item_count)
        second[column] = other.get(column, "Other " + second[column].str[1:] + "x")
        assert get_recurrence(import_frame(first, roles), import_frame(second, roles)) is None


def test_invalid_recurring_argument_is_rejected():
    ratings = import_frame(simulate_sheets(1))
    with pytest.raises(ValueError, match="not 'yes'"):
        append_ratings(ratings, ratings, "yes")


@pytest.mark.parametrize("item_count", [1, 4, 12])
def test_extensive_correction_without_term_raises_question(item_count):
    roles = {"target": "teacher", "rater": "student"}
    sheets = simulate_sheets(1, item_count)
    answers = sheets.filter(like="Q").astype(int)
    corrected = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.4, (answers - 1).clip(1))
    first, second = import_frame(sheets, roles), import_frame(sheets.assign(**corrected), roles)
    assert get_choice_changes(get_recurrence(first, second)) == [{"recurring": "add"}, {"recurring": "replace"}]


def test_mirrored_answers_of_same_raters_count_as_correction():
    roles, sheets = {"target": "teacher", "rater": "student"}, simulate_sheets(1)
    mirrored = sheets.assign(**(6 - sheets.filter(like="Q").astype(int)))
    recurrence = get_recurrence(import_frame(mirrored, roles), import_frame(sheets, roles))
    assert get_choice_changes(recurrence)[0] == {"recurring": "replace"}


def test_team_offering_and_its_sheets_count_once():
    answers = np.random.default_rng(0).integers(1, 6, (40, 4))
    frame = pd.DataFrame(answers).add_prefix("Q").assign(teacher=["Ada", "Bo"] * 20, course="C1", term="2025")
    ratings = replace(import_frame(frame), sheet_numbers=np.repeat(np.arange(1, 21), 2))
    appended = append_ratings(ratings, ratings, "replace")
    recurrence = appended.recurrence
    assert [(offering.target, offering.ratings) for offering in recurrence.offerings] == [("Ada; Bo", 20)]
    assert "has 1 offering that" in recurrence.problem.message
    replacing, adding = (choice.label for choice in recurrence.problem.question.choices)
    assert replacing.endswith("(20), which makes 20 in all")
    assert adding.endswith("40 in all")
    assert "replaces 20 earlier sheets" in appended.warnings[-1]


@pytest.mark.parametrize("added_item", ["Q1", "Q2"])
def test_remedy_for_opposite_directions_covers_a_wrong_data_set(added_item):
    def import_item(name, low_is_best):
        frame = pd.DataFrame({"teacher": ["Ada", "Bo"] * 5, name: list("12345") * 2})
        return ratings_from_frame(frame, Mapping(target="teacher", items=[name], low_is_best=low_is_best)).ratings

    with pytest.raises(ImportFailed) as error:
        append_ratings(import_item("Q1", False), import_item(added_item, True))
    assert "If it is wrong, import all files into a new data set." in error.value.problems[0].remedy
