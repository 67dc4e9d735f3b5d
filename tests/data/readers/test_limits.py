"""Tests of the size limits of an import."""

import zipfile

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from raterlens.data import ImportFailed, Mapping, read_ratings
from tests.data.samples import ANONYMOUS_FIELDS, LONG_FIELDS, get_import_problems, import_content

MAPPING = Mapping(**ANONYMOUS_FIELDS)


def test_file_size_above_limit_is_rejected(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(200 * 2**20 + 1)
    with pytest.raises(ImportFailed, match="limit of 200 MB"):
        read_ratings(tmp_path / "a.csv", MAPPING)


def test_row_count_above_limit_is_rejected(tmp_path):
    assert "5,000,000 rows" in get_import_problems(tmp_path, "teacher,q1,q2\n" + "T,1,2\n" * 5_001_000)[0].message


def test_column_count_above_limit_is_rejected(tmp_path):
    def build_csv(width):
        return ",".join(["teacher", *(f"q{n}" for n in range(1, width))]) + "\nT" + ",2" * (width - 1)

    assert import_content(tmp_path, build_csv(2_000)).ratings.size == 1
    assert "2,000 columns" in get_import_problems(tmp_path, build_csv(2_001))[0].message


def test_cell_limit_counts_short_rows_at_header_width(tmp_path):
    content = "teacher,q1,q2" + ",x" * 1_900 + "\n" + "T,1,2\n" * 200_000
    assert "200,000,000 cells" in get_import_problems(tmp_path, content)[0].message


def test_long_format_item_count_above_limit_is_rejected(tmp_path):
    content = "teacher,item,score\n" + "".join(f"T,q{n},2\n" for n in range(201))
    assert "200 items" in get_import_problems(tmp_path, content, LONG_FIELDS)[0].message


def test_uncompressed_size_above_limit_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 2**30 + 2**20
    with pytest.raises(ImportFailed, match="1,024 MB when unpacked"):
        read_ratings(tmp_path / "a.xlsx", MAPPING)


@pytest.mark.parametrize(("cell", "limit"), [("XFD2", "2,000 columns"), ("ZZ1048576", "cells in a sheet")])
def test_workbook_with_distant_cell_is_rejected(tmp_path, cell, limit):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(cell, 1)
    with pytest.raises(ImportFailed, match=limit):
        read_ratings(tmp_path / "a.xlsx", MAPPING)


def test_workbook_with_distant_empty_formatted_cell_is_accepted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["teacher", "q1", "q2"])
        sheet.write_row("A2", ["T1", 1, 2])
        sheet.write_blank("XFD9", None, book.add_format({"bold": True}))
    assert read_ratings(tmp_path / "a.xlsx", MAPPING).ratings.size == 1


def test_spss_column_count_above_limit_is_rejected(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({f"q{n}": [1.0] for n in range(2_001)}), tmp_path / "a.sav")
    with pytest.raises(ImportFailed, match="2,000 columns"):
        read_ratings(tmp_path / "a.sav", MAPPING)


def test_column_limit_is_checked_before_full_scan(tmp_path):
    """A full scan would report the row limit instead."""
    content = "teacher,q1,q2" + ",x" * 1_998 + "\n" + ("T" + ",3" * 2_000 + "\n") * 50 + "\n" * 5_001_000
    assert "2,000 columns" in get_import_problems(tmp_path, content)[0].message
