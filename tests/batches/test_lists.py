"""Staff lists and course lists, and how they are told from exports."""

import pandas as pd
import pytest

from raterlens.batches import CourseEntry, StaffEntry, read_course_list, read_staff_list
from raterlens.data import ImportFailed
from tests.batches.samples import write_rows

JOERG = StaffEntry(
    name="Jörg Müller", staff_id="007", email="jm@example.org", departments=["Recht"], faculties={"Recht": "Jura"}
)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Staff ID,First name,Last name,E-mail,Department,Faculty", ["Jörg", "Müller"]),
        ("Personalnr.,Vorname,Name,E-Mail-Adresse,Institut,Fakultät", ["Jörg", "Müller"]),
        ("employee_id,Title,Full name,Email,Unit,School", ["Dr.", "Jörg Müller"]),
    ],
)
def test_staff_list_in_english_or_german_as_csv_or_workbook(tmp_path, header, row):
    rows = [["007", *row, "Jörg <JM@example.org>", "Recht", "Jura"]]
    text_path = write_rows(tmp_path / "staff.csv", header, rows, "cp1252", delimiter=";")
    pd.DataFrame(rows, columns=header.split(",")).to_excel(tmp_path / "staff.xlsx", index=False, startrow=2)
    assert read_staff_list(text_path) == read_staff_list(tmp_path / "staff.xlsx") == [JOERG]


def test_rows_of_one_person_are_merged(office):
    path = office.write_list([("S1", "Ada Quill", "Law; Art"), ("S1", "Ada Quill", "Music")])
    assert read_staff_list(path) == [StaffEntry(name="Ada Quill", staff_id="S1", departments=["Law", "Art", "Music"])]


def test_every_bad_row_of_a_staff_list_is_reported(office):
    rows = [("S1", "Ada Quill", ""), ("S1", "Bo Ray", ""), ("S2", "", ""), ("S3", "Al B", "no"), ("S4", "x" * 201, "")]
    with pytest.raises(ImportFailed) as failure:
        read_staff_list(office.write_list(rows, "id,name,email"))
    assert [problem.row for problem in failure.value.problems] == [3, 4, 5, 6]


def test_two_lists_that_contradict_each_other_are_refused(office):
    paths = [office.write_list([("S1", name, "Law")]) for name in ("Ada Quill", "Bo Ray")]
    [problem] = (problem for file in office.review_files(paths).review.files for problem in file.problems)
    assert "'S1' is listed as" in problem.message


@pytest.mark.parametrize(
    "header",
    [
        "Course code,Title,Term,Type,Programmes,Department,Enrolment,Teachers,Compulsory,E-mail",
        "LV-Nr.,Titel,Semester,Art,Studiengänge,Fachbereich,Teilnehmerzahl,Lehrende,Compulsory,E-Mail",
    ],
)
def test_course_list_in_english_or_german(office, header):
    row = ["L1", "Torts", "WS 24/25", "Lecture", "LLB; LLM", "Law", "1.200"]
    rows = [[*row, "Quill, Ada", "yes", "a@example.org"], [*row, "S2, S3", "yes", ""]]
    assert read_course_list(office.write_list(rows, header)) == [
        CourseEntry(
            **{"code": "L1", "title": "Torts", "term": "WS 24/25", "course_type": "Lecture", "department": "Law"},
            programmes=["LLB", "LLM"],
            enrolment=1200,
            teachers=["Quill, Ada", "S2", "S3"],
            attributes={"Compulsory": "yes"},
        )
    ]


def test_different_enrolments_of_one_course_are_dropped(office):
    rows = [("L1", "20"), ("L1", "30"), ("L1", "30"), ("L2", "5")]
    assert [course.enrolment for course in read_course_list(office.write_list(rows, "code,enrolment"))] == [None, 5]


def test_bad_enrolment_is_reported(office):
    with pytest.raises(ImportFailed, match=r"'many' is not a number of students \(row 2\)"):
        read_course_list(office.write_list([("L1", "many")], "code,enrolment"))


@pytest.mark.parametrize(
    ("header", "row", "expected_kind"),
    [
        ("Kennung,Titel,Vorname,Nachname,Teilbereich", "k{n},Dr.,Ada,Quill{n},Law", "staff_list"),
        ("Name,Department,Grade", "Ada Quill{n},Law,{m}", "staff_list"),
        ("Name,E-mail", "Ada Quill{n},a{n}@example.org", "staff_list"),
        ("Code,Name,Term", "L{n},Torts {n},WS 24/25", "course_list"),
        ("Course,Teacher,Term,Enrolment,Credits", "L{n},Ada Quill,WS 24/25,2{n},{m}", "course_list"),
        ("Kennung,Lehrveranstaltung,Vorname,Nachname", "L{n},Torts {n},Ada,Quill", "course_list"),
        ("Teacher,Course,Term,Overall", "Ada Quill,L1,WS 24/25,{m}", "export"),
        ("Teacher,Overall", "Ada Quill{n},{m}", "export"),
        ("Teacher,Course,Q1,Q2,Q3", "Ada Quill{n},L{n},{m},{m},{m}", "export"),
        ("Teacher,Course,Clear,Fair", "Ada Quill,L1,meh{m},okay{m}", "export"),
    ],
)
def test_classification(office, header, row, expected_kind):
    rows = [row.format(n=index, m=index % 5 + 1).split(",") for index in range(20)]
    assert office.review_files([office.write_list(rows, header)]).review.files[0].kind == expected_kind
