import json
import shutil

import typer
from typer.testing import CliRunner

from raterlens.results.stored_results import STORED_DIRECTORY_NAME
from raterlens_cli.stack import stack_models


def test_stack_prints_finding_and_weights(linked_fit, tmp_path):
    shutil.copytree(linked_fit.open_results().directory, tmp_path / STORED_DIRECTORY_NAME)
    app = typer.Typer()
    app.command()(stack_models)
    runner = CliRunner()
    text = runner.invoke(app, [str(tmp_path), "--by", "Programme,Age"], catch_exceptions=False).output
    assert "Age has no value for 4 raters" in text
    assert text.count("Bachelor") == 2  # a row per model
    result = json.loads(runner.invoke(app, [str(tmp_path), "--by", "Programme", "--json"]).output)
    assert [group["units"] for group in result["groups"]] == [35, 35]
