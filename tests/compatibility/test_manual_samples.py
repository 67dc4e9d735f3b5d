"""The samples in the manual of commit 52adc58 run, on its output directories and mapping files.

tests/test_docs.py runs "first-analysis", and tests/cli/test_api_examples.py "api-bash" and "api-python".
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from typer.testing import CliRunner

from raterlens import analysis
from raterlens.analysis import open_results
from raterlens.errors import InputError
from raterlens_cli.main import app
from tests.compatibility import simulated_files as simulated
from tests.compatibility.baseline import SAMPLES
from tests.requirements import require_program
from tests.server import API, get_json, run_raterlens, upload_content

# The only upgrade step: a file whose lessons recur for every teacher and determine a covariate raises a question.
OCCASIONS_ANSWER = " --occasions=shared"


@pytest.fixture(autouse=True)
def working_directory(baseline_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # `analyze` would replace pytest's handler
    shutil.copy(baseline_directory / "linked.csv", "ratings.csv")
    shutil.copy(baseline_directory / "lessons.csv", "lessons.csv")
    shutil.copy(baseline_directory / "lessons-mapping.json", "mapping.json")
    for name, seed in (("winter.csv", 11), ("summer.csv", 12)):
        simulated.simulate_linked_sheets(seed).to_csv(name, index=False)
    simulate_pupils().to_csv("pupils.csv", index=False)


def simulate_pupils():
    generator = np.random.default_rng(1)
    teacher = np.repeat(np.arange(12), 10)
    pretest, support, noise = generator.normal(size=(3, len(teacher))).round(2)
    posttest = (simulated.TRUE_SCORES[teacher] + pretest + noise).round(2)
    columns = {"Posttest": posttest, "Pretest": pretest, "Support": support}
    return pd.DataFrame({"teacher": simulated.TEACHERS[teacher]} | columns)


def run_commands(script):
    """Run each `raterlens` command of `script` in this process, assert exit code 0, and return each stdout."""
    outputs = []
    for line in script.replace("\\\n", " ").splitlines():
        result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
        outputs.append(result.stdout)
    return outputs


def run_python_sample(name):
    namespace = {}
    exec(SAMPLES[name], namespace)
    return namespace


def test_inspect_sample_reports_the_rating_count():
    (output,) = run_commands(SAMPLES["inspect"])
    assert "96 ratings" in output


def test_saved_mapping_sample_writes_a_reusable_mapping():
    require_program("jq")
    script = f'raterlens() {{ "$PYTHON" -m raterlens_cli "$@"; }}\n{SAMPLES["saved-mapping"]}'
    environment = os.environ | {"PYTHON": sys.executable}
    output = subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], env=environment, text=True)
    assert "96 ratings" in output
    assert json.loads(Path("mapping.json").read_text())["missing"] == ["-9"]


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("analyze", "models", ()),
        ("covariates", "removed_covariates", ("Size",)),
        ("pupils", "interactions", ("Support",)),
        ("sources", "models", "sources-correlated-shared"),
    ],
)
def test_analyze_accepts_the_files_and_options(name, field, expected, monkeypatch):
    """Sampling is stubbed, because these samples fit twelve models or more. Other tests fit each kind."""

    class SamplerReachedError(Exception):
        pass

    def stop_before_sampling(_ratings, _out, options, **_):
        raise SamplerReachedError(options)

    monkeypatch.setattr(analysis, "analyze", stop_before_sampling)
    if name == "sources":
        lessons = pd.read_csv("lessons.csv")
        peers = simulated.simulate_lessons(7).replace({"Observer A": "Peer A", "Observer B": "Peer B"})
        both = pd.concat([lessons.assign(source="Observers"), peers.assign(source="Peers")])
        both.to_csv("ratings.csv", index=False)
    with pytest.raises(SamplerReachedError) as reached:
        run_commands(SAMPLES[name].strip() + ("" if name == "analyze" else OCCASIONS_ANSWER))
    actual = getattr(reached.value.args[0], field)
    assert expected in actual if isinstance(expected, str) else actual == expected


def test_old_mapping_with_recurring_lessons_raises_error_naming_occasions_option():
    with pytest.raises(InputError, match=OCCASIONS_ANSWER):
        run_commands(SAMPLES["covariates"])


@pytest.mark.slow
def test_an_old_calibration_and_mapping_score_a_new_file(baseline_directory):
    shutil.copytree(baseline_directory / "lessons-results", "winter")
    simulated.simulate_lessons(8).to_csv("summer.csv", index=False)
    run_commands(SAMPLES["calibration"].strip() + OCCASIONS_ANSWER)
    scores = pd.read_csv("summer/gt-grm/targets.csv", index_col="target").loc[simulated.TEACHERS, "score"]
    assert np.corrcoef(scores, simulated.TRUE_SCORES)[0, 1] > 0.8


def test_dstudy_and_chances_read_an_old_output_directory(baseline_directory):
    shutil.copytree(baseline_directory / "lessons-results", "results")
    *dstudies, cut, target = run_commands(SAMPLES["further-questions"])
    assert all(re.search(r"(?i)reliability.*0\.\d\d", output, re.S) for output in dstudies)
    assert all("Teacher 12" in output for output in (cut, target))


def test_stack_and_arviz_read_an_old_output_directory(baseline_directory, capsys):
    shutil.copytree(baseline_directory / "linked-results", "results")
    (output,) = run_commands(SAMPLES["stack"])
    assert all(word in output for word in ("Bachelor", "Master", "mix-grm-2"))
    run_python_sample("arviz-python")
    assert "elpd_loo" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "model"), [("linked", "mix-grm-2"), ("lessons", "gt-grm")])
def test_open_results_matches_the_old_csv_file(baseline_directory, name, model):
    expected = pd.read_csv(baseline_directory / f"{name}-results" / model / "targets.csv").select_dtypes("number")
    del expected["p_above_average"]  # see INTENDED_CHANGES in test_stored_data.py
    actual = open_results(baseline_directory / f"{name}-results").targets(model)
    np.testing.assert_allclose(actual[expected.columns].astype(float), expected, atol=1e-4)


@pytest.mark.slow
def test_documents_accepts_an_old_output_directory_and_release(baseline_directory):
    shutil.copytree(baseline_directory / "linked-results", "results")
    shutil.copy(baseline_directory / "documents/office/release.zip", "earlier.zip")
    run_commands(SAMPLES["documents"].strip() + " --earlier earlier.zip")
    model = json.loads(Path("results/results.json").read_text())["recommended"]
    score = pd.read_csv(f"results/{model}/targets.csv", index_col="target").loc["T07", "adjusted_mean"]
    (report,) = Path("documents/released/targets").glob("*T07.pdf")
    assert f"{score:.2f}".replace(".", ",") in PdfReader(report).pages[0].extract_text()


def test_python_analysis_sample_scores_every_teacher():
    namespace = run_python_sample("analysis-python")
    assert len(namespace["results"].targets("mix-grm-1")) == 12


def test_python_append_sample_combines_both_files():
    assert run_python_sample("append-python")["both"].ratings.size == 2 * 96


def test_python_pupils_sample_imports_every_pupil():
    simulate_pupils().rename(columns=str.lower).to_excel("pupils.xlsx", index=False)
    assert run_python_sample("pupils-python")["imported"].pupils.size == 120


def test_backup_sample_restores_every_dataset(baseline_directory, tmp_path):
    """The backup is made before the database is migrated, as in an upgrade."""
    shutil.copytree(baseline_directory / "data", "data")
    for line in SAMPLES["backup"].replace("/backups/", "").replace("/srv/", "").splitlines():
        process = run_raterlens(*shlex.split(line)[1:], data_dir=str(tmp_path / "data"))
        assert process.returncode == 0, process.stderr
    assert len(list(Path("raterlens/datasets").iterdir())) == 4


def test_api_dstudy_sample_returns_a_prediction(installation):
    url = f"{API}/analyses/{installation.index['analyses']['lessons']}/models/gt-grm/dstudy"
    response_body = get_json(
        installation.create_client().post(url, json=json.loads(SAMPLES["api-dstudy"].split("'")[1]))
    )
    assert 0 < response_body["prediction"]["reliability"]["median"] < 1
    assert response_body["cheapest"]["sentence"]


def test_api_research_sample_starts_an_analysis(installation):
    client = installation.create_client()
    body = json.loads(SAMPLES["api-research"].replace("…", upload_content(client, Path("pupils.csv").read_bytes())))
    url = f"{API}/datasets/{installation.index['datasets']['lessons']}/research"
    assert get_json(client.post(f"{url}/dry-run", json=body))["pupils"]
    assert get_json(client.post(f"{url}/analyses", json=body))["options"]["interactions"] == ["Support"]
