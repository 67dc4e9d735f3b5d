"""Convergence and CPU time on inputs of varied dimensions. The results are in docs/speed.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from fits import run_analysis
from reference_data import import_simulated_ratings, load_public_ratings, load_simulator

from raterlens.data import Item, Ratings
from raterlens.models.simulation import draw_answers, simulate_survey


def simulate_ratings(items: int = 10, categories: int = 5, missing: float = 0.0) -> Ratings:
    """Simulate about 1,500 ratings of 100 teachers by 500 students, half of whom favour the extreme categories."""
    rng = np.random.default_rng([items, categories])
    simulated = simulate_survey(rng, targets=100, raters=500, items=("",))
    ratings, classes = simulated.ratings, simulated.classes[simulated.ratings.rater.codes]
    level = simulated.scores[ratings.target.codes] + rng.normal(0, 0.8, 500)[ratings.rater.codes]
    eta = np.outer(level + rng.normal(size=ratings.size), rng.lognormal(0, 0.2, items))
    location, steps = rng.normal(-1, 0.4, (items, 1)), np.linspace(-2.5, 2.5, categories + 1)[1:-1]
    narrow, wide = (draw_answers(rng, "grm", location + width * steps, eta) for width in (1, 2.2))
    is_missing = (rng.random(eta.shape) < missing) & (np.arange(items) > 0)
    scale = tuple(Item(f"q{k}", tuple(np.arange(1.0, categories + 1))) for k in range(items))
    return replace(ratings, answers=np.where(is_missing, -1, np.where(classes[:, None], wide, narrow)), items=scale)


def simulate_anonymous_ratings() -> Ratings:
    return import_simulated_ratings(load_simulator().anonymous(np.random.default_rng(7), 1.0, "grm")[0])


INPUTS: dict[str, tuple[Callable[[], Ratings], str]] = {
    "4-items": (lambda: simulate_ratings(items=4), "mix-grm-2"),
    "40-items": (lambda: simulate_ratings(items=40), "mix-grm-2"),
    "2-categories": (lambda: simulate_ratings(categories=2), "mix-gpcm-1"),
    "11-categories": (lambda: simulate_ratings(categories=11), "mix-grm-2"),
    "30-percent-missing": (lambda: simulate_ratings(missing=0.3), "mix-grm-2"),
    "anonymous": (simulate_anonymous_ratings, "gt-grm"),
    "turkiye": (partial(load_public_ratings, "turkiye"), "gt-grm"),
    "insteval": (partial(load_public_ratings, "insteval"), "mix-grm-1"),
    "insteval-2": (partial(load_public_ratings, "insteval"), "mix-grm-2"),
    "immer05": (partial(load_public_ratings, "immer05"), "gt-gpcm"),
}
CASES = [{"data": data, "seed": 1} for data in INPUTS]


def run_case(data: str, seed: int) -> Iterator[dict]:
    load_ratings, model = INPUTS[data]
    with run_analysis(ratings := load_ratings(), models=[model], seed=seed, loo=False) as results:
        fit = results.summary.models[model]
    fields = {"converged", "max_rhat", "gradients", "cpu_seconds", "scoring_cpu_seconds"}
    yield {"model": model, "ratings": ratings.size} | fit.model_dump(include=fields)


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.drop(columns="seed").set_index("data")
