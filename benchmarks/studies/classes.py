"""Recovery of the number of classes in small surveys, and calibration of the raters' class probabilities."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import populations
from fits import run_analysis
from reference_data import import_simulated_ratings
from scipy.optimize import brentq
from scipy.special import expit, logit

FAMILIES = ("grm", "gpcm")  # a family's index seeds its simulations
TEACHER_COUNT, ITEM_COUNT = 50, 12
# The seeds by percentage of extreme responders. The sampler was tuned on seeds below 10.
SEEDS = {38: range(11, 21), 8: range(11, 13)}
CASES = [
    {"family": family, "percent": percent, "seed": seed}
    for percent, seeds in SEEDS.items()
    for family, seed in product(FAMILIES, seeds)
]


def run_case(family: str, percent: int, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng([seed, percent, FAMILIES.index(family)])
    simulated = populations.simulate_linked_survey(rng, "none", TEACHER_COUNT, ITEM_COUNT, family, percent / 100)
    one_class, two_classes = f"mix-{family}-1", f"mix-{family}-2"
    with run_analysis(import_simulated_ratings(simulated.frame), models=[one_class, two_classes], seed=seed) as results:
        summary, raters = results.summary, results.raters(two_classes)
    fit = summary.models[two_classes]
    yield {
        "converged": fit.converged,
        "recommended": summary.recommended == two_classes,
        "ELPD over one class": fit.loo.elpd - summary.models[one_class].loo.elpd,
        "CPU seconds": fit.cpu_seconds,
    }
    if "p_class_1" in raters:
        is_first = raters["rater"].map(simulated.classes) == 1
        for probability, is_in_class in zip(raters["p_class_1"], is_first, strict=True):
            yield {"probability": probability, "in the class": float(is_in_class)}


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    fits = rows.dropna(subset="converged").astype({"converged": bool, "recommended": bool})
    measures = {"converged": ["sum", "count"], "recommended": "sum", "ELPD over one class": ["mean", "min"]}
    yield fits.groupby(["percent", "family"]).agg(measures | {"CPU seconds": "mean"})
    raters = rows.dropna(subset="probability")
    yield _build_calibration_table(raters)
    # This shows how much of the error comes from estimating each survey's class share.
    shifted = raters.groupby(list(CASES[0]))["probability"].transform(lambda p: _shift_to_share(p, p.name[1] / 100))
    yield _build_calibration_table(raters.assign(probability=shifted))


def _shift_to_share(probabilities: pd.Series, share: float) -> pd.Series:
    """Multiply all odds by the factor that makes `share` the mean of `probabilities`."""
    log_odds = logit(probabilities)
    return expit(log_odds + brentq(lambda shift: expit(log_odds + shift).mean() - share, -20, 20))


def _build_calibration_table(raters: pd.DataFrame) -> pd.DataFrame:
    # Raters of one data set share the error of its class parameters, so standard errors are clustered by data set.
    raters = raters.assign(error=raters["in the class"] - raters["probability"])
    raters["bin"] = pd.cut(raters["probability"], [-0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
    by_bin = raters.groupby(["percent", "bin"], observed=True)
    raters["residual"] = raters["error"] - by_bin["error"].transform("mean")
    sums = raters.groupby(["percent", "bin", "family", "seed"], observed=True)["residual"].sum()
    table = by_bin[["probability", "in the class", "error"]].mean().assign(raters=by_bin.size())
    return table.assign(se=(sums**2).groupby(["percent", "bin"], observed=True).sum() ** 0.5 / by_bin.size())
