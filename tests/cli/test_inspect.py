import json
import re
import shlex
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from raterlens.errors import InputError
from raterlens_cli.inspect import inspect_file
from tests.data.questionnaires import simulate_sheets
from tests.data.samples import CLEAN_CSV, build_two_item_csv, write_file

ITEM_OPTIONS = "--target teacher --items q1,q2"


def run_inspect(path, options):
    app = typer.Typer()
    app.command()(inspect_file)
    return CliRunner().invoke(app, [str(path), *shlex.split(options)], catch_exceptions=False).stdout


def get_json_report(path, options):
    return json.loads(run_inspect(path, f"{options} --json"))


def test_json_report_has_documented_fields(tmp_path):
    report = get_json_report(
        write_file(tmp_path, CLEAN_CSV), f"{ITEM_OPTIONS} --rater student --reverse q2 --low-is-best"
    )
    assert [report[key] for key in ("ratings", "targets", "raters", "answers")] == [4, 2, 3, 7]
    assert report["item_means"] == {"q1": 13 / 4, "q2": 11 / 3}
    assert get_json_report(write_file(tmp_path, CLEAN_CSV), ITEM_OPTIONS)["raters"] is None


def test_text_report_lists_counts_and_notes(tmp_path):
    output = run_inspect(write_file(tmp_path, "Title\n" + CLEAN_CSV), ITEM_OPTIONS)
    assert "4 ratings of 2 targets; 7 answers." in output
    assert "1 left out, above the header (row 1)" in output
    assert "leniency cannot be corrected" in output


def test_options_parse_lists_joined_ids_and_quoted_names(tmp_path):
    path = write_file(tmp_path, "first;last;Clear, fair;q2\nA;B;bad;-9\nA;C;good;-8\nA;C;good;bad\n")
    report = get_json_report(
        path, """--target first+last --items '"Clear, fair",q2' --labels bad,good --missing -9,-8"""
    )
    assert (report["targets"], report["item_means"]) == (2, {"Clear, fair": 5 / 3, "q2": 1})


def test_long_format_file_is_read(tmp_path):
    path = write_file(tmp_path, "teacher,item,score\nT1,a,1\nT1,b,2\nT2,a,4\n")
    assert get_json_report(path, "--target teacher --item-column item --score-column score")["ratings"] == 2


@pytest.mark.parametrize(
    "content",
    [
        build_two_item_csv([1, 2, 5, -9], [1, 2, 3, 0]),
        build_two_item_csv(["Agree", "Disagree", "Don't know"], ["Never", "Often", "Often"]),
        build_two_item_csv([1, 2, 3, 4, 5] * 30 + [9], [*range(1, 11)] * 15 + [9]),
    ],
    ids=["codes", "labels", "a code of one item"],
)
def test_suggested_options_resolve_import_problems(tmp_path, content):
    path, options = write_file(tmp_path, content), ITEM_OPTIONS
    with pytest.raises(InputError) as error:
        run_inspect(path, options)
    suggested = re.findall(r"^\S.*\n    .*?: (--.*)", str(error.value), re.MULTILINE)
    assert get_json_report(path, " ".join([options, *suggested]))["targets"] == 3


def test_saved_mapping_can_be_reused(tmp_path):
    path = write_file(tmp_path, CLEAN_CSV)
    first = get_json_report(path, f"{ITEM_OPTIONS} --scale-range 0..7 --item-range q2=1..5")
    assert first["mapping"]["format_version"] == 2
    saved = write_file(tmp_path, json.dumps(first["mapping"]), "mapping.json")
    assert get_json_report(path, f"--mapping-file '{saved}'") == first
    assert get_json_report(path, f"--mapping-file '{saved}' --rater student")["raters"] == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--items q1", "--target"),
        ("--target teacher", "name either the items"),
        (f"{ITEM_OPTIONS} --scale-range five", "no range"),
        (f"{ITEM_OPTIONS} --item-range 1..5", "equals sign"),
        ("--mapping-file nowhere.json", "cannot be opened"),
    ],
)
def test_invalid_option_error_names_cause(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run_inspect(write_file(tmp_path, CLEAN_CSV), options)


def test_invalid_input_exits_with_2_and_imports_no_slow_module(tmp_path):
    path = write_file(tmp_path, build_two_item_csv([1, 5, -9], [1, 2, 3]))
    command = [sys.executable, "-X", "importtime", "-m", "raterlens_cli", "inspect", path, *ITEM_OPTIONS.split()]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stdout) == (2, "")
    assert "-9 may be a no-answer code" in process.stderr
    assert "Traceback" not in process.stderr
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"numba", "cmdstanpy", "plotly"}


def test_report_describes_covariates_and_enrolment_and_suggests_options(tmp_path):
    path = write_file(tmp_path, "teacher,q1,q2,size,year,n\nA,1,6,20,1,30\nB,2,5,-99,2,\nB,6,4,41,2,40\n")
    options = f"{ITEM_OPTIONS} --not-missing 6 --covariates size --categorical year --enrolment n"
    with pytest.raises(InputError, match="--column-missing=size=-99"):
        run_inspect(path, options)
    output = run_inspect(path, f"{options} --column-missing=size=-99 --reverse q2")
    assert "size: numbers from 20 to 41, mean 30.5; 1 missing\nyear: 1 (1), 2 (2); 0 missing" in output
    assert "Enrolment: numbers from 30 to 40" in output
    assert "state its range (--item-range)." in output


def test_suggested_options_answer_each_import_question(tmp_path):
    truth = simulate_sheets()
    table = truth.assign(Q2=truth.Q2 + 3, Q3=6 - truth.Q3).astype(object)
    table.loc[5, "Q1"], table.loc[9, "Q4"] = f"{truth.Q1[5]}, sure", 11 * truth.Q4[9]
    path, options = write_file(tmp_path, table.to_csv(index=False)), "--target teacher --items Q1,Q2,Q3,Q4"
    for expected in ("--recode", "--item-offset", "--recode", "--reverse"):
        with pytest.raises(InputError) as error:
            run_inspect(path, options)
        options += " " + re.search(rf": ({expected}=.*)", str(error.value))[1]
    report = get_json_report(path, options)
    assert report["item_means"] == pytest.approx(truth.assign(Q3=table.Q3).drop(columns="teacher").mean().to_dict())
    assert report["items"]["Q3"]["reversed"]


def test_bad_cells_are_written_without_overwriting_input(tmp_path):
    content = build_two_item_csv([1, 2, "x"], [1, "x", 3])
    path, output_path = write_file(tmp_path, content), tmp_path / "cells.csv"
    with pytest.raises(InputError, match="not a number"):
        run_inspect(path, f"{ITEM_OPTIONS} --bad-cells {output_path}")
    assert [line[:10] for line in output_path.read_text().splitlines()[1:]] == ['3,"q2","x"', '4,"q1","x"']
    with pytest.raises(InputError, match="overwrite"):
        run_inspect(path, f"{ITEM_OPTIONS} --bad-cells {path}")
    assert path.read_text() == content
