"""The contents of a term's first release, against computations with pandas."""

import json
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from raterlens.batches import load_records
from raterlens.data import Mapping, read_ratings
from raterlens.errors import InputError
from raterlens.evaluation import EvaluationData
from raterlens.publication import (
    Bounds,
    FollowUpRule,
    ReleaseFile,
    TermReleaseFile,
    Withheld,
    build_dossier,
    find_revealing_groups,
    open_release,
    parse_disclosure,
    redact_release_file,
    remove_comparisons,
    remove_summaries,
)
from tests.batches.test_faculty import import_with_suggestions
from tests.publication.term_releases import build_stub_evaluation
from tests.publication.terms.small_faculty import AUTUMN, ITEMS, SPRING, build_colleagues, build_sheets, evaluate_sheets

FEW_RATERS = Withheld(withheld="few_raters")


def count_values(values):
    return [int((values == number).sum()) for number in range(1, 6)]


@pytest.mark.parametrize("low_is_best", [False, True])
def test_distributions_and_means_are_in_the_questionnaires_numbers(release, low_is_best):
    sheets = build_sheets("A", "T", 30, hours=np.arange(30) / 2, pace=np.arange(30) % 4 + 1, room=["a", "b", "b"] * 10)
    questions = {
        "hours": {"kind": "number"},
        "pace": {"kind": "bipolar", "scale_range": (1, 5)},
        "room": {"kind": "choice"},
    }
    released = release(evaluate_sheets(sheets, questions=questions, reverse=["kind"], low_is_best=low_is_best))
    report, about = released.reports["T", "A"], released.file.about
    for name in [*ITEMS, "pace"]:
        assert report.questions[name].counts == count_values(sheets[name])
        assert report.questions[name].mean == pytest.approx(sheets[name].mean(), abs=0.0051)
    assert dict(zip(about.questions_by_name["room"].labels, report.questions["room"].counts, strict=True)) == {
        "a": 10,
        "b": 20,
    }
    assert report.questions["hours"].quartiles == pytest.approx(
        sheets["hours"].quantile([0.25, 0.5, 0.75]).tolist(), abs=0.0051
    )
    result = report.scales["teaching"]
    assert result.raw_mean == pytest.approx((sheets["clear"].mean() + 6 - sheets["kind"].mean()) / 2, abs=0.0051)
    steps = result.circumstances + result.which_questions + result.other_evidence
    assert result.raw_mean + steps == pytest.approx(result.adjusted.value)
    assert about.scales_by_name["teaching"].best == (1 if low_is_best else 5)
    assert (about.questions_by_name["kind"].best == "lowest") != low_is_best
    assert (report.responses, report.response_rate) == (30, 0.6)


def test_small_offering_is_listed_and_hides_nothing_else(release):
    sheets = build_sheets("A", "T", 5), build_sheets("B", "T", 96)
    released, reference = (
        release(evaluate_sheets(*sheets, build_sheets("C", "T", 4))),
        release(evaluate_sheets(*sheets)),
    )
    reports = released.reports
    small = reports.pop(("T", "C"))
    assert (small.withheld, small.responses, small.response_rate, small.scales, small.questions) == (
        "few_raters",
        None,
        None,
        {},
        {},
    )
    assert reports == reference.reports
    preview = released.gate.build_preview()
    assert (preview.shown, preview.too_few_answers, [each.course for each in preview.withheld]) == (2, 1, ["C"])


def test_question_with_few_answers_is_withheld_and_left_out_of_its_scale(release):
    sheets = build_sheets("A", "T", 20, kind=[5] * 4 + [None] * 16)
    report = release(evaluate_sheets(sheets, build_colleagues())).reports["T", "A"]
    assert report.questions["kind"] == FEW_RATERS
    assert report.scales["teaching"].raw_mean == pytest.approx(sheets["clear"].mean(), abs=0.0051)


def test_team_shares_the_course_questions_but_not_the_blocks(release):
    sheets = build_sheets("A", "TU", 12)
    reports = release(evaluate_sheets(sheets, build_colleagues())).reports
    for teacher, rows in sheets.groupby("teacher"):
        report = reports[teacher, "A"]
        assert [report.questions[name].counts for name in ITEMS] == [count_values(rows[name]) for name in ITEMS]
        assert (report.responses, report.team_size) == (12, 2)
        assert [result.is_team_result for result in report.scales.values()] == [False, True]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([10, 8, 6], [10, 8, 6]), ([10, 3, 3], [10, None, None]), ([10, 8, 1], [10, None, None]), ([19, 1, 0], None)],
)
def test_rare_background_category_is_pooled(release, counts, expected):
    sheets = build_sheets("A", "T", sum(counts), origin=np.repeat(["a", "b", "c"], counts))
    result = (
        release(evaluate_sheets(sheets, questions={"origin": {"kind": "background"}}))
        .reports["T", "A"]
        .questions["origin"]
    )
    assert (result == FEW_RATERS) if expected is None else (result.counts == expected)


def test_category_that_only_a_withheld_offering_has_is_not_named(release):
    sheets = build_sheets("A", "T", 10, origin="Germany"), build_sheets("B", "T", 2, origin="Iceland")
    about = release(evaluate_sheets(*sheets, questions={"origin": {"kind": "background"}})).file.about
    assert about.questions_by_name["origin"].labels == ["Germany"]


@pytest.mark.parametrize("low_is_best", [False, True])
def test_raw_figures_do_not_depend_on_the_answers_of_an_unfavourable_group(release, low_is_best):
    figures = []
    for answers in ([1, 1, 1, 1, 1, 1], [2, 2, 1, 2, 2, 5]):
        sheets = pd.concat([build_sheets("A", "T", 6, clear=answers), build_colleagues()])
        sheets[ITEMS] = 6 - sheets[ITEMS] if low_is_best else sheets[ITEMS]
        released = release(evaluate_sheets(sheets, low_is_best=low_is_best))
        report = released.reports["T", "A"]
        result, summary = report.scales["teaching"], released.file.summaries[0].scales["teaching"]
        assert (result.circumstances, result.other_evidence, result.circumstance_parts) == (None, None, {})
        assert (
            result.raw_mean.lower
            <= sheets[sheets["teacher"] == "T"][ITEMS[:2]].mean(axis=None)
            <= result.raw_mean.upper
        )
        assert isinstance(summary.raw_mean, Bounds)
        figures.append((report.questions, result.raw_mean, summary.raw_mean))
    assert figures[0] == figures[1]


def test_named_raters_have_no_minimum_and_no_mask(release):
    evaluation = evaluate_sheets(build_sheets("A", "T", 1, clear=1), options={"named_raters": True})
    assert release(evaluation).reports["T", "A"].questions["clear"].counts == [1, 0, 0, 0, 0]


def test_comparison_is_the_mean_of_the_colleagues_shown_scores(release):
    reports = release(evaluate_sheets(build_sheets("A", "T", 9), build_sheets("B", "T", 9), build_colleagues())).reports
    result = reports["T", "A"].scales["teaching"]
    expected = np.mean([each.scales["teaching"].adjusted.value for each in reports.values() if each.target != "T"])
    assert (result.similar.level, result.similar.teachers, result.similar.is_widened) == (
        "type_and_department",
        5,
        False,
    )
    assert result.similar.mean == pytest.approx(expected, abs=0.0051)
    assert result.similar.difference.value == pytest.approx(result.adjusted.value - result.similar.mean)


def test_comparison_is_widened_or_withheld_without_three_other_teachers(release):
    seminars = build_colleagues("TUS", type="Seminar")
    similar = release(evaluate_sheets(seminars, build_colleagues())).reports["T", "T-course"].scales["teaching"].similar
    assert (similar.level, similar.teachers, similar.is_widened) == ("department", 7, True)
    alone = release(evaluate_sheets(seminars)).reports["T", "T-course"]
    assert alone.scales["teaching"].similar == Withheld(withheld="few_targets")


def test_summary_is_withheld_if_its_difference_from_another_has_two_teachers(release):
    summaries = release(evaluate_sheets(build_colleagues(), build_colleagues("TU", type="Seminar"))).file.summaries
    reasons = {each.name: getattr(each.scales["teaching"], "withheld", None) for each in summaries}
    assert reasons == {"": None, "Lecture": "subtraction", "Seminar": "few_targets", "BSc": None}
    assert [each.response_rate for each in summaries] == [0.24, None, None, 0.24]


@pytest.mark.parametrize(("others", "is_hidden"), [("TU", True), ("STU", False)])
def test_dean_gets_no_mean_that_leaves_two_other_teachers(release, others, is_hidden):
    sheets = build_colleagues("VWX"), build_colleagues(others, department="E")
    released = release(evaluate_sheets(*sheets))
    hidden = find_revealing_groups(released.file, frozenset("VWX"))
    similar = remove_comparisons(released.teachers["V"], hidden).offerings[0].scales["teaching"].similar
    assert isinstance(similar, Withheld) == is_hidden
    for summary in remove_summaries(released.file.summaries, hidden):
        assert (isinstance(summary.scales["content"], Withheld), summary.response_rate is None) == (
            is_hidden,
            is_hidden,
        )


def test_last_run_of_a_colleague_has_no_figure(release):
    earlier = build_sheets("A", "T", 9), build_sheets("B", "U", 9)
    reports = release(
        evaluate_sheets(*earlier, build_sheets("A", "T", 9, AUTUMN), build_sheets("B", "T", 9, AUTUMN))
    ).reports
    assert reports["T", "A"].scales["teaching"].last_run.term == SPRING
    assert reports["T", "B"].scales["teaching"].last_run == "colleague"


def test_follow_up_rule_sets_the_list(release):
    evaluation = evaluate_sheets(
        build_sheets("A", "T", 30, clear=2, kind=[2, 3] * 15), build_sheets("B", "U", 12, clear=5)
    )
    reasons = {key[1]: each.follow_up for key, each in release(evaluation).reports.items()}
    assert reasons == {"A": ["low_score"], "B": ["low_response_rate"]}
    lenient = release(evaluation, follow_up=FollowUpRule(level=2, min_response_rate=0.2))
    assert not any(each.follow_up for each in lenient.reports.values())
    assert release(evaluation, lead_scale="content").reports["T", "A"].follow_up == []
    with pytest.raises(InputError, match="between 1 and 5"):
        release(evaluation, follow_up=FollowUpRule(level=6))


def test_dossier_quotes_the_latest_release_of_each_term(release):
    spring, autumn = build_sheets("A", "T", 9), build_sheets("A", "T", 9, AUTUMN)
    late = build_sheets("A", "T", 6, first_sheet=9)
    releases = [release(evaluate_sheets(*sheets)) for sheets in ([spring], [spring, autumn], [spring, late])]
    dossier = build_dossier((each.file.about, each.teachers["T"]) for each in releases)
    assert [(each.about.term, each.report.offerings[0].responses) for each in dossier.terms] == [
        (SPRING, 15),
        (AUTUMN, 9),
    ]
    assert [point.term for point in dossier.trend_source.report.scales["teaching"].trend] == [SPRING, AUTUMN]


def test_redaction_removes_or_renames_a_teacher_everywhere(release, tmp_path):
    sheets = pd.concat([build_sheets("A", "TU", 12), build_colleagues()]).replace({"T": "Tanaka", "U": "Ulrich"})
    released, path = release(evaluate_sheets(sheets)), tmp_path / "redacted.zip"
    source = tmp_path / f"{released.key}.zip"
    path.write_bytes(redact_release_file(source, {"Tanaka": None, "Ulrich": "x1"}, [], []))
    with ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert (b"Tanaka" in content, b"Ulrich" in content) == (False, False)
    redacted, expected = open_release(path), released.teachers
    del expected["Tanaka"]
    expected["Ulrich"].rename("x1")
    disclosures = redacted.read_disclosures(redacted.target_departments)
    assert [parse_disclosure(each.model_dump_json()).report for each in disclosures] == list(expected.values())
    assert redacted.summaries == released.file.summaries
    path.write_bytes(redact_release_file(source, {"Tanaka": None}, ["Tanaka"], []))
    assert TermReleaseFile(path).summaries[0].scales["teaching"] == Withheld(withheld="later_release")


def test_readers_reject_another_format(release, tmp_path):
    source, path = tmp_path / f"{release(evaluate_sheets(build_colleagues())).key}.zip", tmp_path / "newer.zip"
    with pytest.raises(InputError, match="holds no release"):
        ReleaseFile(source)
    with ZipFile(path, "w") as archive:
        archive.writestr("about.json", '{"format_version": 4}')
        archive.writestr("homes.json", "{}")
    with pytest.raises(InputError, match="format 4"):
        open_release(path)


def release_all_terms(release, data):
    """Release the terms of `data` in order, and return the (term, course, target) with a result on some scale."""
    releases = []
    for term in data.ratings.terms_in_time_order:
        releases.append(release(build_stub_evaluation(data, term=term), *releases))
        assert {each.reason for each in releases[-1].gate.build_preview().withheld} <= {"few_raters"}
    return [
        (each.file.about.term, report.course, report.target)
        for each in releases
        for report in each.reports.values()
        if not report.withheld
    ]


@pytest.mark.slow
def test_every_offering_of_the_faculty_case_with_five_sheets_has_a_report(release, shared, tmp_path):
    directory = shared / "cases/faculty"
    import_with_suggestions(sorted(directory.iterdir()), tmp_path / "records")
    shown = release_all_terms(release, EvaluationData.from_records(load_records(tmp_path / "records")))
    sheets = pd.concat(pd.read_csv(path, sep=";", encoding="cp1252") for path in directory.glob("term*"))
    offerings = sheets.groupby(["Periode", "Kennung"])["Sekundärdozenten"].agg(["size", "count"]).query("size >= 5")
    expected = [key for key, count in offerings["count"].items() for _ in range(2 if count else 1)]
    assert sorted(each[:2] for each in shown) == expected


@pytest.mark.slow
def test_every_simulated_offering_with_five_sheets_has_a_report(release, shared, tmp_path):
    path = tmp_path / "faculty.csv"
    subprocess.run([sys.executable, shared / "simulate_faculty.py", path, "--teachers", "60"], check=True)
    mapping = Mapping.parse(json.loads(path.with_suffix(".mapping.json").read_text()))
    shown = release_all_terms(release, EvaluationData.from_import(read_ratings(path, mapping), mapping))
    sizes = pd.read_csv(path).groupby(["term", "course", "teacher"]).size()
    assert sorted(shown) == sizes[sizes >= 5].index.tolist()
