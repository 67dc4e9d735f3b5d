"""Tests of the CSV and TSV reader."""

import pytest

from raterlens.data.readers import delimited
from raterlens.data.readers.delimited import DelimitedFile
from tests.data.samples import (
    CLEAN_CSV,
    LINKED_FIELDS,
    get_excluded_rows,
    get_import_problems,
    has_warning,
    import_content,
    to_plain_dict,
)

EQUIVALENT_FILES = {
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(";4", ";4,0").replace(";5", ";5,00"),
    "decimal points": CLEAN_CSV.replace(",4", ",4.0").replace(",5", ",5.000"),
    "spaces": CLEAN_CSV.replace(",", " , ").replace("T01", "\u00a0T01", 1),
    "header case": CLEAN_CSV.replace("teacher,student,q1", "Teacher,STUDENT ,Q1"),
    "windows line ends": CLEAN_CSV.replace("\n", "\r\n"),
    "old mac line ends": CLEAN_CSV.replace("\n", "\r"),
    "title": "Course evaluation, winter\n\n" + CLEAN_CSV,
    "group names": "who,,answers,\n" + CLEAN_CSV,
    "separator hint": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "empty rows": CLEAN_CSV.replace("\nT01,S2", "\n\n,,,\n  \nT01,S2") + "\n\n",
    "trailing separator": CLEAN_CSV.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN_CSV.replace("\n", ",\n").replace("q2,", "q2"),
    "repeated header": CLEAN_CSV.replace("T01,S2", "teacher,student,q1,q2\nT01,S2"),
    "question texts": CLEAN_CSV.replace("q2\n", "q2\nWho?,By whom?,Is clear,Is fair\n"),
    "total": CLEAN_CSV + "Total,,13,11\n",
    "no answer as NA": CLEAN_CSV.replace("5,\n", "5,N/A\n"),
    "separate accents": CLEAN_CSV.replace("ü", "u\u0308", 1),
    "byte order mark": CLEAN_CSV.encode("utf-8-sig"),
    "latin-1": CLEAN_CSV.encode("latin-1"),
    "utf-16": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "comments": CLEAN_CSV.replace("q2\n", "q2,note\n").replace("1,2\n", '1,2,"fine, ""mostly""\nthanks"\n'),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_format_variant_gives_same_ratings_as_clean_file(tmp_path, name):
    assert to_plain_dict(import_content(tmp_path, EQUIVALENT_FILES[name], LINKED_FIELDS).ratings) == to_plain_dict(
        import_content(tmp_path, CLEAN_CSV, LINKED_FIELDS).ratings
    )


def test_clean_file_gives_expected_ratings_and_report(tmp_path):
    imported = import_content(tmp_path, CLEAN_CSV, LINKED_FIELDS)
    assert imported.ratings.answers.tolist() == [[0, 1], [2, 3], [4, -1], [3, 4]]
    assert imported.ratings.target.labels == ("T01", "Tü2")
    report = imported.report
    assert (report.ratings, report.targets, report.raters, report.answers) == (4, 2, 3, 7)
    assert report.item_means == {"q1": 13 / 4, "q2": 11 / 3}
    assert report.warnings == []


def test_report_lists_every_excluded_row(tmp_path):
    content = "Title\nteacher,q1,q2\nT1,1,2\n\nteacher,q1,q2\nT1,,\n,3,3\nT2,4,5\nT2,1,1\nMean,2.5,3.5\n"
    imported = import_content(tmp_path, content)
    assert get_excluded_rows(imported) == {
        "above the header": [1],
        "header": [2],
        "empty": [4],
        "repeats the header": [5],
        "no answer to any item": [6],
        "'teacher' is blank": [7],
        "a total or average": [10],
    }
    assert (imported.report.rows.total, imported.report.rows.read) == (10, 3)


def test_chunk_size_does_not_change_ratings(tmp_path, monkeypatch):
    expected = to_plain_dict(import_content(tmp_path, EQUIVALENT_FILES["empty rows"], LINKED_FIELDS).ratings)
    monkeypatch.setattr(delimited, "CHUNK_CELLS", 10)
    assert to_plain_dict(import_content(tmp_path, EQUIVALENT_FILES["empty rows"], LINKED_FIELDS).ratings) == expected


def test_encoding_detection_uses_late_non_ascii_text(tmp_path):
    content = "teacher,q1,q2\n" + "T01,1,2\n" * 40_000 + "Tñø,3,4\n"
    assert import_content(tmp_path, content.encode("cp1252")).ratings.target.labels == ("T01", "Tñø")


def test_long_ids_after_short_ids_are_not_truncated(tmp_path):
    content = "teacher,q1,q2\n" + "T1,1,2\n" * 600 + "Teacher 文1,3,4\nTeacher 文2,3,4\nTä,1,1\n"
    assert import_content(tmp_path, content).ratings.target.labels == ("T1", "Teacher 文1", "Teacher 文2", "Tä")


def test_guessed_encoding_warns_and_can_be_overridden(tmp_path):
    content = CLEAN_CSV.replace("Tü2", "Учитель").encode("cp1251")
    assert has_warning(import_content(tmp_path, content), "--encoding")
    assert import_content(tmp_path, content, encoding="cp1251").ratings.target.labels == ("T01", "Учитель")
    assert "'klingon'" in get_import_problems(tmp_path, content, encoding="klingon")[0].message


@pytest.mark.parametrize("extra", [",x", ",x,y,z"])
@pytest.mark.parametrize("preceding_row_count", [1, 600])
def test_row_with_extra_fields_is_rejected(tmp_path, preceding_row_count, extra):
    [problem] = get_import_problems(tmp_path, "teacher,q1,q2\n" + "T1,1,2\n" * preceding_row_count + f"T2,3,4{extra}\n")
    assert (problem.message, problem.row) == ("A row has more cells than the header", preceding_row_count + 2)


def test_unclosed_quote_is_rejected(tmp_path):
    [problem] = get_import_problems(tmp_path, 'teacher,q1,q2,note\nT1,1,2,\nT2,3,4,"oh\nT2,3,4,\n')
    assert (problem.message, problem.row) == ("A quote is never closed", 3)


def test_rows_enclosed_by_unbalanced_quotes_cause_warning(tmp_path):
    content = 'teacher,q1,q2,note\nT1,1,2,\nT2,3,4,"oh\nT2,3,4,\nT1,5,5,"ah\n'
    assert has_warning(import_content(tmp_path, content), "row 3 seems to contain further rows")


def test_truncated_file_causes_warning(tmp_path):
    assert has_warning(import_content(tmp_path, "teacher,q1,q2\nT1,1,2\nT2,3,4\nT2,3"), "Row 4 has fewer cells")


def test_missing_columns_are_all_reported(tmp_path):
    problems = get_import_problems(tmp_path, CLEAN_CSV, target="teachr", items=["q1", "q9"])
    assert [problem.value for problem in problems] == ["teachr", "q9"]
    assert "Did you mean 'teacher'?" in problems[0].remedy


def test_duplicate_column_names_require_disambiguation(tmp_path):
    content = "teacher,q,q\nT1,1,2\nT2,3,4\n"
    assert "'q #1', 'q #2'" in get_import_problems(tmp_path, content, items=["q"])[0].remedy
    assert import_content(tmp_path, content, items=["q #2"]).report.item_means == {"q #2": 3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"teacher,q1,q2\n", "no ratings"),
        (b"teacher,q1,q2\nT1,,\n", "no ratings"),
        (b"just some words\n", "No table"),
        (b"%PDF-1.7\n\x00\x01\x02\x03", "not a CSV"),
        (b"PK\x03\x04broken", "no XLSX"),
        (b"$FL2broken", "SPSS"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "password"),
    ],
)
def test_invalid_file_content_is_rejected(tmp_path, content, cause):
    assert cause in get_import_problems(tmp_path, content)[0].message


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_non_ascii_text_beyond_sample_is_decoded(tmp_path, encoding):
    content = "teacher,q1,q2\n" + "Teacher 1,1,2\n" * 50_000 + "Tü2,3,4\n"
    assert import_content(tmp_path, content.encode(encoding)).ratings.target.labels == ("Teacher 1", "Tü2")


def test_separator_detection_ignores_apostrophes(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text('teacher,student,q0\n"""",0\'\',0\n')
    assert DelimitedFile(path, None, None).separator == ","
