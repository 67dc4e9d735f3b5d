"""The parts of scoring that compute a model's scores, tables and reliability."""

from typing import Any

import numpy as np
import pandas as pd

from raterlens.analysis.cross_validation import compute_dic
from raterlens.analysis.score_likelihood import LOO_DRAWS, load_marginals
from raterlens.analysis.step_context import AnalysisContext
from raterlens.arrays import Floats
from raterlens.diagnostics.mixing import write_mixing_tables
from raterlens.diagnostics.predictive import run_predictive_checks
from raterlens.estimates import Estimate
from raterlens.inference.chain_diagnostics import compute_mean_ess
from raterlens.inference.convergence import select_thinned_indices
from raterlens.inference.quadrature.marginals import Marginals
from raterlens.models.calibration import Calibration
from raterlens.models.parameters import Parameters
from raterlens.reliability.components import apply_finite_population_sds
from raterlens.reliability.fitted import compute_reliability
from raterlens.research.answers import Answers
from raterlens.research.regressions import estimate_covariate_effects, summarize_pupil_regression
from raterlens.research.source_comparison import compare_sources
from raterlens.results.parameter_summaries import summarize_classes, summarize_items, summarize_variances
from raterlens.results.selection import summarize_selection
from raterlens.results.summary import LocalCoefficients
from raterlens.scoring.breakdown import build_breakdown_tables, compute_subject_adjustment
from raterlens.scoring.departments import build_departments_table
from raterlens.scoring.labels import convert_to_questionnaire_numbers, label_facets, summarize_scope
from raterlens.scoring.raters import build_rater_tables
from raterlens.scoring.scores import Scorer, build_targets_table, compute_raw_means
from raterlens.tables import write_table

SCORE_DRAWS = 300  # per chain; see LOO_DRAWS
# Each draw of reliability solves a linear system in all levels. Large data sets have a narrow posterior, and need few.
RELIABILITY_DRAW_RANGE, LEVELS_TIMES_DRAWS = (25, 100), 500_000  # per chain


def write_tables(context: AnalysisContext) -> dict[str, Any]:
    """Write the scores, the checks and the research answers, and return the corresponding fields of `ModelSummary`."""
    posterior, interval, scorer = context.posterior, context.workspace.options.interval, context.scorer
    draws, marginals = apply_finite_population_sds(posterior, context.load_fit().draws), load_marginals(context)
    _write_research_answers(context, draws, marginals)
    if posterior.sources:  # they need not measure the same construct, so their comparison yields no single score
        return {}
    if posterior.model.kind == "gt" and not posterior.has_fixed_items:
        text = Calibration.from_draws(posterior.model, posterior.ratings.items, draws).model_dump_json(indent=1)
        (context.output_directory / "calibration.json").write_text(text, encoding="utf-8")
    tables = run_predictive_checks(posterior, draws, context.rng, interval)
    if rater_tables := build_rater_tables(posterior, draws, marginals, interval):
        tables["raters"], tables["unusual_pairs"] = rater_tables
    fields, decomposition = _summarize_parameters(context, draws, marginals), scorer.decompose_scores(draws, marginals)
    latent, level = context.compute_latent_scores(draws), _compute_population_mean(scorer, draws)
    indices = select_thinned_indices(draws, SCORE_DRAWS)
    # This frees the other draws of all effects, which may take hundreds of megabytes.
    draws = draws[indices]
    del marginals
    adjusted = scorer.compute_adjusted_scores(draws, latent[indices].astype(float))
    which_courses = compute_subject_adjustment(scorer, draws, adjusted)
    tables |= {f"{by}s": table for by, table in build_breakdown_tables(scorer, draws, adjusted, interval).items()}
    del draws
    ratings = posterior.ratings
    latent += level[:, None]
    tables["targets"] = build_targets_table(ratings, latent, adjusted, decomposition, interval, which_courses)
    if ratings.department:
        tables["departments"] = build_departments_table(ratings, compute_raw_means(ratings), adjusted, interval)
    _write_score_files(context, tables, latent[indices], adjusted)
    return fields | {"max_mcse": compute_max_mcse(latent)}


def _write_research_answers(context: AnalysisContext, draws: Parameters, marginals: Marginals) -> None:
    """Write research.json if the analysis has a research question."""
    posterior, options, rng = context.posterior, context.workspace.options, context.rng
    if posterior.sources:
        answers = Answers(sources=compare_sources(posterior, draws, compute_dic(marginals), options.interval, rng))
    elif options.covariates or posterior.pupils:
        answers = Answers(
            covariates=estimate_covariate_effects(context.scorer, draws, options.contrasts, options.interval),
            removed_covariates=list(options.removed_covariates),
            pupils=posterior.pupils
            and summarize_pupil_regression(posterior, posterior.pupils, draws, options.interval, rng),
        )
    else:
        return
    (context.output_directory / "research.json").write_text(answers.model_dump_json(indent=1), encoding="utf-8")


def _summarize_parameters(context: AnalysisContext, draws: Parameters, marginals: Marginals) -> dict[str, Any]:
    posterior, interval = context.posterior, context.workspace.options.interval
    level = _compute_population_mean(context.scorer, draws)
    return {
        "class_shares": [Estimate.from_draws(share, interval) for share in draws.shares.T],
        "classes": summarize_classes(posterior, draws, marginals.class_probabilities, interval),
        "items": summarize_items(posterior, draws, interval),
        "population_mean": Estimate.from_draws(level, interval) if posterior.calibration else None,
        "selection": summarize_selection(posterior, draws, interval),
        **summarize_variances(posterior, draws, interval),
    }


def _write_score_files(
    context: AnalysisContext, tables: dict[str, pd.DataFrame], latent: Floats, adjusted: Floats
) -> None:
    """Write `tables` in the questionnaire's numbers and labels, and the (draw, target) scores to scores.npz."""
    ratings, directory = context.posterior.ratings, context.output_directory
    categories, direction = summarize_scope(ratings)["categories"], ratings.items[0].direction
    for name, computed in tables.items():
        table = computed.astype(dict.fromkeys(computed.select_dtypes("float32"), float))
        labelled = label_facets(name, convert_to_questionnaire_numbers(name, table, categories, direction), ratings)
        write_table(labelled, directory / f"{name}.table")
    stored = {"latent": latent.astype(np.float32), "adjusted": adjusted.astype(np.float32)}
    np.savez(directory / "scores.npz", direction=direction, allow_pickle=False, **stored)


def _compute_population_mean(scorer: Scorer, draws: Parameters) -> Floats:
    """Return the targets' mean on the calibration's scale, shape (draw,); 0 without a calibration."""
    return draws.population_mean + (scorer.compute_fixed_level(draws) if scorer.posterior.calibration else 0)


def compute_max_mcse(latent: Floats) -> float:
    """Return the largest Monte Carlo error of a mean of `latent`, shape (draw of concatenated chains, target)."""
    return float(np.max(latent.std(axis=0) / np.sqrt(compute_mean_ess(latent))))


def write_reliability(context: AnalysisContext) -> dict[str, Any]:
    """Write the mixing tables and dstudy.json, and return the corresponding fields of `ModelSummary`."""
    posterior, fit = context.posterior, context.load_fit()
    trace_indices = select_thinned_indices(fit.draws, LOO_DRAWS)
    write_mixing_tables(posterior, fit.draws, fit.statistics, trace_indices, context.output_directory)
    fields = {"tree_depth_hits": fit.statistics["depth_hit"].sum() if fit.statistics else None}
    if posterior.sources:
        return fields
    draw_count = int(np.clip(LEVELS_TIMES_DRAWS / posterior.layout.effect_start[-1], *RELIABILITY_DRAW_RANGE))
    draws = apply_finite_population_sds(posterior, fit.draws[select_thinned_indices(fit.draws, draw_count)])
    del fit  # the draws of all effects may take hundreds of megabytes
    return fields | _write_coefficients(context, draws)


def _write_coefficients(context: AnalysisContext, draws: Parameters) -> dict[str, Any]:
    options, scorer = context.workspace.options, context.scorer
    reliability = compute_reliability(context.posterior, draws, options.fixed_facets, options.interval)
    (context.output_directory / "dstudy.json").write_text(reliability.dstudy.model_dump_json(), encoding="utf-8")
    thinned_draws = draws[::20]
    adjusted = scorer.compute_adjusted_scores(
        thinned_draws, np.tile(reliability.local_scores, (len(thinned_draws), 1))
    ).mean(axis=0)

    def summarize_coefficients(coefficients: Any, prefix: str = "") -> dict[str, Estimate]:
        return {prefix + name: Estimate.from_draws(v, options.interval) for name, v in coefficients._asdict().items()}

    local = [
        LocalCoefficients(
            score=level + _compute_population_mean(scorer, draws).mean(),
            adjusted_mean=mean,
            **summarize_coefficients(coefficients),
        )
        for level, mean, coefficients in zip(reliability.local_scores, adjusted, reliability.local, strict=True)
    ]
    # With one item, the residual is part of the item's error and cannot be separated from it.
    latent = summarize_coefficients(reliability.latent, "latent_") if context.posterior.layout.has_residual else {}
    return {**summarize_coefficients(reliability.headline), **latent, "local": local}
