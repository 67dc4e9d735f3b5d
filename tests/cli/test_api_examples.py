"""Run the API examples of commit 52adc58 against a real server. docs/scripting.md still shows the one in bash."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from pypdf import PdfReader

from tests.compatibility.baseline import SAMPLES
from tests.requirements import require_program
from tests.surveys import TEACHERS, simulate_survey_table, to_csv_bytes

EXAMPLES = [(language, SAMPLES[f"api-{language}"]) for language in ("bash", "python")]


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_api_example_produces_scores_and_released_report(server, tmp_path, index):
    language, script = EXAMPLES[index]
    if language == "bash":
        require_program("curl"), require_program("jq")
    (tmp_path / "ratings.csv").write_bytes(to_csv_bytes(simulate_survey_table(seed=2 + index)))
    environment = os.environ | {"URL": server.url, "TOKEN": server.token, "no_proxy": "*"}
    runner = ["bash", "-e", "-o", "pipefail"] if language == "bash" else [sys.executable]
    subprocess.run([*runner, "-c", script], cwd=tmp_path, env=environment, check=True, timeout=600)
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="target")
    assert set(scores.index) == set(TEACHERS)
    report = PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    assert "Teacher 12" in report
    assert f"{scores.loc['Teacher 12', 'adjusted_mean']:.2f}" in report
