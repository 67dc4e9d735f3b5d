"""Reading the files of `analyze --append`, without fitting."""

import pytest

from raterlens.data import Mapping
from raterlens.errors import InputError
from raterlens_cli.rating_files import read_rating_files
from tests.server import run_raterlens
from tests.surveys import simulate_sheets

MAPPING = Mapping(target="teacher", course="course", items=["Q1", "Q2", "Q3", "Q4"])


@pytest.fixture
def rating_paths(tmp_path):
    frames = {"online": simulate_sheets(1), "corrected": simulate_sheets(1)[1:], "paper": simulate_sheets(2)}
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return {name: tmp_path / f"{name}.csv" for name in frames}


def test_unanswered_recurrence_exits_with_2_and_writes_nothing(rating_paths, tmp_path):
    options = ["--target", "teacher", "--items", "Q1,Q2,Q3,Q4", "--out", tmp_path / "out"]
    process = run_raterlens("analyze", rating_paths["online"], "--append", rating_paths["corrected"], *options)
    assert (process.returncode, (tmp_path / "out").exists()) == (2, False)
    assert process.stderr.index("--recurring=replace") < process.stderr.index("--allow-duplicate")


@pytest.mark.parametrize(
    ("name", "recurring", "allow_duplicate", "expected_count"),
    [("corrected", "replace", False, 189), ("corrected", None, True, 379), ("paper", "add", False, 380)],
)
def test_recurrence_options_determine_rating_count(rating_paths, name, recurring, allow_duplicate, expected_count):
    assert (
        read_rating_files(
            [rating_paths["online"], rating_paths[name]], MAPPING, recurring, allow_duplicate
        ).ratings.size
        == expected_count
    )


def test_recurring_add_rejects_duplicate_sheets(rating_paths):
    with pytest.raises(InputError, match="--allow-duplicate"):
        read_rating_files([rating_paths["online"], rating_paths["corrected"]], MAPPING, "add", False)
