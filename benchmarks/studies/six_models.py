"""All six mixtures on surveys of one, two and three classes: their ranking, stacking and recommendation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import populations
from fits import run_analysis
from reference_data import import_simulated_ratings, load_simulator

TEACHER_COUNTS = {1: 100, 3: 285}  # by class count; 100 teachers are too few to establish a third class
SHARES = {1: {"extreme_share": 0}, 3: {"extreme_share": 0.3, "midpoint_share": 0.25}}
# The families alternate. The sampler and its stopping rules were developed on seeds up to 16.
CASES = [
    {"classes": classes, "family": ("gpcm", "grm")[seed % 2], "seed": seed}
    for classes, seeds in {2: range(17, 27), 1: (17, 18), 3: (17, 18)}.items()
    for seed in seeds
]


def run_case(classes: int, family: str, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng(seed)
    if classes == 2:
        frame = load_simulator().survey(rng, 1.0, family)[0]
    else:
        teacher_count = TEACHER_COUNTS[classes]
        frame = populations.simulate_linked_survey(rng, "none", teacher_count, 12, family, **SHARES[classes]).frame
    with run_analysis(import_simulated_ratings(frame), seed=seed) as results:
        summary = results.summary
    true_model = f"mix-{family}-{classes}"
    for name, fit in summary.models.items():
        yield {
            "model": name,
            "converged": fit.converged,
            "ranked and stacked": name in {row.model for row in summary.ranking} & set(summary.stacking["all"]),
            "true one recommended": summary.recommended == true_model,
            "ELPD over the true model's": fit.loo.elpd - summary.models[true_model].loo.elpd,
            "CPU seconds": fit.cpu_seconds + fit.scoring_cpu_seconds,
        }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    measures = {"converged": "sum", "ranked and stacked": "sum", "true one recommended": "all", "CPU seconds": "sum"}
    datasets = rows.groupby(list(CASES[0])).agg(measures)
    two_class_seconds = rows[rows["model"] == "mix-grm-2"].set_index(list(CASES[0]))["CPU seconds"]
    yield datasets.assign(**{"times mix-grm-2": datasets["CPU seconds"] / two_class_seconds})
    measures = {"converged": ["sum", "count"], "ELPD over the true model's": ["mean", "max"], "CPU seconds": "mean"}
    yield rows.groupby(["classes", "family", "model"]).agg(measures)
