"""One review for all files of a batch: terms, the import's questions, recurring offerings and problems."""

import shutil
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from pydantic import ValidationError

from raterlens.batches import (
    BatchAnswers,
    BatchReview,
    FileAnswers,
    KnownRecords,
    appending,
    expand_files,
    exports,
    review_batch,
)
from raterlens.data import ALL_LANGUAGES_CONTEXT, attach_provenance, build_import_error, read_ratings, save_ratings
from raterlens.language import speaking
from tests.batches.samples import FIRST, ITEMS, SECOND, SHEET_COUNT, THIRD

ADA = ("Ada Quill", "Law", "L1")


def edit_export(path, edit):
    edit(pd.read_csv(path, dtype=str)).to_csv(path, index=False)
    return path


def test_terms_are_ordered_and_respelled_across_files_and_course_lists(office):
    paths = [office.write_export([(*ADA, term)]) for term in (THIRD, SECOND, FIRST)]
    paths.append(office.write_export([("Bo Ray", "Law", "L2", FIRST), ("Bo Ray", "Law", "L3", "WiSe 2024/25")]))
    paths.append(office.write_list([("L9", "Torts", "Wintersemester 2024/25")], "course code,title,term"))
    result = office.import_files(paths)
    assert [(term.name, term.offering_count) for term in result.review.terms] == [(FIRST, 4), (SECOND, 1), (THIRD, 1)]
    assert result.imported.courses[0].term == FIRST
    terms = {comment.term for export in result.imported.exports for comment in export.imported.comments}
    assert terms == {FIRST, SECOND, THIRD}


def test_open_order_of_terms_is_one_question_and_is_kept(office):
    paths = [office.write_export([(*ADA, term)]) for term in ("Red", "Green", "Blue")]
    office.import_files(paths, "Red → Green → Blue")
    office.import_files([office.write_export([("Bo Ray", "Law", "L2", "Green")])])
    assert office.records.ratings.terms_in_time_order == ["Red", "Green", "Blue"]


def test_the_directory_gives_the_spelling_of_a_term_but_raises_no_question(office):
    files = expand_files([office.write_export([(*ADA, "WiSe 2024/25")])], office.directory)
    known, answers = KnownRecords(terms=["Wave 1", FIRST, "Pilot"]), BatchAnswers(choices={"direction": "highest"})
    assert review_batch(files, known, answers).imported.ratings.term.labels == (FIRST,)


def test_export_without_a_term_column_needs_one_to_be_named(office):
    paths = [office.write_export([(*ADA, FIRST)]), office.write_export([ADA], "teacher,department,course")]
    undated = office.review_files(paths).review.files[1]
    assert (undated.needs_term, undated.problems[0].message) == (True, "The file has no term column")
    office.import_files(paths, files={undated.id: FileAnswers(term=SECOND)})
    assert office.records.ratings.terms_in_time_order == [FIRST, SECOND]


def test_missing_department_column_is_filled_from_the_staff_list(office):
    export = office.write_export([("Clara Meier", "A1", FIRST)], "teacher,course,term")
    office.import_files([office.write_list(), export])
    assert office.records.ratings.department.labels == ("Art",)


def test_an_import_question_of_several_files_is_asked_once(office):
    def add_typo(frame):
        frame.loc[3, ITEMS[0]] = "x"
        return frame

    paths = [edit_export(office.write_export([(*ADA, term)]), add_typo) for term in (FIRST, SECOND)]
    [question] = office.review_files(paths).review.open_questions
    assert (question.topic, len(question.file_ids), len(question.evidence)) == ("answers", 2, 2)
    result = office.review_files(paths, {question.id: question.choices[0].id})
    assert [problem.row for file in result.review.files for problem in file.asked_problems] == [5, 5]
    assert (result.imported.ratings.answers[:, 0] < 0).sum() == 2


def test_ids_do_not_depend_on_the_language_and_the_review_is_serialisable(office):
    paths = [
        office.write_list(),
        office.write_export([("Kim Lund", "Law", "L1", FIRST), ("Bo Ray", "Law", "L2", FIRST)]),
    ]
    english = office.review_files(paths).review
    with speaking("de"):
        german = office.review_files(paths).review
    [first], [second] = english.open_questions, german.open_questions
    assert first.text != second.text
    assert (first.id, [choice.id for choice in first.choices]) == (second.id, [choice.id for choice in second.choices])
    restored = BatchReview.model_validate_json(english.model_dump_json(context=ALL_LANGUAGES_CONTEXT))
    assert restored.model_dump() == english.model_dump()


def test_an_unknown_choice_leaves_the_question_open(office):
    paths = [office.write_list(), office.write_export([("Kim Lund", "Law", "L1", FIRST)])]
    [question] = office.review_files(paths).review.open_questions
    assert office.review_files(paths, {question.id: "other"}).imported is None


def test_copies_of_a_file_are_skipped(office):
    path = office.write_export([(*ADA, FIRST)], name="a.csv")
    review = office.import_files([shutil.copy(path, office.directory / "a (1).csv"), path]).review
    assert {file.name: file.skipped for file in review.files} == {"a.csv": None, "a (1).csv": "duplicate"}
    review = office.import_files([path, office.write_export([(*ADA, SECOND)], name="b.csv")]).review
    assert [file.skipped for file in review.files] == ["imported_before", None]
    assert office.records.ratings.size == 2 * SHEET_COUNT
    assert "nothing new" in office.review_files([path]).review.problems[0].message


@pytest.mark.parametrize(("answer", "expected_count"), [("Replace", 2), ("Add", 4)])
def test_recurring_offerings_of_several_files_are_one_question(office, answer, expected_count):
    office.import_files([office.write_export([(*ADA, term)]) for term in (FIRST, SECOND)])
    office.import_files([office.write_export([(*ADA, term)], seed=1) for term in (FIRST, SECOND)], answer)
    assert office.records.ratings.size == expected_count * SHEET_COUNT
    assert sum(map(len, office.records.comments.values())) == len(office.records.index.imports) == expected_count


def test_the_fuller_of_two_versions_replaces_the_other(office):
    full = office.write_export([(*ADA, FIRST), ("Bo Ray", "Law", "L2", FIRST)], name="a.csv")
    partial = edit_export(shutil.copy(full, office.directory / "b.csv"), lambda frame: frame[:-3])
    [question] = office.review_files([full, partial]).review.open_questions
    assert "also in 'b.csv'" in question.evidence[-1]
    result = office.import_files([full, partial], "Replace")
    assert [export.file.name for export in result.imported.exports] == ["a.csv"]
    assert office.records.ratings.size == 2 * SHEET_COUNT


@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02\xff" * 99, b"Dear colleagues,\nhere are the files.\n"])
def test_a_bad_file_blocks_the_batch_until_it_is_excluded(office, content):
    (bad := office.directory / "bad.csv").write_bytes(content)
    (report := office.directory / "report.pdf").write_bytes(b"%PDF-1.7")
    paths = [office.write_export([(*ADA, FIRST)], name="a.csv"), bad, report]
    result = office.review_files(paths)
    good_file, bad_file, report_file = result.review.files
    assert (result.imported, good_file.problems, report_file.skipped) == (None, [], "unsupported")
    assert bad_file.problems
    office.import_files(paths, excluded_files=[bad_file.id])


def test_each_export_is_read_and_prepared_once(office, monkeypatch):
    read_counts, prepared, fractions = Counter(), [], []
    read_ratings = exports.read_ratings

    def count_read(path, *arguments, **options):
        read_counts[path] += 1
        return read_ratings(path, *arguments, **options)

    def prepare(file, imported, mapping):
        prepared.append(imported.ratings.target.labels)
        return replace(imported, ratings=attach_provenance(imported.ratings, f"import-{len(prepared)}")), mapping

    monkeypatch.setattr(exports, "read_ratings", count_read)
    paths = [office.write_export([(*ADA, term)]) for term in (FIRST, SECOND)]
    files = expand_files([office.write_list(), *paths], office.directory)
    result = review_batch(
        files, None, BatchAnswers(choices={"direction": "highest"}), fractions.append, prepare=prepare
    )
    assert (read_counts, prepared) == (Counter(paths), [("S1",), ("S1",)])
    assert [origin.id for origin in result.imported.ratings.imports] == ["import-1", "import-2"]
    assert (fractions, fractions[-1]) == (sorted(fractions), 1)


def test_an_error_of_prepare_is_a_problem_of_its_file(office):
    def prepare(file, imported, mapping):
        raise build_import_error("Refused", "Correct it.")

    files = expand_files([office.write_export([(*ADA, FIRST)])], office.directory)
    result = review_batch(files, None, BatchAnswers(choices={"direction": "highest"}), prepare=prepare)
    assert (result.imported, result.review.files[0].problems[0].message) == (None, "Refused")


def test_a_complete_mapping_is_used_instead_of_recognition(office):
    mapping = {"target": "department", "items": ITEMS[:2], "low_is_best": True}
    ratings = office.import_files([office.write_export([(*ADA, FIRST)])], mapping=mapping).imported.ratings
    assert (ratings.target.labels, [item.direction for item in ratings.items]) == (("Law",), [-1, -1])


@pytest.mark.parametrize(("answer", "expected_labels"), [("Kim Lund (S4", ["S4"]), ("Leave this teacher out", [])])
def test_course_list_names_its_teachers_by_label(office, answer, expected_labels):
    rows = [("L1", FIRST, "Quill, Ada; S2; Kim Lund; Bo Ray")]
    result = office.import_files([office.write_list(), office.write_list(rows, "course code,term,teachers")], answer)
    assert result.imported.courses[0].teachers == ["S1", "S2", *expected_labels, "Bo Ray"]
    assert (result.imported.ratings, result.imported.exports) == (None, ())


def test_pairwise_merging_gives_the_ratings_and_questions_of_sequential_appending(office, monkeypatch):
    office.import_files([office.write_export([(*ADA, FIRST)])])
    paths = [office.write_export([("Bo Ray", "Art", f"A{index}", (SECOND, THIRD)[index % 2])]) for index in range(5)]
    recurring = office.write_export([(*ADA, FIRST)], seed=1)
    contents, question_ids = [], []
    for cost in (appending.MAX_SEQUENTIAL_COST, 0):
        monkeypatch.setattr(appending, "MAX_SEQUENTIAL_COST", cost)
        save_ratings(office.review_files(paths).imported.ratings, office.directory / "ratings.zip")
        contents.append((office.directory / "ratings.zip").read_bytes())
        [question] = office.review_files([*paths, recurring]).review.open_questions
        question_ids.append(question.id)
    assert (contents[0], question_ids[0]) == (contents[1], question_ids[1])


@pytest.mark.parametrize("fields", [{"colour": "red"}, {"course": ["a"]}, {"separator": "ab"}, {"encoding": "../x"}])
def test_invalid_mapping_fields_are_rejected(fields):
    with pytest.raises(ValidationError):
        BatchAnswers(mapping=fields)


@pytest.mark.parametrize("occasions", ["own", "shared"])
def test_raters_and_occasions_are_read_as_in_a_single_file(office, occasions):
    rows = [
        (name, lesson, f"R{index}")
        for name in ("Ada Quill", "Quill, Ada", "Bo Ray")
        for index, lesson in enumerate("ABC")
    ]
    path = office.write_export(rows, "teacher,lesson,observer")
    edit_export(path, lambda frame: frame.assign(observer=[f"R{index}" for index in range(len(frame))]))
    fields = {"target": "teacher", "rater": "observer", "occasion": "lesson", "items": ITEMS, "occasions": occasions}
    [export] = office.import_files([path], "One person", mapping=fields).imported.exports
    expected = read_ratings(path, export.mapping).ratings
    assert expected.occasion.size == (6 if occasions == "own" else 3)
    for role, facet in export.imported.ratings.facets.items():
        assert (facet.labels, facet.codes.tolist()) == (
            expected.facets[role].labels,
            expected.facets[role].codes.tolist(),
        )
