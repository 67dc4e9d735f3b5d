import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import norm

from raterlens.models.families import FAMILIES
from raterlens.models.responses import (
    build_response_table,
    compute_category_probabilities,
    compute_derivatives,
    compute_item_information,
)
from tests import reference_model


@pytest.mark.parametrize(("family", "key"), [("grm", "graded"), ("gpcm", "gpcm")])
def test_log_likelihood_matches_mirt(shared, family, key):
    reference = json.loads((shared / "data/irt_lmm_reference.json").read_text())["mirt_Science"][key]
    answers = pd.read_csv(shared / "data/mirt_Science.csv")[list(reference["coef"])].to_numpy() - 1
    coefficients = np.array(list(reference["coef"].values()))
    intercepts = coefficients[:, 1:] if family == "grm" else np.diff(coefficients[:, 1:], prepend=0)
    theta = np.linspace(-7, 7, 281)
    at_theta = compute_category_probabilities(
        build_response_table(family, -intercepts), np.outer(theta, coefficients[:, 0])
    )
    likelihood = norm.pdf(theta) / norm.pdf(theta).sum() @ at_theta[:, np.arange(4), answers].prod(axis=2)
    assert np.log(likelihood).sum() == pytest.approx(reference["logLik"], abs=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(list(FAMILIES)), st.integers(1, 20), st.floats(-25, 25), st.integers(0, 1000))
def test_probabilities_and_derivatives_match_the_definition(family, threshold_count, eta, seed):
    rng = np.random.default_rng(seed)
    # The item has fewer categories than the maximum of its questionnaire.
    thresholds = np.append(rng.uniform(0.1, 1, threshold_count).cumsum() - threshold_count / 4, np.inf)
    table, eta_column = build_response_table(family, thresholds[None]), np.full((threshold_count + 1, 1), eta)
    expected = reference_model.compute_category_probabilities(family, eta + np.array([-1e-3, 0, 1e-3]), thresholds)
    np.testing.assert_allclose(
        compute_category_probabilities(table, eta_column)[0, 0], [*expected[1], 0], rtol=1e-9, atol=1e-200
    )

    slope, curvature = compute_derivatives(table, eta_column, np.arange(threshold_count + 1, dtype=np.int8)[:, None])
    low, middle, high = np.log(expected)
    np.testing.assert_allclose(slope[:, 0], (high - low) / 2e-3, atol=1e-4)
    np.testing.assert_allclose(curvature[:, 0], (2 * middle - high - low) / 1e-6, atol=1e-4)
    assert compute_item_information(table, eta_column)[0, 0] == pytest.approx(expected[1] @ slope[:, 0] ** 2, abs=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_probabilities_sum_to_one_far_from_the_thresholds(family):
    table = build_response_table(family, np.append(np.linspace(-9, 9, 20), np.inf)[None])
    result = compute_category_probabilities(table, np.array([[-900.0], [-60], [60], [900]]))[:, 0]
    np.testing.assert_allclose(result.sum(axis=1), 1)
    assert result.argmax(axis=1).tolist() == [0, 0, 20, 20]


def test_kernel_cache_can_be_extended_by_a_later_process(tmp_path):
    for name in ("compute_category_probabilities", "compute_item_information"):
        call = f"r.{name}(r.build_response_table('grm', np.zeros((1, 1))), np.zeros((1, 1)))"
        script = f"import numpy as np, raterlens.models.responses as r; print({call}.sum())"
        environment = os.environ | {"RATERLENS_CACHE_DIR": str(tmp_path)}
        result = subprocess.check_output([sys.executable, "-c", script], env=environment)
        assert float(result) == pytest.approx(1 if name == "compute_category_probabilities" else 0.25)


def test_repeated_calls_leak_no_memory():
    table, eta = build_response_table("grm", np.zeros((1, 1))), np.zeros((20_000, 1))
    compute_item_information(table, eta)
    before = psutil.Process().memory_info().rss
    for _ in range(300):
        compute_item_information(table, eta)
    assert psutil.Process().memory_info().rss - before < 30e6  # their arrays total 480 MB
