"""Later releases after a term's release has been opened."""

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import evaluate
from raterlens.data import select_items
from raterlens.evaluation import EvaluationOptions
from raterlens.publication import Bounds, Withheld
from tests.evaluation.faculty import TERMS, read_sheets, simulate_faculty
from tests.publication.gating import SimulatedRelease
from tests.publication.terms.small_faculty import (
    AUTUMN,
    ITEMS,
    SPRING,
    TEACHER_ITEMS,
    build_colleagues,
    build_sheets,
    evaluate_sheets,
    read_data,
)

EARLIER_RELEASE = Withheld(withheld="earlier_release")
ORIGINAL = pd.concat([build_sheets("A", "T", 20), build_sheets("B", "T", 14), build_colleagues()], ignore_index=True)


def build_late_sheets(size, course="A", teachers="T", **columns):
    return build_sheets(course, teachers, size, first_sheet=100, **columns)


def dump_figures(report):
    """Return the fields of `report` without the notices about corrections."""

    def remove_notices(value):
        if isinstance(value, dict):
            return {key: remove_notices(each) for key, each in value.items() if key not in ("stands_since", "change")}
        return list(map(remove_notices, value)) if isinstance(value, list) else value

    return remove_notices(report.model_dump())


def count_shown_answers(report):
    return [getattr(result, "answers", None) for result in report.questions.values()]


def list_unopened(released, opened=""):
    return {(released.key, name) for name in released.teachers if name not in opened}


@pytest.fixture
def first(release):
    return release(evaluate_sheets(ORIGINAL))


@pytest.mark.parametrize(
    "corrected",
    [
        pd.concat([ORIGINAL, build_late_sheets(4, clear=1)]),
        ORIGINAL.iloc[1:],
        ORIGINAL.assign(clear=[1, *ORIGINAL["clear"][1:]]),
    ],
    ids=["late sheets", "a removed sheet", "an edited answer"],
)
def test_small_correction_changes_no_figure_of_anybody(release, first, corrected):
    second = release(evaluate_sheets(corrected), first)
    assert list(map(dump_figures, second.teachers.values())) == list(map(dump_figures, first.teachers.values()))
    assert second.file.summaries == first.file.summaries
    assert second.reports["T", "A"].stands_since == first.file.about.released_at
    preview = second.gate.build_preview()
    assert (preview.is_correction, preview.changed_targets) == (True, [])
    assert [(each.course, each.stands) for each in preview.withheld] == [("A", True)]


def test_small_corrections_add_up_to_new_figures(release, first):
    second = release(evaluate_sheets(ORIGINAL, build_late_sheets(3)), first)
    third = release(evaluate_sheets(ORIGINAL, build_late_sheets(5)), first, second)
    assert [count_shown_answers(each.reports["T", "A"]) for each in (second, third)] == [[20] * 4, [25] * 4]


def test_large_correction_changes_only_its_own_report(release, first):
    second = release(evaluate_sheets(ORIGINAL, build_late_sheets(6, clear=5, plan=[5, 5] + [None] * 4)), first)
    report = second.reports["T", "A"]
    assert (count_shown_answers(report), report.responses, report.stands_since) == ([26, 26, 20, 26], 26, None)
    assert [each.change for each in second.teachers["T"].offerings] == ["changed", "unchanged"]
    assert second.gate.build_preview().changed_targets == ["T"]
    # New group means would tell the colleagues how T's score has changed.
    assert dump_figures(second.teachers["V"]) == dump_figures(first.teachers["V"])
    assert dump_figures(second.file.summaries[0].scales["teaching"]) == dump_figures(
        first.file.summaries[0].scales["teaching"]
    )
    assert second.file.summaries[0].scales["teaching"].stands_since


@pytest.mark.parametrize(("added", "expected"), [("QR", (5, 6)), ("QRS", (8, 9))])
def test_group_means_are_new_once_three_teachers_have_joined(release, first, added, expected):
    second = release(evaluate_sheets(ORIGINAL, build_colleagues(added)), first)
    similar = second.reports["V", "V-course"].scales["teaching"].similar
    assert (similar.teachers, second.file.summaries[0].scales["teaching"].teachers) == expected


def test_unopened_reports_block_nothing_and_are_closed(release, first):
    corrected, unopened = evaluate_sheets(ORIGINAL, build_late_sheets(1)), list_unopened(first)
    second = release(corrected, first, unopened=unopened)
    assert list(map(dump_figures, second.teachers.values())) == list(
        map(dump_figures, release(corrected).teachers.values())
    )
    assert second.gate.find_superseded_reports() == unopened
    assert second.teachers["T"].change == "changed"


def test_releases_of_other_terms_and_faculties_are_not_closed(release, first):
    for sheets in (pd.concat([ORIGINAL, build_colleagues(term=AUTUMN)]), build_colleagues("ABC")):
        later = release(
            evaluate_sheets(sheets), first, is_same_dataset=len(sheets) > 100, unopened=list_unopened(first)
        )
        assert (later.gate.find_superseded_reports(), later.file.about.is_correction) == (set(), False)


def test_course_questions_stand_for_a_team_if_one_of_it_has_opened_them(release):
    team = build_sheets("A", "TU", 12)
    first = release(evaluate_sheets(team, build_colleagues()))
    corrected = evaluate_sheets(team, build_late_sheets(1, teachers="TU"), build_colleagues())
    reports = release(corrected, first, unopened=list_unopened(first, "T")).reports
    assert [count_shown_answers(reports[name, "A"]) for name in "TU"] == [[12, 12, 12, 12], [13, 13, 12, 12]]
    assert reports["U", "A"].scales["content"].adjusted == first.reports["T", "A"].scales["content"].adjusted


@pytest.mark.parametrize(
    ("replacements", "key"),
    [
        ({"course": {"A": "A1"}}, ("T", "A1")),
        ({"teacher": {"T": "Tanaka"}}, ("Tanaka", "A")),
        ({"teacher": {"T": "Tanaka"}, "course": {"A": "A1"}}, ("Tanaka", "A1")),
        ({"term": {SPRING: "Summer term 2025"}}, ("T", "A")),
        ({"term": {SPRING: AUTUMN}}, ("T", "A")),
    ],
    ids=["course", "teacher", "teacher and course", "spelling of the term", "term"],
)
@pytest.mark.parametrize("is_same_dataset", [True, False])
def test_other_labels_do_not_reveal_a_late_sheet(release, first, replacements, key, is_same_dataset):
    corrected = pd.concat([ORIGINAL, build_late_sheets(1)]).replace(replacements)
    reports = release(evaluate_sheets(corrected), first, is_same_dataset=is_same_dataset).reports
    assert 21 not in count_shown_answers(reports.pop(key))
    assert all(report.responses == count_shown_answers(report)[0] for report in reports.values())


def test_other_question_names_do_not_reveal_a_late_sheet(release, first):
    names = {name: name.upper() + "2" for name in ITEMS}
    corrected = pd.concat([ORIGINAL, build_late_sheets(1)]).rename(columns=names)
    report = release(evaluate_sheets(corrected, items=list(names.values())), first, is_same_dataset=False).reports[
        "T", "A"
    ]
    assert count_shown_answers(report) == [20] * 4


@pytest.mark.parametrize("late_count", [0, 1])
@pytest.mark.parametrize("change", ["merge", "split", "move"])
def test_regrouped_sheets_do_not_reveal_a_late_sheet(release, first, change, late_count):
    sheets = pd.concat([ORIGINAL, build_late_sheets(late_count)], ignore_index=True).assign(
        sheet=lambda rows: rows.index
    )
    is_moved = (sheets["course"] == "A") & (sheets["sheet"] >= (0 if change == "merge" else 8))
    sheets.loc[is_moved, ["course", "teacher"]] = {"merge": ["B", "T"], "split": ["C", "T"], "move": ["B", "T"]}[change]
    offerings = release(evaluate_sheets(sheets), first).teachers["T"].offerings
    assert {each.withheld for each in offerings if change != "split" or each.course != "B"} == {
        "earlier_release" if late_count else None
    }


def test_separate_survey_of_the_same_term_gets_its_own_figures(release, first):
    sheets = pd.concat(
        [build_sheets(*key, len(rows) + 1, first_sheet=7) for key, rows in ORIGINAL.groupby(["course", "teacher"])]
    )
    evaluation = evaluate_sheets(sheets)
    assert release(evaluation, first, is_same_dataset=False).reports == release(evaluation).reports


def test_unfavourable_added_sheets_are_masked_and_removed_ones_withheld(release, first):
    extended = evaluate_sheets(ORIGINAL, build_late_sheets(5, clear=1))
    result = release(extended, first).reports["T", "A"].questions["clear"]
    assert (result.counts, result.unfavourable) == (first.reports["T", "A"].questions["clear"].counts, 5)
    assert release(evaluate_sheets(ORIGINAL), release(extended)).reports["T", "A"].questions["clear"] == EARLIER_RELEASE


def test_new_settings_give_new_scores_except_after_a_small_correction(release, first):
    options = {"removed_circumstances": ("enrolment",)}
    reports = release(evaluate_sheets(ORIGINAL, build_late_sheets(1), options=options), first).reports
    result = reports["T", "A"].scales["teaching"]
    assert (result.adjusted, result.raw_mean) == (None, first.reports["T", "A"].scales["teaching"].raw_mean)
    assert reports["T", "B"].scales["teaching"].circumstance_parts.keys() == {"enrolment"}
    assert reports["T", "B"].scales["teaching"].similar.mean


def test_unscored_questions_stand_too(release):
    questions = {"hours": {"kind": "number"}, "origin": {"kind": "background"}}
    sheets = build_sheets("A", "T", 20, hours=np.arange(20) / 2, origin=["a", "b"] * 10)
    first = release(evaluate_sheets(sheets, questions=questions))
    for size, expected in ((1, [20, 20]), (6, [26, 20])):  # one of the six is the only "b"
        late = build_late_sheets(size, hours=40, origin=["b"] + ["a"] * (size - 1))
        assert (
            count_shown_answers(release(evaluate_sheets(sheets, late, questions=questions), first).reports["T", "A"])[
                4:
            ]
            == expected
        )


@pytest.mark.parametrize(
    "corrected",
    [pd.concat([ORIGINAL, build_late_sheets(1)]), ORIGINAL.assign(clear=[1, *ORIGINAL["clear"][1:]])],
    ids=["late", "edited"],
)
def test_later_term_is_not_blocked_and_does_not_reveal_a_small_correction(release, first, corrected):
    evaluation = evaluate_sheets(corrected, build_sheets("A", "T", 20, AUTUMN), build_colleagues(term=AUTUMN))
    later, reference = release(evaluation, first), release(evaluation)
    report, expected = later.reports["T", "A"], reference.reports["T", "A"]
    assert report.questions == expected.questions
    assert report.scales["teaching"] == expected.scales["teaching"].model_copy(update={"last_run": EARLIER_RELEASE})
    quoted, new = later.teachers["T"].scales["teaching"].trend
    assert quoted.adjusted == first.teachers["T"].scales["teaching"].trend[0].adjusted
    assert (quoted.stands_since, new.stands_since) == (first.file.about.released_at, None)
    assert later.teachers["V"] == reference.teachers["V"]


def test_later_term_without_enough_answers_quotes_the_teachers_earlier_scores(release, first):
    autumn = build_sheets("A", "T", 3, AUTUMN), build_colleagues(term=AUTUMN)
    later = release(evaluate_sheets(ORIGINAL, build_late_sheets(1, clear=1), *autumn), first)
    assert dump_figures(later.teachers["T"].scales["teaching"]) == dump_figures(first.teachers["T"].scales["teaching"])


def test_repeated_release_does_not_reveal_a_small_correction_of_its_history(release):
    history, autumn = build_sheets("A", "T", 5), build_colleagues("TVWX", term=AUTUMN).replace({"T-course": "A"})
    first = release(evaluate_sheets(history, autumn))
    second = release(evaluate_sheets(history, build_late_sheets(1, clear=1, kind=1), autumn), first)
    assert dump_figures(second.teachers["T"]) == dump_figures(first.teachers["T"])


def select_scale(*sheets):
    return select_items(read_data(*sheets).ratings, TEACHER_ITEMS)


def test_unchanged_sheets_can_be_released_as_a_term_and_as_an_analysis(release, first):
    assert SimulatedRelease(select_scale(ORIGINAL), first, is_same_dataset=True).get_outcomes() == {}
    assert release(evaluate_sheets(ORIGINAL), SimulatedRelease(select_scale(ORIGINAL))).reports == first.reports


def test_analysis_after_a_term_leaves_out_what_the_term_would_reveal(release, first):
    for added, expected in ((build_late_sheets(1), 14), (build_sheets("C", "T", 3), 34)):
        report = SimulatedRelease(select_scale(ORIGINAL, added), first, is_same_dataset=True).reports["T"]
        assert report.result.ratings == expected


def test_term_after_an_analysis_withholds_what_the_analysis_would_reveal(release):
    small = build_sheets("C", "T", 3)
    for released, current, expected in (
        ([ORIGINAL], [ORIGINAL, build_late_sheets(1)], {"A": [None, None, 21, 21], "B": [14] * 4}),
        ([ORIGINAL, small], [ORIGINAL, small], {"A": [20] * 4, "B": [None, None, 14, 14], "C": []}),
    ):
        analysis, evaluation = SimulatedRelease(select_scale(*released)), evaluate_sheets(*current)
        offerings = release(evaluation, analysis).teachers["T"].offerings
        assert {each.course: count_shown_answers(each) for each in offerings} == expected
        unread = release(evaluation, analysis, unopened={(analysis.key, name) for name in analysis.reports})
        assert unread.reports == release(evaluation).reports
        assert unread.gate.find_superseded_reports() == {(analysis.key, "T")}


@pytest.mark.slow
def test_late_sheet_changes_no_report_of_a_fitted_evaluation(release, tmp_path):
    sheets, options = (
        simulate_faculty().sheets,
        EvaluationOptions(engine="quadrature", removed_circumstances=("enrolment",)),
    )
    late = sheets[sheets["term"] == TERMS[2]].head(1).assign(sheet=999)
    first = release(evaluate(read_sheets(sheets), tmp_path / "first", options, cores=1))
    second = release(evaluate(read_sheets(pd.concat([sheets, late])), tmp_path / "second", options, cores=1), first)
    assert list(map(dump_figures, second.teachers.values())) == list(map(dump_figures, first.teachers.values()))
    assert second.gate.build_preview().changed_targets == []
    for row in first.gate.evaluation.offering_scores.dropna(subset="adjusted_mean").itertuples():
        result = first.reports[row.target, row.course].scales[row.scale]
        assert result.adjusted.value == round(row.adjusted_mean, 2)
        assert isinstance(result.raw_mean, Bounds) or result.raw_mean == pytest.approx(row.raw_mean, abs=0.0051)


@pytest.mark.parametrize("roles", [{"term": None}, {"course": None, "response_id": None}], ids=["term", "course"])
def test_ratings_without_terms_or_courses_are_released_and_corrected(release, roles):
    sheets = pd.concat([build_sheets("A", "T", 20), build_colleagues()])
    first = release(evaluate_sheets(sheets, **roles))
    second = release(evaluate_sheets(sheets, build_late_sheets(1), **roles), first)
    assert count_shown_answers(first.teachers["T"].offerings[0]) == [20] * 4
    assert list(map(dump_figures, second.teachers.values())) == list(map(dump_figures, first.teachers.values()))


def test_linked_rater_with_several_late_sheets_counts_once(release):
    sheets = build_sheets("A", "T", 20, student=[f"s{index}" for index in range(20)], lesson="L0")
    late = build_late_sheets(5, student="s99", lesson=[f"L{index}" for index in range(5)])
    roles = {"rater": "student", "occasion": "lesson"}
    second = release(evaluate_sheets(sheets, late, **roles), release(evaluate_sheets(sheets, **roles)))
    assert count_shown_answers(second.reports["T", "A"]) == [20] * 4


def test_term_without_any_shown_offering_can_be_released_and_corrected(release):
    first = release(evaluate_sheets(build_sheets("A", "T", 4)))
    assert (first.reports["T", "A"].withheld, first.disclosures) == ("few_raters", [])
    assert release(evaluate_sheets(build_sheets("A", "T", 5)), first).reports["T", "A"].responses == 5


def test_corrected_direction_gives_new_scale_means(release, first):
    report, earlier = (
        release(evaluate_sheets(ORIGINAL, reverse=["kind"]), first).reports["T", "A"],
        first.reports["T", "A"],
    )
    assert report.questions["kind"].counts == earlier.questions["kind"].counts
    assert report.scales["teaching"].raw_mean < earlier.scales["teaching"].raw_mean
    assert report.change == "changed"
