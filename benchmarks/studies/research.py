"""Bias and interval coverage of the estimates for research questions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from fits import run_analysis

from raterlens.estimates import Estimate
from raterlens.research import examples

SEPARATE, SHARED = "sources-correlated-separate", "sources-correlated-shared"


def analyze_study(study: examples.SimulatedStudy, seed: int, **options: object) -> tuple:
    with run_analysis(study.ratings, study.pupils, seed=seed, **options) as results:
        return results.summary, {name: results.load_answers(name) for name in results.summary.models}


def evaluate_estimate(name: str, estimate: Estimate, truth: float, spread: float = 1.0) -> dict[str, float]:
    """Return the estimate divided by `spread`, and whether its interval covers `truth * spread`.

    Slopes are per sample standard deviation of the teachers' true scores, `spread`, which is not exactly 1.
    """
    is_covered = estimate.lower <= truth * spread <= estimate.upper
    return {f"{name}, truly {truth}": estimate.mean / spread, f"{name} covered": is_covered}


def run_training_study(seed: int) -> dict[str, float]:
    study = examples.simulate_training_study(np.random.default_rng([seed, 1]))
    summary, answers = analyze_study(study, seed, covariates=["Phase"], loo=False)
    effect = answers["gt-gpcm"].covariates[0].estimate
    return {"converged": summary.models["gt-gpcm"].converged} | evaluate_estimate("after minus before", effect, 0.6)


def run_pupil_study(seed: int) -> dict[str, float]:
    study = examples.simulate_pupil_study(np.random.default_rng([seed, 2]), teachers=51, pupils=953)
    summary, answers = analyze_study(study, seed, interactions=["Support"], loo=False)
    fit, regression = summary.models["gt-gpcm"], answers["gt-gpcm"].pupils
    (slope, *_, interaction), spread = regression.effects, study.scores.std(ddof=1)
    row = {"converged": fit.converged, "reliability": fit.reliability.mean}
    row |= evaluate_estimate("joint slope", slope.estimate, 4, spread)
    row |= evaluate_estimate("sum-score slope", slope.from_sum_scores, 4, spread)
    return (
        row
        | evaluate_estimate("interaction", interaction.estimate, 2, spread)
        | evaluate_estimate("ICC", regression.icc, 0.1)
    )


def run_source_study(seed: int) -> dict[str, float]:
    """Fit both source models. The sources share their items if `seed` is even."""
    has_same_items = seed % 2 == 0
    study = examples.simulate_source_study(np.random.default_rng([seed, 3]), same_items=has_same_items)
    summary, answers = analyze_study(study, seed, models=[SEPARATE, SHARED])
    separate, shared = summary.models[SEPARATE], summary.models[SHARED]
    kind = "same items" if has_same_items else "own items"
    row = {
        "both converged": separate.converged and shared.converged,
        f"{kind}: separate recommended": summary.recommended == SEPARATE,
        f"{kind}: ELPD, separate minus shared": separate.loo.elpd - shared.loo.elpd,
        f"{kind}: DIC prefers separate": answers[SEPARATE].sources.dic.dic < answers[SHARED].sources.dic.dic,
    }
    for pair in answers[SHARED if has_same_items else SEPARATE].sources.pairs:
        truth = examples.SOURCE_CORRELATIONS[
            examples.EXAMPLE_SOURCES.index(pair.first), examples.EXAMPLE_SOURCES.index(pair.second)
        ]
        row |= evaluate_estimate(f"{pair.first} with {pair.second}", pair.correlation, truth)
    return row


QUESTIONS = {run_training_study: 40, run_pupil_study: 28, run_source_study: 20}  # with their numbers of data sets
CASES = [
    {"question": run_study.__name__, "seed": seed + 1}
    for run_study, dataset_count in QUESTIONS.items()
    for seed in range(dataset_count)
]


def run_case(question: str, seed: int) -> Iterator[dict]:
    [selected_study] = [run_study for run_study in QUESTIONS if run_study.__name__ == question]
    for measure, value in selected_study(seed).items():
        yield {"measure": measure, "value": float(value)}


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.groupby(["question", "measure"], sort=False)["value"].agg(["mean", "sem", "count"])
