import json
import signal
import subprocess
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from raterlens.data import load_ratings
from raterlens.errors import InputError
from raterlens.models.simulation import simulate_survey
from raterlens.results.stored_results import STORED_DIRECTORY_NAME
from raterlens_cli.analyze import RATINGS_FILE_NAME
from raterlens_cli.main import app
from tests.server import RATERLENS_COMMAND, build_environment, run_raterlens, wait_until

MAPPING = ["--target", "teacher", "--rater", "student", "--items", "a,b,c,d", "--low-is-best"]


@pytest.fixture(scope="module")
def ratings_path(tmp_path_factory):
    """Write a ratings file on whose scale 1 is best, and return its path."""
    ratings = simulate_survey(np.random.default_rng(1), targets=10, raters=60, items=tuple("abcd")).ratings
    frame = pd.DataFrame(5 - ratings.answers, columns=list("abcd"))
    frame["teacher"] = [f"{code:03d}" for code in ratings.target.codes]
    frame["student"] = np.array(ratings.rater.labels)[ratings.rater.codes]
    frame.to_csv(path := tmp_path_factory.mktemp("analyze") / "ratings.csv", index=False)
    return path


@pytest.fixture(scope="module")
def output_directory(ratings_path):
    process = run_raterlens(
        "analyze", ratings_path, *MAPPING, "--models", "mix-grm-1", "--seed", 3, "--out", ratings_path.parent / "out"
    )
    assert process.returncode == 0, process.stderr
    return ratings_path.parent / "out"


def test_ratings_are_saved_with_results(ratings_path, output_directory):
    assert load_ratings(output_directory / STORED_DIRECTORY_NAME / RATINGS_FILE_NAME).size == len(
        pd.read_csv(ratings_path)
    )


def test_output_files_have_documented_format(ratings_path, output_directory):
    results = json.loads((output_directory / "results.json").read_text())
    fit = results["models"]["mix-grm-1"]
    assert (results["recommended"], results["stacking"]["all"]) == ("mix-grm-1", {"mix-grm-1": 1})
    assert fit["converged"]
    assert (fit["max_rhat"] <= 1.01, fit["min_ess"] >= 400, fit["cpu_seconds"] > 0) == (True, True, True)
    assert list(fit["variance_components"]) == ["target", "rater", "residual"]
    for estimate in (fit["reliability"], fit["agreement"], *fit["variance_components"].values()):
        assert estimate["lower"] < min(estimate["mean"], estimate["median"]) < estimate["upper"]
    assert {"unit", "elpd", "se", "p_loo", "p_true"} <= set(fit["loo"])

    targets = pd.read_csv(output_directory / "mix-grm-1/targets.csv", dtype={"target": str}).set_index("target")
    assert list(targets)[:6] == ["ratings", "raw_mean", "adjusted_mean", "score", "lower", "upper"]
    expected_means = (
        pd.read_csv(ratings_path, dtype={"teacher": str}).groupby("teacher")[list("abcd")].mean().mean(axis=1)
    )
    np.testing.assert_allclose(targets["raw_mean"][expected_means.index], expected_means)
    # Means keep the questionnaire's direction, and a higher score is better.
    assert targets["adjusted_mean"].corr(targets["raw_mean"]) > 0.8
    assert targets["adjusted_mean"].corr(targets["score"]) < -0.95
    assert list(pd.read_csv(output_directory / "mix-grm-1/raters.csv"))[:4] == [
        "rater",
        "leniency",
        "class",
        "p_class_1",
    ]


def test_dstudy_command_predicts_reliability_from_stored_results(output_directory):
    few, many = (
        json.loads(run_raterlens("dstudy", output_directory, "--counts", f"rater={n}", "--json").stdout)
        for n in (3, 30)
    )
    assert few["reliability"]["upper"] < many["reliability"]["median"]
    assert (
        "The cheapest design for a reliability of 0.80 has"
        in run_raterlens("dstudy", output_directory, "--goal", 0.8).stdout
    )


def test_chances_command_counts_scores_below_cut_as_better_if_low_is_best(output_directory):
    assert {
        line.split(",")[1] for line in run_raterlens("chances", output_directory, "--cut", 4.9).stdout.split()[1:]
    } == {"1"}


def test_documents_command_rejects_unfitted_model(output_directory, tmp_path):
    process = run_raterlens("documents", output_directory, "--model", "gt-grm", "--out", tmp_path)
    assert (process.returncode, "It has mix-grm-1" in process.stderr) == (2, True), process.stderr


def test_appended_files_match_single_file_and_duplicate_is_rejected(ratings_path, output_directory, tmp_path):
    header, *rows = ratings_path.read_text().splitlines(keepends=True)
    (first := tmp_path / "first.csv").write_text("".join([header, *rows[:100]]))
    (second := tmp_path / "second.csv").write_text("".join([header, *rows[100:]]))
    options = [*MAPPING, "--models", "mix-grm-1", "--seed", 3, "--out", tmp_path / "out"]
    assert "--recurring=replace" in run_raterlens("analyze", first, "--append", first, *options).stderr
    assert run_raterlens("analyze", first, "--append", second, "--recurring=add", *options).returncode == 0
    assert (tmp_path / "out/mix-grm-1/targets.csv").read_text() == (
        output_directory / "mix-grm-1/targets.csv"
    ).read_text()


def test_no_convergence_exits_with_3_and_removes_earlier_tables(ratings_path, output_directory, tmp_path):
    subprocess.run(["cp", "-a", output_directory, tmp_path], check=True)
    (tmp_path / "out/notes.txt").write_text("mine")
    # A three-class model on so few raters cannot converge in the single round that this budget allows.
    options = ["--models", "mix-gpcm-3", "--budget", 1, "--no-loo", "--out", tmp_path / "out"]
    process = run_raterlens("analyze", ratings_path, *MAPPING, *options)
    assert process.returncode == 3, process.stderr
    assert "has not converged" in process.stdout
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["recommended"], results["stacking"]) == (None, {})
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        ".stored",
        "mix-gpcm-3",
        "notes.txt",
        "results.json",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "mix-grm-4"], "no model 'mix-grm-4'"),
        (["--course", "class"], "class"),
        (["--scale", "clarity"], "it has none"),
        (["--interval", "90"], "interval"),
        (["--terms", "occasion", "--models", "gt-grm"], "needs a column for 'occasion'"),
        (["--calibration", "nowhere.json"], "cannot be opened"),
    ],
)
def test_invalid_input_exits_with_2_and_writes_nothing(ratings_path, options, message, tmp_path):
    process = run_raterlens("analyze", ratings_path, *MAPPING, *options, "--out", tmp_path / "out")
    assert process.returncode == 2
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("signal_number", "hangup_handler", "expected_status"),
    [(signal.SIGTERM, signal.SIG_DFL, 143), (signal.SIGHUP, signal.SIG_DFL, 129), (signal.SIGHUP, signal.SIG_IGN, 0)],
    ids=["terminated", "closed terminal", "nohup"],
)
@pytest.mark.slow
def test_signal_leaves_no_working_files(ratings_path, tmp_path, signal_number, hangup_handler, expected_status):
    with subprocess.Popen(
        [*RATERLENS_COMMAND, "analyze", ratings_path, *MAPPING, "--models", "mix-grm-1", "--out", tmp_path],
        env=build_environment(),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup_handler),
    ) as process:
        wait_until(lambda: list(tmp_path.glob(".working-*/analysis/tmp*")))
        process.send_signal(signal_number)
    assert process.returncode == expected_status
    assert list(tmp_path.glob(".working-*")) == []


def test_refits_option_is_passed_to_analysis(ratings_path, tmp_path, monkeypatch):
    analyze = Mock(side_effect=InputError("Not fitted."))
    monkeypatch.setattr("raterlens.analysis.analyze", analyze)
    monkeypatch.setattr("signal.signal", Mock())  # do not install the command's SIGTERM handler in the test process
    arguments = ["analyze", str(ratings_path), *MAPPING, "--out", str(tmp_path), "--refits"]
    assert str(CliRunner().invoke(app, [*arguments, "3"]).exception) == "Not fitted."
    assert analyze.call_args.args[2].refits == 3
    assert str(CliRunner().invoke(app, [*arguments, "21"]).exception) == "refits: This must be at most 20."
