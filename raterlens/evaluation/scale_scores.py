"""The part of one scale's results that comes from the draws of its fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.estimates import Estimate, compute_interval_bounds, compute_quantiles
from raterlens.evaluation.comparisons import compare_with_similar, find_last_runs
from raterlens.evaluation.scale_data import LONG_RUN, ScaleData
from raterlens.evaluation.scorer import LONG_RUN_EFFECTS, TERM_EFFECTS, TermScorer
from raterlens.evaluation.stored import QUANTILE_PROBABILITIES
from raterlens.evaluation.summary import CircumstanceEffect, FitSummary
from raterlens.evaluation.table_files import load_table, save_table
from raterlens.formats import read_stored_json
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.reliability.components import apply_finite_population_sds, compute_variance_components
from raterlens.scoring.comparisons import summarize_differences
from raterlens.scoring.level_shares import compute_level_shares
from raterlens.scoring.scores import compute_local_reliability

MAX_DRAW_COUNT = 1200
SCORE_COLUMNS = ["adjusted_mean", "adjusted_lower", "adjusted_upper", "score", "lower", "upper"]
TABLE_NAMES = ("blocks", "teachers", "circumstance_parts")


@dataclass(frozen=True)
class ScaleScores:
    summary: FitSummary
    blocks: pd.DataFrame  # a row for each of `ScaleData.scored_blocks`
    teachers: pd.DataFrame  # a row for each of `ScaleData.teacher_totals`
    circumstance_parts: pd.DataFrame  # a row per scored block, and a column per circumstance
    quantiles: Floats  # (scored block, quantile)

    def save(self, directory: Path) -> None:
        (directory / "summary.json").write_text(self.summary.model_dump_json(), encoding="utf-8")
        for name in TABLE_NAMES:
            save_table(getattr(self, name), directory / f"{name}.zip")
        np.save(directory / "quantiles.npy", self.quantiles)

    @classmethod
    def load(cls, directory: Path) -> Self:
        summary = read_stored_json(FitSummary, directory / "summary.json")
        blocks, teachers, parts = (load_table(directory / f"{name}.zip") for name in TABLE_NAMES)
        return cls(summary, blocks, teachers, parts, np.load(directory / "quantiles.npy"))


def score_scale(data: ScaleData, posterior: Posterior, draws: Parameters) -> ScaleScores:
    """Summarize the scores, comparisons and reliability of `data` from the `draws` of its `posterior`."""
    draws = draws[:: -(-len(draws) // MAX_DRAW_COUNT)]
    scorer, interval = TermScorer(data, posterior, draws), data.window.options.interval
    current, (last_runs, earlier) = data.scored_blocks, find_last_runs(data)
    all_latent, all_adjusted = scorer.compute_block_scores(pd.concat([current, earlier], join="inner"))
    latent, adjusted = all_latent[: len(current)], all_adjusted[: len(current)]
    blocks = _summarize_scores(latent, adjusted, interval)

    parts, which_questions = scorer.decompose_adjustments()
    blocks["circumstances"], blocks["which_questions"] = parts.sum(axis=1), which_questions
    blocks["pooling"] = blocks["adjusted_mean"] - data.compute_raw_means(current) - parts.sum(axis=1) - which_questions

    groups, group_means = compare_with_similar(data, adjusted)
    run_means = np.full_like(adjusted, np.nan)
    if len(earlier):
        run_codes, rows = pd.factorize(earlier["row"])
        run_means[rows] = compute_level_shares(run_codes, np.arange(len(earlier))) @ all_adjusted[len(current) :]
    last_runs[["previous_lower", "previous_upper"]] = compute_interval_bounds(run_means.T, interval).T
    for name, columns, means in (("similar", groups, group_means), ("previous", last_runs, run_means)):
        differences = summarize_differences((adjusted - means).T, data.ratings.items[0].direction, interval, name)
        differences[f"{name}_mean"] = means.mean(axis=1)
        blocks = blocks.join([columns, differences.where(differences[f"{name}_mean"].notna(), axis=0)])

    teachers, reliability, long_run_reliability = _score_teachers(scorer, interval)
    components = compute_variance_components(posterior, apply_finite_population_sds(posterior, draws))
    summary = FitSummary(
        reliability=reliability,
        long_run_reliability=long_run_reliability,
        offering_reliability=_compute_reliability(latent[~current["offering"].duplicated().to_numpy()]),
        adjusted_mean=float(data.average_over_offerings(blocks["adjusted_mean"].to_numpy())),
        standard_deviations={name: Estimate.from_draws(np.sqrt(each), interval) for name, each in components.items()},
        circumstance_effects=_summarize_circumstances(posterior, draws, interval),
    )
    names = [covariate.name for covariate in posterior.predictors.covariates]
    quantiles = compute_quantiles(adjusted.T, QUANTILE_PROBABILITIES).T.astype(np.float32)
    return ScaleScores(summary, blocks, teachers, pd.DataFrame(parts, columns=names), quantiles)


def _score_teachers(scorer: TermScorer, interval: float) -> tuple[pd.DataFrame, float | None, float | None]:
    """Return the teachers' table, and the reliability in the term and in the long run among the term's teachers."""
    totals = scorer.data.teacher_totals
    in_term = totals["term"] == scorer.data.window.evaluated_term_index
    is_long_run, tables, reliabilities = totals["term"] == LONG_RUN, [], []
    for is_selected, effects in ((~is_long_run, TERM_EFFECTS), (is_long_run, LONG_RUN_EFFECTS)):
        latent = scorer.compute_latent_scores(totals["unit"][is_selected].to_numpy(), effects)
        adjusted = scorer.compute_adjusted_scores(latent, effects) if len(latent) else latent
        tables.append(_summarize_scores(latent, adjusted, interval).set_axis(totals.index[is_selected]))
        is_current = in_term | (is_long_run & totals["target"].isin(totals["target"][in_term]))
        reliabilities.append(_compute_reliability(latent[is_current[is_selected].to_numpy()]))
    return pd.concat(tables).sort_index(), reliabilities[0], reliabilities[1]


def _summarize_scores(latent: Floats, adjusted: Floats, interval: float) -> pd.DataFrame:
    columns = [
        column
        for draws in (adjusted, latent)
        for column in (draws.mean(axis=1).astype(float), *compute_interval_bounds(draws.T, interval))
    ]
    return pd.DataFrame(dict(zip(SCORE_COLUMNS, columns, strict=True)))


def _compute_reliability(latent: Floats) -> float | None:
    """Return the reliability of `latent`, shape (row, draw); None unless at least two rows differ."""
    if len(latent) < 2 or not np.ptp(latent[:, 0]):
        return None
    return max(float(compute_local_reliability(latent.T).mean()), 0.0)


def _summarize_circumstances(posterior: Posterior, draws: Parameters, interval: float) -> list[CircumstanceEffect]:
    levels = {covariate.name: covariate.levels for covariate in posterior.predictors.covariates}
    return [
        CircumstanceEffect(
            circumstance=column.covariate,
            level=column.level,
            reference_level=next(iter(levels[column.covariate]), None),
            estimate=Estimate.from_draws(draws.effects[:, index].astype(float) / column.unit, interval),
        )
        for index, column in enumerate(posterior.predictors.columns)
    ]
