"""What readers get from a term's release after one of its teachers was erased, or two were merged."""

import pytest

from raterlens.presentation import build_dossier_document
from raterlens.publication import (
    TermReleaseFile,
    Withheld,
    build_dossier,
    find_revealing_groups,
    redact_release_file,
    remove_comparisons,
    remove_summaries,
)
from tests.presentation.sample_reports import get_page_text
from tests.publication.terms.small_faculty import build_colleagues, build_sheets, evaluate_sheets


def erase_teacher(released, label: str, directory) -> TermReleaseFile:
    path = directory / "redacted.zip"
    path.write_bytes(redact_release_file(directory / f"{released.key}.zip", {label: None}, (), []))
    return TermReleaseFile(path)


@pytest.mark.parametrize(("others", "is_term_hidden"), [("Y", True), ("YABC", False)])
def test_dean_cannot_subtract_the_results_of_an_erased_teacher(release, tmp_path, others, is_term_hidden):
    """Y is the only teacher of the programme "BSc" and of lectures whom the dean of V, W and X does not read."""
    seminars = [build_colleagues(name, department="E", type="Seminar", programme="MSc") for name in others[1:]]
    released = release(evaluate_sheets(build_colleagues("VWX"), build_colleagues("Y", department="E"), *seminars))
    redacted = erase_teacher(released, "Y", tmp_path)
    hidden = find_revealing_groups(redacted, frozenset("VWX"))
    summaries = {summary.name: summary for summary in remove_summaries(redacted.summaries, hidden)}
    for name, is_hidden in (("BSc", True), ("Lecture", True), ("", is_term_hidden)):
        assert isinstance(summaries[name].scales["teaching"], Withheld) == is_hidden
        assert (summaries[name].response_rate is None) == is_hidden
    if is_term_hidden:  # otherwise V is compared with the whole term
        report = remove_comparisons(released.teachers["V"], hidden).offerings[0]
        assert isinstance(report.scales["teaching"].similar, Withheld)


def test_dossier_of_merged_teachers_keeps_both_reports_on_one_course(release):
    sheets = build_sheets("A", "T", 9), build_sheets("A", "U", 8, first_sheet=20), build_sheets("B", "U", 7)
    released = release(evaluate_sheets(*sheets))
    dossier = build_dossier((released.file.about, teacher) for teacher in released.teachers.values())
    assert sorted(report.responses for term in dossier.terms for report in term.report.offerings) == [7, 8, 9]


@pytest.mark.parametrize("labels", ["TU", "U"])
def test_dossier_of_merged_teachers_states_whose_long_run_score_it_shows(release, labels):
    released = release(evaluate_sheets(build_colleagues("TU")))
    dossier = build_dossier((released.file.about, released.teachers[label]) for label in labels)
    assert ("cover only those of U" in get_page_text(build_dossier_document(dossier))) == (len(labels) > 1)
