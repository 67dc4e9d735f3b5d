"""Agreement of PSIS-LOO with refits that leave out each rater, or each rating."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import populations
from fits import sample_models
from reference_data import import_simulated_ratings

from raterlens.analysis import Options
from raterlens.comparison.exact_loo import compute_exact_elpd
from raterlens.comparison.loo import compute_k_threshold, compute_psis_loo
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.convergence import select_thinned_indices
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.inference.stan.engine import StanEngine

CASES = [{"model": model, "seed": 1} for model in ("mix-grm-1", "mix-grm-2", "gt-gpcm")]


def run_case(model: str, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng(seed)
    if model == "gt-gpcm":
        sizes = {"teachers": 8, "observers": 3, "observers_each": 3, "lessons": 2, "items": 5}
        frame = populations.simulate_observations(rng, "none", **sizes).frame
    else:
        frame = populations.simulate_linked_survey(rng, "none", teachers=10, items=5).frame
    [fit] = sample_models(import_simulated_ratings(frame), Options(models=[model], seed=seed))
    draws = fit.draws[select_thinned_indices(fit.draws, 250)]
    log_likelihood = compute_marginals(fit.posterior, draws, lambda _: None).log_likelihood
    loo = compute_psis_loo(log_likelihood.reshape(CHAIN_COUNT, 250, -1))
    with tempfile.TemporaryDirectory() as temporary_directory:
        for unit, k in enumerate(loo.pareto_k):
            exact = compute_exact_elpd(StanEngine(), fit.posterior, unit, rng, Path(temporary_directory))
            yield {
                "converged": fit.convergence.converged,
                "k above threshold": k > compute_k_threshold(len(log_likelihood)),
                "in sample": loo.elpd[unit] + loo.p_loo[unit],
                "PSIS": loo.elpd[unit],
                "exact": exact.elpd if exact else np.nan,
                "variance": loo.mcse[unit] ** 2 + exact.mcse**2 if exact else np.nan,
            }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.groupby("model").agg(
        converged=("converged", "all"), units=("PSIS", "count"), refitted=("exact", "count")
    )
    rows = rows.dropna().assign(distance=(rows["PSIS"] - rows["exact"]).abs())
    yield rows.groupby(["model", "k above threshold"]).agg(
        units=("PSIS", "count"),
        in_sample=("in sample", "sum"),
        psis=("PSIS", "sum"),
        exact=("exact", "sum"),
        monte_carlo_error=("variance", lambda variances: variances.sum() ** 0.5),
        median_distance=("distance", "median"),
        largest_distance=("distance", "max"),
    )
