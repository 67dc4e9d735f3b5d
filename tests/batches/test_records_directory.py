"""The records directory: its tables, its updates and its errors."""

import json
from pathlib import Path

import pandas as pd
import pytest

from raterlens.batches import BatchAnswers, import_files, load_records, save_records
from raterlens.errors import InputError
from tests.batches.samples import FIRST, ITEMS, SECOND, SHEET_COUNT

ANSWERS = BatchAnswers(choices={"direction": "highest"})
ADA = ("Ada Quill", "Law", "L1")


@pytest.fixture
def directory(office):
    assert import_files([office.write_export([(*ADA, FIRST)])], office.directory / "out", ANSWERS).is_ready
    return office.directory / "out"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_means_are_in_the_numbers_of_the_file_where_1_is_best(office):
    path = office.write_export([(*ADA, FIRST)])
    import_files([path], office.directory / "out", BatchAnswers(choices={"direction": "lowest"}))
    means = pd.read_csv(office.directory / "out" / "question_means.csv").set_index("question")["mean"]
    assert means.to_dict() == pytest.approx(pd.read_csv(path)[ITEMS].mean().to_dict())
    assert {item.direction for item in load_records(office.directory / "out").ratings.items} == {-1}


def test_a_later_course_list_gives_titles_response_rates_and_unrated_offerings(office, directory):
    rows = [("L1", "Torts", FIRST, "48", "Ada Quill"), ("L2", "Trusts", FIRST, "10", "Ada Quill")]
    import_files([office.write_list(rows, "course code,title,term,enrolment,teachers")], directory)
    offerings = pd.read_csv(directory / "offerings.csv")[["title", "teachers", "sheets", "response_rate"]]
    assert offerings.to_numpy().tolist() == [["Torts", "Ada Quill", SHEET_COUNT, 0.25], ["Trusts", "Ada Quill", 0, 0]]


def test_no_cell_is_a_formula(office):
    path = office.write_export([("=Ada Quill", "@Law", "+L1", FIRST)], comment="=1+1 is what we learned here")
    path.write_text(path.read_text().replace(ITEMS[1], "=" + ITEMS[1]))
    assert import_files([path], office.directory / "out", ANSWERS).is_ready
    tables = [pd.read_csv(path, dtype=str).fillna("") for path in (office.directory / "out").rglob("*.csv")]
    cells = {cell for table in tables for cell in table.to_numpy().ravel()}
    assert {"'=Ada Quill", "'=1+1 is what we learned here", "'=" + ITEMS[1]} <= cells
    assert [cell for cell in cells if cell.startswith(("=", "@", "+"))] == []


def test_an_open_question_changes_nothing_and_other_files_are_kept(office, directory):
    (directory / "notes.txt").write_text("Mine")
    before = read_files(directory)
    assert not import_files([office.write_export([("Quill, Ada", "Law", "L1", SECOND)])], directory).is_ready
    assert read_files(directory) == before
    assert import_files([office.write_export([(*ADA, SECOND)])], directory).is_ready
    assert (directory / "notes.txt").read_text() == "Mine"


def test_a_directory_with_other_files_is_refused(office):
    with pytest.raises(InputError, match="holds no records"):
        import_files([office.write_export([(*ADA, FIRST)])], office.directory, ANSWERS)


def test_a_newer_or_damaged_index_is_refused(directory):
    index = json.loads((directory / "records.json").read_text())
    (directory / "records.json").write_text(json.dumps(index | {"format_version": 2}))
    with pytest.raises(InputError, match="newer version"):
        load_records(directory)
    (directory / "records.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        load_records(directory)


def test_a_concurrent_import_is_not_overwritten(office, directory):
    office.records = load_records(directory)
    office.import_files([office.write_export([(*ADA, SECOND)])])
    import_files([office.write_list()], directory)
    with pytest.raises(InputError, match="Another import"):
        save_records(office.records, directory)


@pytest.mark.parametrize(("method", "expected_terms"), [("write_bytes", [FIRST]), ("replace", [FIRST, SECOND])])
def test_an_interrupted_update_is_undone_or_completed(office, directory, monkeypatch, method, expected_terms):
    path, original = office.write_export([(*ADA, SECOND)]), getattr(Path, method)

    def fail_for_offerings(self, argument):
        if self.name == "offerings.csv":
            raise OSError(28, "No space left on device")
        return original(self, argument)

    with monkeypatch.context() as patch:
        patch.setattr(Path, method, fail_for_offerings)
        with pytest.raises(InputError, match="No space left"):
            import_files([path], directory)
    assert load_records(directory).ratings.terms_in_time_order == expected_terms
    assert pd.read_csv(directory / "offerings.csv").term.tolist() == expected_terms
