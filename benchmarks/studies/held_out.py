"""Held-out squared error on InstEval of adjusted, shrunken and raw scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from fits import run_analysis
from reference_data import PUBLIC_DATASETS, get_shared_directory
from shrinkage import compute_shrunken_means

from raterlens.data import Mapping, ratings_from_frame

CASES = [
    {"percent": percent, "model": model, "seed": 1}
    for percent, model in [(10, "mix-grm-1"), (30, "mix-grm-1"), (30, "mix-grm-2"), (80, "mix-grm-1")]
]


def run_case(percent: int, model: str, seed: int) -> Iterator[dict]:
    file, mapping = PUBLIC_DATASETS["insteval"]
    frame = pd.read_csv(get_shared_directory() / "data" / file, dtype={"d": str})
    is_training = np.random.default_rng([seed, percent]).random(len(frame)) < percent / 100
    training = frame[is_training]
    held_out = frame[~is_training & frame["d"].isin(training["d"])]
    ratings = ratings_from_frame(training, Mapping.parse(mapping)).ratings
    with run_analysis(ratings, models=[model], seed=seed, loo=False) as results:
        fit, targets = results.summary.models[model], results.targets(model).set_index("target")
    scores = {
        "adjusted": targets["adjusted_mean"],
        "shrunken": compute_shrunken_means(training["y"], training["d"]),
        "raw": targets["raw_mean"],
    }
    for with_student in (False, True):
        squared_errors = pd.DataFrame(
            {name: _compute_errors(training, held_out, score, with_student) ** 2 for name, score in scores.items()}
        )
        gain = squared_errors["shrunken"] - squared_errors["adjusted"]
        # Ratings of one lecturer share the error of that score.
        se = (gain - gain.mean()).groupby(held_out["d"]).sum().pow(2).sum() ** 0.5 / len(gain)
        yield {
            "with the student's leniency": with_student,
            "converged": fit.converged,
            "held out": len(gain),
            **{f"squared error {name}": values.mean() for name, values in squared_errors.items()},
            "gain on shrunken x 1000": 1000 * gain.mean(),
            "its SE": 1000 * se,
        }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield (rows.drop(columns="seed").set_index(["with the student's leniency", "percent", "model"]).sort_index())


def _compute_errors(training: pd.DataFrame, held_out: pd.DataFrame, score: pd.Series, with_student: bool) -> pd.Series:
    """Return the held-out errors of `score`; `with_student` also subtracts each student's shrunken mean residual."""
    errors = held_out["y"] - held_out["d"].map(score)
    if not with_student:
        return errors
    leniency = compute_shrunken_means(training["y"] - training["d"].map(score), training["s"])
    return errors - held_out["s"].map(leniency).fillna(0)
