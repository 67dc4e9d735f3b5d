"""Exact leave-one-out refits against importance sampling."""

import numpy as np
import pytest

from raterlens.comparison.exact_loo import compute_exact_elpd
from raterlens.comparison.loo import compute_psis_loo
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.inference.stan.engine import StanEngine
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import simulate_survey
from raterlens.models.specification import MODELS


@pytest.mark.slow
@pytest.mark.parametrize(("raters", "unit"), [(55, "rater"), (20, "rating")])
def test_refit_agrees_with_reliable_importance_sampling(raters, unit, tmp_path):
    rng = np.random.default_rng(2)
    ratings = simulate_survey(rng, targets=6, raters=raters, items=tuple("abcd"), widths=(1.5,)).ratings
    posterior = Posterior.from_ratings(ratings, MODELS["mix-grm-1"])
    pointwise, _ = StanEngine().refit(
        posterior,
        lambda draws: compute_marginals(posterior, draws, lambda _: None).log_likelihood.T,
        3000,
        200,
        rng,
        tmp_path,
    )
    assert len(pointwise) == (raters if unit == "rater" else ratings.size)
    loo = compute_psis_loo(pointwise.T[None])
    # The unit with the largest p_loo, so that a refit that wrongly included it would fail the test.
    unit_index = np.argmax(loo.p_loo * (loo.pareto_k < 0.5))
    exact = compute_exact_elpd(StanEngine(), posterior, unit_index, rng, tmp_path)
    error = np.hypot(exact.mcse, loo.mcse[unit_index])
    assert abs(exact.elpd - loo.elpd[unit_index]) < 3.5 * error < loo.p_loo[unit_index] / 2
