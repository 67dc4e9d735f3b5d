"""`raterlens import`, and `analyze` on its records."""

import json
import re

import pytest

from raterlens.batches import load_records
from raterlens.errors import InputError
from raterlens_cli.analyze import _read_records
from tests.batches.samples import FIRST, ITEMS, SECOND, SHEET_COUNT, Office
from tests.server import run_raterlens

ADA = ("Ada Quill", "Law", "L1")


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


def test_printed_options_answer_the_questions_and_a_later_term_is_added(office):
    out = office.directory / "out"
    paths = [office.write_list(), office.write_export([(*ADA, FIRST), ("Kim Lund", "Art", "A1", FIRST)])]
    asked = run_raterlens("import", *paths, "--out", out)
    assert (asked.returncode, out.exists(), "Open questions: 2." in asked.stderr) == (2, False, True)
    options = [f"--answer={text}" for text in re.findall(r"--answer (\S+) .*\(suggested\)", asked.stdout)]
    assert (run_raterlens("import", *paths, *options, "--dry-run", "--out", out).returncode, out.exists()) == (0, False)
    assert run_raterlens("import", *paths, *options, "--out", out).returncode == 0

    undated = office.write_export([("Kim Lund", "Art", "A1")], "teacher,department,course", "later.csv")
    added = run_raterlens("import", undated, "--file-term", f"later.csv={SECOND}", "--json", "--out", out)
    assert (added.returncode, json.loads(added.stdout)["is_ready"]) == (0, True)
    ratings = _read_records(out, office.directory / "results", None)
    assert (ratings.size, ratings.target.labels, ratings.imports) == (3 * SHEET_COUNT, ("S1", "S4"), ())
    with pytest.raises(InputError, match="would overwrite"):
        _read_records(out, out, None)


def test_mapping_options_apply_to_every_export(office):
    rows = [("Ada Quill", "Law", "L1", FIRST), ("A. Stone", "Law", "L2", FIRST)]
    (office.directory / "bad.csv").write_text("")
    paths = [office.write_export(rows, "who,department,course,term"), office.directory / "bad.csv"]
    options = ["--target=who", "--low-is-best", "--same-target=Ada Quill,A. Stone", "--exclude-file=bad.csv"]
    process = run_raterlens("import", *paths, *options, "--out", office.directory / "out")
    assert process.returncode == 0, process.stdout + process.stderr
    ratings = load_records(office.directory / "out").ratings
    assert ratings.target.labels == ("Ada Quill",)
    assert {item.name: item.direction for item in ratings.items} == dict.fromkeys(ITEMS, -1)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--answer=direction", "--answer needs a value"),
        ("--answer=direction=up", "no such question or choice: direction=up"),
        ("--exclude-file=other.csv", "There is no file 'other.csv'"),
        ("--separator=ab", "mapping"),
        ("--file-kind=a.csv=poem", "kind"),
    ],
)
def test_bad_option_exits_with_2(office, option, expected):
    path = office.write_export([(*ADA, FIRST)], name="a.csv")
    process = run_raterlens("import", path, option, "--out", office.directory / "out")
    assert (process.returncode, expected in process.stderr, (office.directory / "out").exists()) == (2, True, False)
