"""Tests of the workbook and SPSS readers."""

import struct
import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from raterlens.data import ImportFailed, Mapping, preview, read_ratings
from tests.data.samples import ANONYMOUS_FIELDS, get_excluded_rows, to_plain_dict, write_workbook

MAPPING = Mapping(**ANONYMOUS_FIELDS)
TABLE = [["teacher", "q1", "q2"], [7, 1, "2"], ["007", 3.0, None], ["7", 5, 4]]


def test_workbook_without_extension_reads_typed_cells_below_title(tmp_path):
    rows = [[], [None, "Title"], *([None, *row] for row in TABLE)]
    imported = read_ratings(write_workbook(tmp_path / "upload", {"Data": rows}), MAPPING)
    assert to_plain_dict(imported.ratings)["target"] == ["7", "007", "7"]
    assert imported.ratings.answers.tolist() == [[0, 1], [2, -1], [4, 3]]
    assert get_excluded_rows(imported)["header"] == [3]


def test_only_sheet_with_mapped_columns_is_selected(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"Empty": [], "Notes": [["Read me"]], "Data": TABLE})
    assert read_ratings(path, MAPPING).ratings.size == 3
    file_preview = preview(path)
    assert (file_preview.sheets, file_preview.sheet, file_preview.mapping.sheet) == (
        ["Empty", "Notes", "Data"],
        "Data",
        "Data",
    )


def test_multiple_matching_sheets_raise_question(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"Winter": TABLE, "Summer": TABLE[:3]})
    with pytest.raises(ImportFailed) as failure:
        read_ratings(path, MAPPING)
    summer = failure.value.problems[0].question.choices[1]
    assert read_ratings(path, MAPPING.changed(summer.change)).ratings.size == 2
    with pytest.raises(ImportFailed, match="no sheet 'Spring'"):
        read_ratings(path, MAPPING.changed({"sheet": "Spring"}))


def test_error_cell_is_not_read_as_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(TABLE):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=1/0", None, "#DIV/0!")
    with pytest.raises(ImportFailed, match=r"'#DIV/0!' is not a number \(row 3, column 'q2'\)"):
        read_ratings(tmp_path / "a.xlsx", MAPPING)


def test_merged_cell_applies_to_all_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "teacher")
        sheet.merge_range("B1:C1", "Answers")
        sheet.merge_range("A3:A4", "T1")
        for number, row in enumerate([["q1", "q2"], [1, 2], [3, 4]], start=1):
            sheet.write_row(number, 1, row)
    assert to_plain_dict(read_ratings(tmp_path / "a.xlsx", MAPPING).ratings)["target"] == ["T1", "T1"]


@pytest.fixture
def write_spss(tmp_path):
    def write_file(labels, missing):
        frame = pd.DataFrame({"teacher": [1, 1, 2, 2], "q1": [1, 2, 3, 4], "q2": [2, None, 98, 3]}, dtype=float)
        pyreadstat.write_sav(
            frame,
            tmp_path / "a.sav",
            column_labels={"q1": "Is clear"},
            variable_value_labels={"teacher": {1: "Teacher A", 2: "Teacher B"}, "q1": labels, "q2": labels},
            missing_ranges=missing,
        )
        return tmp_path / "a.sav"

    return write_file


LABELS = {1: "awful", 2: "weak", 3: "fine", 4: "strong", 5: "superb"}
USER_MISSING = {"q2": [{"lo": 97, "hi": 99}]}


def test_spss_value_labels_and_user_missing_codes_are_applied(write_spss):
    path = write_spss(LABELS, USER_MISSING)
    imported = read_ratings(path, MAPPING)
    assert imported.ratings.target.labels == ("Teacher A", "Teacher B")
    assert imported.ratings.items[0].scores == (1, 2, 3, 4, 5)
    assert imported.report.no_answer_codes == {"": 1, "98": 1}
    assert preview(path).descriptions == {"q1": "Is clear"}


def test_spss_answers_follow_mapped_label_order(write_spss):
    mapping = MAPPING.changed({"labels": list(LABELS.values())[::-1]})
    assert read_ratings(write_spss(LABELS, USER_MISSING), mapping).ratings.answers[:, 0].tolist() == [4, 3, 2, 1]


def test_spss_parser_crash_raises_import_error(write_spss):
    path = write_spss(LABELS, USER_MISSING)
    labels_of_first_column = struct.pack("<3i", 4, 1, 1)
    labels_of_no_column = struct.pack("<3i", 4, 1, 43_523)
    path.write_bytes(path.read_bytes().replace(labels_of_first_column, labels_of_no_column))
    with pytest.raises(ImportFailed, match="damaged"):
        read_ratings(path, MAPPING)


def test_undeclared_spss_no_answer_label_raises_question(write_spss):
    path = write_spss({1: "weak", 2: "fine", 3: "strong", 4: "Don't know"}, USER_MISSING)
    with pytest.raises(ImportFailed, match="'4' is labelled"):
        read_ratings(path, MAPPING)
    assert preview(path).mapping.missing == ["4"]


def test_xls_workbook_is_imported():
    path = Path(__file__).with_name("files") / "base.xls"
    report = read_ratings(path, preview(path).mapping).report
    assert report.ratings == 180
    assert list(report.item_means.values()) == pytest.approx([3.69, 3.83, 3.66, 3.74], abs=0.005)


def write_ods(path, rows, row_repeats=1, cell_repeats=1):
    cell = (
        '<table:table-cell office:value-type="string" table:number-columns-repeated="{}">'
        "<text:p>{}</text:p></table:table-cell>"
    )
    lines = [
        f'<table:table-row table:number-rows-repeated="{row_repeats}">'
        + "".join(cell.format(cell_repeats, value) for value in row)
        + "</table:table-row>"
        for row in rows
    ]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{"".join(lines)}</table:table>')
    return path


def test_ods_workbook_is_imported(tmp_path):
    path = write_ods(tmp_path / "upload", [TABLE[0], ["A", 1, 2], ["B", 3, 5]])
    assert read_ratings(path, MAPPING).ratings.answers.tolist() == [[0, 1], [2, 4]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_repeats", "cell_repeats", "cause"), [(1, 3000, "2,000 columns"), (1_000_000, 90, "too large")]
)
def test_ods_repeat_counts_above_limit_are_rejected(tmp_path, row_repeats, cell_repeats, cause):
    with pytest.raises(ImportFailed, match=cause):
        read_ratings(write_ods(tmp_path / "upload", [[1]], row_repeats, cell_repeats), MAPPING)
