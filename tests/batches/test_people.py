"""Matching the teachers of a batch to a staff list, to each other and to earlier ratings."""

import pytest

from raterlens.data import find_offerings, read_ratings
from tests.batches.samples import FIRST, SECOND, STAFF, THIRD

ID_COLUMNS = "teacher id,teacher name,department,course,term"
SAME, UNLISTED = "One person", "Somebody who is not"


@pytest.mark.parametrize("spelling", ["Jörg Müller", "Müller, Jörg", "Prof. Dr. JÖRG MÜLLER", "S2", "s2"])
def test_exact_name_or_id_links_without_a_question(office, spelling):
    office.import_files([office.write_list(), office.write_export([(spelling, "Law", "L1", FIRST)])])
    assert office.records.ratings.target.display_names == {"S2": "Jörg Müller"}


@pytest.mark.parametrize(
    ("spelling", "staff_id"),
    [
        *((name, "S2") for name in ("Joerg Mueller", "Jorg Muller", "J. Müller", "Müller Jörg", "Jörg Mülelr")),
        *((name, "S1") for name in ("Ada Quil", "Ada Quill-Stone", "Ada M. Quill", "Prof. Quill", "Frau Quill")),
        ("Clara Mayer", "S5"),
    ],
)
def test_similar_name_is_asked_about_and_remembered(office, spelling, staff_id):
    paths = [office.write_list(), office.write_export([(spelling, "Law", "L1", FIRST)])]
    result = office.review_files(paths)
    [question] = result.review.open_questions
    assert result.imported is None
    assert f"{spelling}: Law; L1; {FIRST}" in question.evidence
    office.import_files(paths, SAME)
    office.import_files([office.write_export([(spelling, "Law", "L1", SECOND)])])
    assert office.records.ratings.target.labels == (staff_id,)


def test_similar_name_of_another_person_stays_apart(office):
    export = office.write_export([("Ada Quil", "Law", "L1", FIRST), ("Ada Quill", "Law", "L2", FIRST)])
    office.import_files([office.write_list(), export], UNLISTED)
    office.import_files([office.write_export([("Ada Quil", "Law", "L2", SECOND)])])
    assert office.get_targets() == {("L1", FIRST): "Ada Quil", ("L2", FIRST): "S1", ("L2", SECOND): "Ada Quil"}


def test_unlisted_teacher_becomes_a_new_person_with_a_note(office):
    review = office.import_files([office.write_list(), office.write_export([("Bo Ray", "Law", "L1", FIRST)])]).review
    assert [person.name for person in review.people if person.status == "new"] == ["Bo Ray"]
    assert len(review.people) == len(STAFF) + 1
    assert review.notes == ["1 teacher is not in the staff list, and becomes a new person: 'Bo Ray'."]


def test_namesakes_are_asked_about_once_per_department(office):
    exports = [office.write_export([("Kim Lund", "Law", "L1", term)]) for term in (FIRST, SECOND)]
    office.import_files([office.write_list(), *exports], "Kim Lund (S3")
    third = office.write_export([("Kim Lund", "Law", "L1", THIRD), ("Kim Lund", "Art", "A1", THIRD)])
    [question] = office.review_files([third]).review.open_questions
    assert (question.text, question.choices[0].label) == ("Who is 'Kim Lund' in 'Art'?", "Kim Lund (S4, Art)")
    office.import_files([third], "Kim Lund (S4")
    assert list(office.get_targets().values()) == ["S3", "S3", "S3", "S4"]


def test_comments_follow_their_namesake_even_in_one_course(office):
    export = office.write_export([("Kim Lund", "Law", "X", FIRST), ("Kim Lund", "Art", "X", FIRST)])
    [export] = office.import_files([office.write_list(), export], "Different people").imported.exports
    assert {comment.text.split(" in ")[1]: comment.targets for comment in export.imported.comments} == {
        "Law": ("S3",),
        "Art": ("S4",),
    }


def test_namesakes_of_one_department_are_told_apart_by_course(office):
    staff = office.write_list([("S3", "Kim Lund", "Law"), ("S4", "Kim Lund", "Law")])
    export = office.write_export([("Kim Lund", "Law", "L1", FIRST), ("Kim Lund", "Law", "L2", FIRST)])
    office.import_files([staff, export], "Kim Lund (S4", "Kim Lund (S3")
    assert office.get_targets() == {("L1", FIRST): "S4", ("L2", FIRST): "S3"}


def test_a_new_namesake_reopens_a_name_that_was_unique(office):
    office.import_files([office.write_list(), office.write_export([("Ada Quill", "Law", "L1", FIRST)])])
    paths = [office.write_list([("S9", "Ada Quill", "Art")]), office.write_export([("Ada Quill", "Art", "A1", SECOND)])]
    office.import_files(paths, "Ada Quill (S9")
    assert office.get_targets() == {("L1", FIRST): "S1", ("A1", SECOND): "S9"}


@pytest.mark.parametrize(("answer", "expected"), [(SAME, "S1"), ("In 'Art', somebody", "Ada Quill (Art)")])
def test_listed_name_in_a_second_department_is_asked_about(office, answer, expected):
    def write_term(term):
        return office.write_export([("Ada Quill", "Law", "L1", term), ("Ada Quill", "Art", "A1", term)])

    office.import_files([office.write_list(), write_term(FIRST)], answer)
    office.import_files([write_term(SECOND)])
    assert list(office.get_targets().values()) == ["S1", expected] * 2


@pytest.mark.parametrize("listed_name", ["Ada Quill", "Ada Stone"])
@pytest.mark.parametrize("term_by_term", [False, True])
@pytest.mark.parametrize(("answer", "expected_count"), [(SAME, 1), ("Two people", 2)])
def test_changed_surname_is_asked_about_whichever_is_listed(office, listed_name, term_by_term, answer, expected_count):
    staff = office.write_list([("S1", listed_name, "Law")])
    first = office.write_export([("Ada Quill", "Law", "L1", FIRST)])
    second = office.write_export([("Ada Stone", "Law", "L1", SECOND)])
    if term_by_term:
        office.import_files([staff, first])
    office.import_files([second] if term_by_term else [staff, first, second], answer)
    office.import_files([office.write_export([("Ada Stone", "Law", "L1", THIRD)])])
    target = office.records.ratings.target
    assert target.size == expected_count
    assert target.display_names[office.records.index.staff[0].label] == listed_name


def test_changed_surname_in_other_courses_is_asked_about_but_not_suggested(office):
    export = office.write_export([("Ada Quill", "Law", "L1", FIRST), ("Ada Stone", "Law", "L2", SECOND)])
    [question] = office.review_files([office.write_list(), export]).review.open_questions
    assert question.choices[0].label == "Two people"


def test_colleagues_of_one_term_raise_no_question(office):
    export = office.write_export([("Ada Quill", "Law", "L1", FIRST), ("Ada Stone", "Law", "L1", FIRST)])
    office.import_files([office.write_list(), export, office.write_export([("Ada Stone", "Law", "L1", SECOND)])])
    assert office.records.ratings.target.labels == ("Ada Stone", "S1")


def test_updated_list_keeps_the_former_surname_as_a_spelling(office):
    office.import_files([office.write_list(), office.write_export([("Ada Quill", "Law", "L1", FIRST)])])
    export = office.write_export([("Ada Stone", "Law", "L1", SECOND), ("Quill, Ada", "Law", "L2", SECOND)])
    office.import_files([office.write_list([("S1", "Ada Stone", "Law")]), export])
    assert office.records.ratings.target.display_names == {"S1": "Ada Stone"}


def test_a_later_list_keeps_the_labels_of_earlier_ratings(office):
    def write_term(term):
        names = [("Ada Quill", "Law", "L1"), ("Kim Lund", "Law", "L2"), ("Kim Lund", "Art", "A1")]
        return office.write_export([(*row, term) for row in names])

    office.import_files([write_term(FIRST)], "Two people")
    labels = office.records.ratings.target.labels
    staff = office.import_files([office.write_list(), write_term(SECOND)]).imported.staff
    assert office.records.ratings.target.labels == labels
    assert [entry.label for entry in staff] == ["Ada Quill", "S2", "Kim Lund (Law)", "Kim Lund (Art)", "S5"]


def test_without_a_list_spellings_in_different_files_are_one_question(office):
    spellings = [("Jörg Müller", FIRST), ("Joerg Mueller", SECOND), ("Joerg Mueller", THIRD)]
    office.import_files([office.write_export([(name, "Law", "L1", term)]) for name, term in spellings], SAME)
    assert office.records.ratings.target.labels == ("Jörg Müller",)


def test_list_without_ids_labels_people_by_name(office):
    staff = office.write_list([row[1:] for row in STAFF], "name,department")
    export = office.write_export([("Quill, Ada", "Law", "L1", FIRST), ("Kim Lund", "Art", "A1", FIRST)])
    office.import_files([staff, export], "Kim Lund (Art")
    assert office.records.ratings.target.labels == ("Ada Quill", "Kim Lund (Art)")


def test_ids_tell_namesakes_apart_without_a_question(office):
    rows = [("S3", "Kim Lund", "Art", "A1", FIRST), ("S4", "Kim Lund", "Art", "A2", FIRST)]
    office.import_files([office.write_list(), office.write_export(rows, ID_COLUMNS)])
    assert list(office.get_targets().values()) == ["S3", "S4"]


@pytest.mark.parametrize(
    ("target_id", "name", "answer", "expected"),
    [
        ("S1", "Bo Ray", UNLISTED, "Bo Ray (S1)"),
        ("S1", "Bo Ray", SAME, "S1"),
        ("X7", "Ada Quill", SAME, "S1"),
        ("X7", "Ada Quill", UNLISTED, "X7"),
    ],
)
def test_conflict_between_id_and_name_is_asked_about(office, target_id, name, answer, expected):
    def write_term(term):
        return office.write_export([(target_id, name, "Law", "L1", term)], ID_COLUMNS)

    office.import_files([office.write_list(), write_term(FIRST)], answer)
    office.import_files([write_term(SECOND)])
    assert office.records.ratings.target.labels == (expected,)


def test_a_single_answer_takes_precedence_over_the_bulk_answer(office):
    rows = [("Ada Quil", "Law", "L1", FIRST), ("Joerg Mueller", "Law", "L2", FIRST)]
    paths = [office.write_list(), office.write_export(rows)]
    bulk, ada, _joerg = (entry for entry in office.review_files(paths).review.questions if entry.topic == "people")
    assert bulk.is_optional
    result = office.review_files(paths, {bulk.id: bulk.choices[0].id, ada.id: ada.choices[-1].id})
    assert result.imported.ratings.target.labels == ("Ada Quil", "S2")


@pytest.mark.slow
def test_names_beyond_the_listed_questions_are_never_merged_unasked(office):
    letters = "bcdfghklmnp"
    surnames = [f"Mü{first * 2}a{second * 2}" for first in letters for second in letters]
    staff = office.write_list([(f"S{index}", f"Kim {name}", "Law") for index, name in enumerate(surnames)])
    rows = [(f"Kim {name.replace('ü', 'ue')}", "Law", name, FIRST) for name in surnames]
    paths = [staff, office.write_export(rows)]
    bulk, *singles = office.review_files(paths).review.open_questions
    assert len(singles) < len(surnames)
    answered = office.review_files(paths, {question.id: question.choices[0].id for question in singles})
    assert [question.id for question in answered.review.open_questions] == [bulk.id]
    office.import_files(paths, "One person in each case")
    assert list(office.get_targets().values()) == [f"S{index}" for index in range(len(surnames))]


def test_the_returned_mapping_reads_the_file_alone_with_the_same_labels(office):
    rows = [("Ada Quil", "Law", "L1", FIRST), ("Kim Lund", "Law", "L2", FIRST), ("Kim Lund", "Art", "A1", FIRST)]
    path = office.write_export([*rows, ("Clara Meier", "Art", "A2", FIRST)])
    [export] = office.import_files([office.write_list(), path], SAME, "Different people").imported.exports
    assert read_ratings(path, export.mapping).ratings.target.labels == ("S1", "S3", "S4", "S5")


@pytest.mark.parametrize(
    ("is_listed", "answers", "expected"),
    [
        (True, ["Different people", "Kim Lund (S4"], ("S1", "S4")),
        (False, ["Two people", "Kim Lund (Art"], ("Ada Quill", "Kim Lund (Art)")),
    ],
)
def test_a_co_teacher_is_not_identified_by_the_department_of_the_course(office, is_listed, answers, expected):
    header = "Teilbereich,Vorname,Nachname,Kennung,Periode,Sekundärdozenten,Bogen"
    header += ",[Teacher 1] The teacher explains well.,[Teacher 2] The teacher explains well.,I learned a lot."
    offerings = [
        ("Law", "Kim", "Lund", "L1", ""),
        ("Art", "Kim", "Lund", "A1", ""),
        ("Law", "Ada", "Quill", "T", "Kim Lund"),
    ]
    rows = [
        [*offering, FIRST, second, index + 1, *[index % 5 + 1, (index % 5 + 1) if second else "", index % 5 + 1]]
        for *offering, second in offerings
        for index in range(10)
    ]
    office.import_files([office.write_list(rows, header), *[office.write_list()] * is_listed], *answers)
    teams = {offering.course: offering.targets for offering in find_offerings(office.records.ratings).offerings}
    assert teams["T"] == expected


def test_a_confirmed_spelling_of_one_namesake_does_not_follow_the_department(office):
    first = office.write_export([("Kim Lund", "Law", "L1", FIRST), ("Kim Lund", "Art", "A1", FIRST)])
    office.import_files([office.write_list(), first], "Different people")
    second = office.write_export([("Kim Lund-Ray", "Art", "A2", SECOND)])
    office.import_files([second], "One person: the same as 'Kim Lund (S3", "One person")
    assert office.get_targets()["A2", SECOND] == "S3"


@pytest.mark.parametrize("listed_name", ["Ada Quill", "Ada Stone"])
@pytest.mark.parametrize("has_ids", [False, True])
def test_later_staff_list_links_a_teacher_by_the_former_or_current_name(office, listed_name, has_ids):
    columns = ID_COLUMNS if has_ids else "teacher,department,course,term"
    for name, term in (("Ada Quill", FIRST), ("Ada Stone", SECOND)):
        paths = [office.write_export([(*["T1"] * has_ids, name, "Law", "L1", term)], columns)]
        office.import_files(paths, *[SAME] * len(office.review_files(paths).review.open_questions))
    (entry,) = office.import_files([office.write_list([("S1", listed_name, "Law")])]).imported.staff
    assert (entry.label,) == office.records.ratings.target.labels
