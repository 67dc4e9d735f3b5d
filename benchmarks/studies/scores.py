"""Interval coverage of scores, their error compared with raw means, and the accuracy of reliability estimates."""

from collections.abc import Iterator
from functools import partial
from zlib import crc32

import numpy as np
import pandas as pd
import populations
from fits import run_analysis
from reference_data import import_simulated_ratings
from shrinkage import compute_oracle_means, compute_shrunken_means

from raterlens.reliability.dstudy import Plan


def build_observation_simulator(
    teachers: int, observers: int, observers_each: int, lessons: int, items: int
) -> partial:
    sizes = {"observers": observers, "observers_each": observers_each, "lessons": lessons, "items": items}
    return partial(populations.simulate_observations, teachers=teachers, **sizes)


MISSPECIFICATIONS = ("skewed", "lenient-choose-some", "lenient-choose-good")
# The simulation, the model, and the numbers of data sets without a misspecification and with each.
DESIGNS = {
    "linked": (partial(populations.simulate_linked_survey, teachers=80, items=12), "mix-grm-2", 16, 10),
    "linked-no-selection": (partial(populations.simulate_linked_survey, teachers=80, items=12), "mix-grm-2", 10, 5),
    "linked-large": (partial(populations.simulate_linked_survey, teachers=300, items=12), "mix-grm-2", 3, 0),
    "anonymous": (partial(populations.simulate_anonymous_survey, teachers=80, items=8), "gt-grm", 16, 5),
    "observed-sparse": (build_observation_simulator(80, 12, 2, 3, 8), "gt-gpcm", 16, 6),
    "observed-crossed": (build_observation_simulator(34, 4, 4, 6, 10), "gt-gpcm", 16, 0),
    "observed-planned": (build_observation_simulator(68, 2, 2, 3, 10), "gt-gpcm", 16, 0),
    "observed-short": (build_observation_simulator(500, 2, 2, 2, 3), "gt-gpcm", 4, 0),
}
NO_SELECTION_SUFFIX = "-no-selection"  # of a design that fits the data of another with Bee and Koch's model
DSTUDY_PLAN = Plan(counts={"rater": 2, "occasion": 3})
CASES = [
    {"design": design, "misspecification": misspecification, "seed": seed + 1}
    for design, (*_, well_specified_count, misspecified_count) in DESIGNS.items()
    for misspecification in ("none", *MISSPECIFICATIONS)
    for seed in range(well_specified_count if misspecification == "none" else misspecified_count)
]


def run_case(design: str, misspecification: populations.Misspecification, seed: int) -> Iterator[dict]:
    simulate, model, *_ = DESIGNS[design]
    data_name = f"{design.removesuffix(NO_SELECTION_SUFFIX)} {misspecification}"
    simulated = simulate(np.random.default_rng([seed, crc32(data_name.encode())]), misspecification)
    options = {"models": [model], "seed": seed, "loo": False, "selection": not design.endswith(NO_SELECTION_SUFFIX)}
    frame = simulated.frame
    with run_analysis(import_simulated_ratings(frame), **options) as results:
        fit, targets = results.summary.models[model], results.targets(model).set_index("target")
        planned = results.dstudy(model).predict(DSTUDY_PLAN) if design == "observed-crossed" else None
    truth = simulated.truth.loc[targets.index]
    fit_fields = {
        "converged": fit.converged,
        "CPU seconds": fit.cpu_seconds + fit.scoring_cpu_seconds,
        "selection reported": bool(fit.selection and fit.selection.pattern),
        "reliability": fit.reliability.mean,
        "latent-only": fit.latent_reliability.mean,
        "D-study for 2 x 3": planned.reliability.mean if planned else np.nan,
    }
    # The ratings of one course or lesson are not independent, so shrinkage is applied to their mean.
    unit = next(name for name in ("course", "lesson", "student") if name in frame)
    means = frame.filter(regex=r"^q\d+$").mean(axis=1).groupby([frame["teacher"], frame[unit]]).mean()
    targets["shrunken"] = compute_shrunken_means(means, means.index.get_level_values("teacher"))
    for row in targets.join(truth.add_prefix("true ")).to_dict("records"):
        yield fit_fields | row


def _compute_metrics(targets: pd.DataFrame) -> pd.Series:
    """Return coverage, RMSE and squared correlations for the `targets` of one data set."""
    answer, score = targets["true answer"], targets["true score"]
    estimates = {
        "adjusted": targets["adjusted_mean"],
        "raw": targets["raw_mean"],
        "shrunken": targets["shrunken"],
        "best shrunken": compute_oracle_means(targets["raw_mean"], targets["ratings"], answer),
    }
    is_covered = answer.between(targets["adjusted_lower"], targets["adjusted_upper"])
    is_low, is_high = score.rank(pct=True) <= 0.1, score.rank(pct=True) > 0.9
    measures = {
        "latent covered": score.between(targets["lower"], targets["upper"]).mean(),
        "adjusted covered": is_covered.mean(),
        "lowest tenth covered": is_covered[is_low].mean(),
        "highest tenth covered": is_covered[is_high].mean(),
        **{f"error {name}": np.mean((estimate - answer) ** 2) ** 0.5 for name, estimate in estimates.items()},
        **{f"r2 {name}": estimate.corr(answer) ** 2 for name, estimate in estimates.items()},
        "interval width": (targets["adjusted_upper"] - targets["adjusted_lower"]).mean(),
        "r2 latent": targets["score"].corr(score) ** 2,
    }
    return pd.concat([targets.iloc[0]["converged":"D-study for 2 x 3"], pd.Series(measures)]).astype(float)


def build_tables(targets: pd.DataFrame) -> Iterator[pd.DataFrame]:
    rows = targets.groupby(["design", "misspecification", "seed"], sort=False).apply(_compute_metrics)
    rows["error: gain on best shrunken"] = rows["error best shrunken"] - rows["error adjusted"]
    rows["r2: gain on shrunken"] = rows["r2 adjusted"] - rows["r2 shrunken"]
    rows["r2 latent - reliability"] = rows["r2 latent"] - rows["reliability"]
    groups = rows.groupby(["design", "misspecification"], sort=False)
    yield groups.agg(
        {"converged": ["sum", "count"], "CPU seconds": "mean", "selection reported": "sum", "interval width": "mean"}
    )
    yield groups[list(rows.filter(like="covered"))].agg(["mean", "sem"])
    for measure in ("error", "r2"):
        [gain] = rows.filter(like=f"{measure}: gain")
        names = [f"{measure} {name}" for name in ("raw", "shrunken", "best shrunken", "adjusted")]
        yield groups.agg(dict.fromkeys(names, "mean") | {gain: ["mean", "sem"]})
    names = ["r2 latent", "reliability", "latent-only", "D-study for 2 x 3"]
    yield groups.agg(dict.fromkeys(names, "mean") | {"r2 latent - reliability": "sem"})
