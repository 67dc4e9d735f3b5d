"""Accuracy and interval coverage of evaluations' scores in the last term of simulated faculties."""

from collections.abc import Iterator

import pandas as pd
from faculties import CIRCUMSTANCES, VARIANTS, simulate_faculty
from fits import run_evaluation

FIRST_SEED = 101  # smaller seeds are for development
# By teacher count, the number of faculties of the standard variant and of each other one.
FACULTY_COUNTS = {30: (80, 8), 150: (8, 4), 3000: (1, 1)}
CASES = [
    {"variant": variant, "teachers": teachers, "seed": FIRST_SEED + index}
    for variant in VARIANTS
    for teachers, (standard_count, variant_count) in FACULTY_COUNTS.items()
    for index in range(standard_count if variant == "standard" else variant_count)
]


def run_case(variant: str, teachers: int, seed: int) -> Iterator[dict]:
    faculty = simulate_faculty(variant, teachers, seed)
    with run_evaluation(faculty.sheets, faculty.mapping, removed_circumstances=CIRCUMSTANCES) as evaluation:
        summary, scores = evaluation.summary, evaluation.teacher_scores
    scores = scores[scores["term"] == summary.term].join(faculty.scores.rename("truth"), on=["target", "scale"])
    for scale in summary.scales:
        rows = scores[scores["scale"] == scale.name]
        is_covered = rows["truth"].between(rows["lower"], rows["upper"])
        is_changed = rows["target"].isin(faculty.changed_targets)
        is_lowest = rows["truth"].rank(pct=True) <= 0.1
        yield {
            "scale": scale.name,
            "scored": scale.fit is not None,
            "handed over": scale.engine == "stan",
            "failed checks": ", ".join(scale.accuracy.failures) if scale.accuracy else "",
            "reliability": scale.fit and scale.fit.reliability,
            **{f"r2 {name}": rows[name].corr(rows["truth"]) ** 2 for name in ("raw_mean", "score", "adjusted_mean")},
            "sum of squares": rows["truth"].var(ddof=0) * len(rows),
            "rows": len(rows),
            "covered": is_covered.sum(),
            "rows changed": is_changed.sum(),
            "covered changed": is_covered[is_changed].sum(),
            "rows lowest tenth": is_lowest.sum(),
            "covered lowest tenth": is_covered[is_lowest].sum(),
        }


def _pool_faculties(scales: pd.DataFrame) -> pd.Series:
    """Return the pooled measures of `scales`. Standard errors are between faculties, whose scales are correlated.

    The unexplained variance is pooled in two ways: as residual sums of squares of a regression of the truth on the
    estimate within each faculty and scale, and as unweighted means of 1 - r2.
    """
    scales = scales.drop(columns=["scale", "failed checks"]).astype(float)
    residual_sums = (1 - scales.filter(like="r2 ")).mul(scales["sum of squares"], axis=0)
    means = scales.join(residual_sums.rename(columns=lambda name: name.replace("r2", "RSS"))).groupby("seed").mean()
    measures = {"faculties": len(means), **means[["r2 raw_mean", "r2 score", "reliability"]].mean()}
    ratios = {
        "unexplained, of raw": (means["RSS score"], means["RSS raw_mean"]),
        "unweighted": (1 - means["r2 score"], 1 - means["r2 raw_mean"]),
        "coverage": (means["covered"], means["rows"]),
    }
    for name, (numerator, denominator) in ratios.items():
        measures[name] = ratio = numerator.sum() / denominator.sum()
        measures[f"SE ({name})"] = (numerator - ratio * denominator).sem() / denominator.mean()
    measures["adjusted means: unexplained"] = means["RSS adjusted_mean"].sum() / means["RSS raw_mean"].sum()
    for subset in ("changed", "lowest tenth"):
        row_count = means[f"rows {subset}"].sum()
        measures[f"coverage, {subset}"] = means[f"covered {subset}"].sum() / row_count if row_count else None
    return pd.Series(measures, dtype=float)


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    groups = rows.groupby(["variant", "teachers"], sort=False)
    yield groups.apply(_pool_faculties)
    yield groups.agg({"scale": "size", "scored": "sum", "handed over": "sum"})
    yield rows[rows["failed checks"] != ""].value_counts(["variant", "teachers", "failed checks"]).to_frame()
