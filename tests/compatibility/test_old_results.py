"""Results of format 1, as commit 52adc58 stored them, are upgraded to the current format when read."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import open_results
from raterlens_backend.analyses.lifecycle import open_finished_workspace
from tests.backend.helpers import get_tab_html
from tests.server import API


def get_workspace(installation, name):
    return open_finished_workspace(installation.app.state.queue.store, installation.index["analyses"][name])


@pytest.mark.parametrize(("name", "direction"), [("terms", 1), ("low_is_best", -1), ("linked", 1)])
def test_standings_are_relative_to_the_mean_adjusted_score(installation, name, direction):
    results = get_workspace(installation, name).open_results()
    model = results.summary.recommended
    targets, draws = results.targets(model), np.load(results.directory / model / "scores.npz")["adjusted"]
    gains = direction * (draws - draws.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(targets["p_above_average"], np.mean(gains > 0, axis=0), atol=0.001)
    lower, upper = np.quantile(gains, [0.05, 0.95], axis=0).round(2)
    expected = np.select([lower > 0, upper < 0], ["above", "below"], "unclear")
    assert targets["standing"].tolist() == expected.tolist()
    assert targets["name"].equals(targets["target"])
    total = targets.eval("raw_mean + how_few + who_rated + which_courses")
    np.testing.assert_allclose(total, targets["adjusted_mean"])


def test_the_effect_of_courses_and_terms_is_separated_from_shrinkage(installation):
    results = get_workspace(installation, "terms").open_results()
    targets, terms = results.targets("gt-grm"), results.breakdown("gt-grm", "term")
    term_totals = terms.eval("adjusted_mean * ratings").groupby(terms["target"], sort=False).sum()
    expected = targets["adjusted_mean"] - term_totals.to_numpy() / targets["ratings"]
    np.testing.assert_allclose(targets["which_courses"], expected)
    assert targets["covered_terms"][0] == "2025 autumn; 2026 spring"
    url = f"{API}/analyses/{installation.index['analyses']['terms']}"
    assert "the steps are approximate" in get_tab_html(installation.create_client(), url, "target", name="T07")


def test_upgrade_adds_original_category_numbers(installation):
    workspace = get_workspace(installation, "low_is_best")
    table = pd.read_csv(io.BytesIO(workspace.open_results().read_file("gt-grm/category_frequencies.csv")))
    means = table.eval("category * observed").groupby(table["item"], sort=False).sum()
    np.testing.assert_allclose(means, np.nanmean(workspace.ratings.compute_scores(), axis=0), rtol=1e-6)
    url = f"{API}/analyses/{installation.index['analyses']['low_is_best']}"
    assert "1 (best)" in get_tab_html(installation.create_client(), url, "items")


def test_results_open_without_stored_ratings(installation, tmp_path):
    """Cover the output of the Python function `analyze`, which stored no ratings in format 1."""
    with_ratings = get_workspace(installation, "low_is_best").open_results()
    shutil.copytree(with_ratings.directory, tmp_path / "results/.stored")
    results = open_results(tmp_path / "results")
    assert results.summary.low_is_best
    for name in ("gt-grm/targets.csv", "gt-grm/category_frequencies.csv"):
        assert results.read_file(name) == with_ratings.read_file(name)


def test_messages_without_codes_keep_their_stored_text(installation):
    results = get_workspace(installation, "linked").open_results()
    stored, served = json.loads((results.directory / "results.json").read_bytes()), results.summary.model_dump()
    assert str(results.summary.recommendation) == stored["recommendation"]["en"]
    assert (served["recommendation"], served["notes"]) == (stored["recommendation"], stored["notes"])
    for name, fit in stored["models"].items():
        assert served["models"][name]["notes"] == fit["notes"]
        assert [each["label"] for each in served["models"][name]["classes"]] == [
            each["label"] for each in fit["classes"]
        ]
