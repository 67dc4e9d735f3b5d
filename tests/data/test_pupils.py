"""Tests of the import, preview and storage of pupil outcomes."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from raterlens.data import (
    ImportFailed,
    PupilMapping,
    load_pupils,
    load_ratings,
    preview_pupils,
    read_pupils,
    save_pupils,
)
from raterlens.errors import InputError
from tests.data.samples import get_excluded_rows, import_content, write_file, write_workbook

NAN = np.nan
TABLE = [
    ["pupil", "first", "last", "pretest", "posttest", "track"],
    [1, "Teacher", "07", 0.5, 0.125, "A"],
    [2, "Teacher", "7", -0.5, -1.234, "b"],
    [3, "Teacher", "7", None, None, "a"],
    [4, "Teacher", "7", 1.5, 2.0, "A"],
]
MAPPING = PupilMapping(target=["first", "last"], outcome="posttest", covariates=["pretest", "track"])
MINIMAL_MAPPING = PupilMapping(target=["teacher"], outcome="score")


def write_pupil_file(directory, file_format):
    frame = pd.DataFrame(TABLE[1:], columns=TABLE[0])
    if file_format == "xlsx":
        return write_workbook(directory / "pupils.xlsx", {"Notes": [["About"]], "Pupils": TABLE})
    if file_format == "sav":
        pyreadstat.write_sav(frame, directory / "pupils.sav")
        return directory / "pupils.sav"
    return write_file(
        directory, frame.to_csv(index=False, **({"sep": ";", "decimal": ","} if file_format == "de" else {}))
    )


@pytest.mark.parametrize("file_format", ["csv", "de", "xlsx", "sav"])
def test_pupils_are_equal_across_formats_and_round_trip(tmp_path, file_format):
    imported = read_pupils(write_pupil_file(tmp_path, file_format), MAPPING)
    save_pupils(imported.pupils, tmp_path / "saved")
    pupils = load_pupils(tmp_path / "saved")
    assert (pupils.target.labels, pupils.target.codes.tolist()) == (("Teacher 07", "Teacher 7"), [0, 1, 1, 1])
    assert_array_equal(pupils.outcome.values, [0.125, -1.234, NAN, 2])
    assert_array_equal([covariate.values for covariate in pupils.covariates], [[0.5, -0.5, NAN, 1.5], [0, 1, 0, 0]])
    assert pupils.covariates[1].levels == ("A", "b")
    assert (imported.report.outcome.missing, imported.report.rows.read) == (1, 4)
    with pytest.raises(InputError, match="holds other data"):
        load_ratings(tmp_path / "saved")


def test_pupil_target_ids_match_ratings_and_exclusions_are_reported(tmp_path):
    content = "Results\nteacher,score\n  Tu\u0308 2 ,1\n\n007,2\n,3\nTü  2,4\n007,5\n007,5\nMean,3\n"
    imported = read_pupils(write_file(tmp_path, content), MINIMAL_MAPPING)
    ratings = import_content(tmp_path, content, items=["score"]).ratings
    assert imported.pupils.target.labels == ratings.target.labels == ("007", "Tü 2")
    assert get_excluded_rows(imported) == {
        "above the header": [1],
        "header": [2],
        "empty": [4],
        "'teacher' is blank": [6],
        "a total or average": [10],
    }


@pytest.mark.parametrize("code", ["-99", "-9", "999", "-99.0", "absent"])
def test_missing_value_code_in_outcome_raises_question(tmp_path, code):
    path = write_file(tmp_path, f"teacher,score\nA,48\nA,{code}\nB,61\n")
    with pytest.raises(ImportFailed) as failure:
        read_pupils(path, MINIMAL_MAPPING)
    (problem,) = failure.value.problems
    assert (problem.row, problem.column, problem.value) == (3, "score", code)
    for change in (problem.question.choices[0].change, {"missing": [code]}):
        assert_array_equal(read_pupils(path, MINIMAL_MAPPING.changed(change)).pupils.outcome.values, [48, NAN, 61])


@pytest.mark.parametrize(("rows", "cause"), [("", "no pupils"), ("A,1\nB,1\nB,\n", "fewer than two")])
def test_table_without_outcome_is_rejected(tmp_path, rows, cause):
    with pytest.raises(ImportFailed, match=cause):
        read_pupils(write_file(tmp_path, "teacher,score\n" + rows), MINIMAL_MAPPING)


def test_pupil_preview_proposes_target_and_posttest(tmp_path):
    file_preview = preview_pupils(write_pupil_file(tmp_path, "xlsx"), targets=["Teacher 7"])
    assert file_preview.mapping == PupilMapping(target=["first", "last"], outcome="posttest", sheet="Pupils")
    assert preview_pupils(write_pupil_file(tmp_path, "csv")).proposal == {"outcome": "posttest"}
    assert preview_pupils(write_file(tmp_path, "id,teacher,score\n1,1,20\n2,1,30\n")).mapping == MINIMAL_MAPPING
