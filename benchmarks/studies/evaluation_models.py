"""Accuracy, convergence and cost of the candidate models for evaluations of linked surveys."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from fits import sample_models
from populations import simulate_linked_terms
from reference_data import import_simulated_ratings

from raterlens.analysis import Options
from raterlens.data.effects import MIXTURE_EFFECTS
from raterlens.estimates import compute_interval_bounds

MODELS = ("gt-grm", "mix-grm-1", "mix-grm-2")
CASES = [
    {"items": items, "extreme_percent": percent, "seed": seed}
    # Coverage has a standard deviation of about 0.07 between data sets of this size.
    for items, percent, seed_count in [(4, 38, 8), (4, 0, 4), (10, 38, 8)]
    for seed in range(1, seed_count + 1)
]


def run_case(items: int, extreme_percent: int, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng([seed, items, extreme_percent])
    simulated = simulate_linked_terms(rng, teachers=30, terms=3, items=items, extreme_share=extreme_percent / 100)
    ratings = import_simulated_ratings(simulated.frame)
    truth = simulated.truth["score"][list(ratings.target.labels)].to_numpy()
    last_term_rows = np.flatnonzero(ratings.term.codes == ratings.term.size - 1)
    rows = last_term_rows[np.unique(ratings.target.codes[last_term_rows], return_index=True)[1]]
    for fit in sample_models(ratings, Options(models=MODELS, seed=seed, terms=MIXTURE_EFFECTS)):
        scores = sum(
            fit.draws.effects[:, fit.posterior.layout.get_level_slice(effect.name)][:, effect.codes[rows]]
            for effect in fit.posterior.effects
            if effect.name in ("target", "target:term")
        )
        lower, upper = compute_interval_bounds(scores, 0.9)
        yield {
            "model": fit.posterior.model.name,
            "converged": not fit.convergence.failures,
            "CPU seconds": fit.cpu_seconds,
            "r2": np.corrcoef(scores.mean(axis=0), truth)[0, 1] ** 2,
            "mean squared error": np.var(scores.mean(axis=0) - truth),
            "covered": np.mean((lower <= truth) & (truth <= upper)),
            "interval width": np.median(upper - lower),
        }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.drop(columns="seed").groupby(["items", "extreme_percent", "model"]).mean()
    yield rows.groupby("model")[["r2", "covered"]].agg(["mean", "sem"])
