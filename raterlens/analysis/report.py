"""The report step, which compares the models and collects their results in one directory."""

import shutil
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from raterlens.analysis.engines import get_engine_versions
from raterlens.analysis.power_steps import write_power
from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.workspace import Workspace
from raterlens.arrays import Floats
from raterlens.comparison.class_support import find_class_support
from raterlens.comparison.ranking import RankedModel, Recommendation, rank_models, recommend_model
from raterlens.comparison.stacking import compute_stacks
from raterlens.inference.engine import Outcomes, Step
from raterlens.messages import StoredMessage
from raterlens.models.specification import MODELS
from raterlens.research.notes import CovariateAdjustment
from raterlens.results.class_interpretation import mark_uninterpreted, restrict_interpretation
from raterlens.results.notes import FitFailed, SharedBias, UninterpretedClasses
from raterlens.results.summary import ModelSummary, RunRecord, Summary
from raterlens.scoring.comparisons import add_standings, count_changed_standings
from raterlens.scoring.labels import summarize_scope
from raterlens.tables import read_table


def run_report_step(workspace: Workspace, outcomes: Outcomes, output_directory: Path) -> None:
    """Rank and stack the usable models, and write results.json and all tables to `output_directory`."""
    options = workspace.options
    models = {name: _summarize_fit(workspace, name, outcomes) for name in options.models}
    for name, model in models.items():
        if not model.error:
            _copy_model_files(workspace, name, outcomes, model.converged, output_directory / name)
    usable = [name for name, model in models.items() if model.usable]
    leading = MODELS[workspace.model_input.design.recommended_models[0]].kind
    # The two kinds of model differ in their LOO unit or in what they condition on, so are never compared.
    kinds = sorted({MODELS[name].kind for name in usable}, key=lambda kind: kind != leading)
    groups = [[name for name in usable if MODELS[name].kind == kind] for kind in kinds]

    rankings: list[list[RankedModel]] = []
    stacking: dict[str, dict[str, float]] = {}
    elpd: dict[str, dict[str, Floats]] = {}  # by kind and model
    for kind, group in zip(kinds, groups, strict=True) if options.loo else ():
        tables = {name: read_table(output_directory / name / "pointwise_loo.table") for name in group}
        elpd[kind] = {name: table["elpd"].to_numpy() for name, table in tables.items()}
        rankings.append(rank_models(elpd[kind]))
        stacks = compute_stacks(elpd[kind])
        stacking |= {"all" if kind == kinds[0] else f"all-{kind}": stacks.pop("all")} | stacks

    ranking = [row for rows in rankings for row in rows]
    support = find_class_support(ranking, models)
    recommended, reason = _build_recommendation(workspace, groups, rankings)
    scored = [] if workspace.model_input.compares_sources else usable
    weights, direction = stacking.get("all", {}) if scored else {}, workspace.ratings.items[0].direction
    comparison = {
        "compared": True,
        "recommended": recommended,
        "recommendation": reason,
        "ranking": ranking,
        "class_support": support,
        "stacking": stacking,
        "models": restrict_interpretation(models, elpd.get("mix", {}), support),
        **_compute_score_shifts(output_directory, scored, recommended, weights, direction),
    }
    summary = Summary.model_validate(dict(build_summary(workspace, models)) | comparison)
    (output_directory / "results.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    if options.power and usable:
        batches = [step for step in list_model_steps(options, usable[0], outcomes) if step.kind == "simulate"]
        write_power(
            workspace, [step for step in batches if not outcomes[step.key].error], output_directory / "power.json"
        )


def build_summary(workspace: Workspace, models: dict[str, ModelSummary]) -> Summary:
    """Return the summary of `models` before their comparison, which recommends none."""
    return Summary(
        compared=False,
        recommended=None,
        recommendation=Recommendation(code="not_yet_compared"),
        notes=_list_notes(workspace),
        question_notes=[*workspace.model_input.list_question_notes()],
        ranking=[],
        stacking={},
        largest_score_shift={},
        typical_score_shift={},
        changed_standings={},
        **summarize_scope(workspace.ratings),
        models=models,
        record=_build_record(workspace),
    )


def summarize_model(workspace: Workspace, name: str, outcomes: Outcomes) -> ModelSummary:
    """Return the summary of the finished model `name` before the comparison, so without interpreting its classes."""
    fit = _summarize_fit(workspace, name, outcomes)
    if fit.error or MODELS[name].class_count == 1:
        return fit
    return mark_uninterpreted(fit, UninterpretedClasses(code="classes_not_compared"))


def _list_notes(workspace: Workspace) -> list[StoredMessage]:
    if workspace.model_input.compares_sources:  # each source has a separate design, and no target scores are computed
        return []
    notes: list[StoredMessage] = [*workspace.model_input.design.notes]
    if removed := workspace.options.removed_covariates:
        notes.append(CovariateAdjustment(code="covariates_removed", covariates=list(removed)))
    return [*notes, SharedBias()]


def _list_fit_steps(workspace: Workspace, name: str, outcomes: Outcomes) -> list[Step]:
    """Return the steps of the model `name` without simulations. Unless one failed, the last has the results."""
    return [step for step in list_model_steps(workspace.options, name, outcomes) if step.kind != "simulate"]


def _copy_model_files(
    workspace: Workspace, name: str, outcomes: Outcomes, is_converged: bool, output_directory: Path
) -> None:
    # An unconverged fit must not be used as the calibration of later fits.
    excluded_files = ["summary.json"] + ["calibration.json"] * (not is_converged)
    score_directory = workspace.get_step_directory(_list_fit_steps(workspace, name, outcomes)[-1])
    shutil.copytree(score_directory, output_directory, ignore=shutil.ignore_patterns(*excluded_files))


def _summarize_fit(workspace: Workspace, name: str, outcomes: Outcomes) -> ModelSummary:
    steps = _list_fit_steps(workspace, name, outcomes)
    if error := next((outcomes[step.key].error for step in steps if outcomes[step.key].error), None):
        return ModelSummary(converged=False, error=FitFailed(reason=error))
    fitting = [step for step in steps if step.kind != "score"]
    scoring = [step for step in steps if step.kind == "score"]
    convergence = outcomes[fitting[-1].key].convergence
    assert convergence is not None
    summary = ModelSummary.model_validate_json(
        (workspace.get_step_directory(scoring[-1]) / "summary.json").read_bytes()
    )
    return summary.model_copy(
        update=convergence.model_dump(include=set(ModelSummary.model_fields))
        | {
            "converged": convergence.converged,
            "usable": convergence.is_usable,
            "uninterpreted_reason": None,  # the score step knows neither the convergence nor the comparison
            "notes": [*convergence.list_warnings(), *summary.notes],
            "gradients": sum(outcomes[step.key].gradients for step in fitting),
            "cpu_seconds": sum(outcomes[step.key].cpu_seconds for step in fitting),
            "scoring_cpu_seconds": sum(outcomes[step.key].cpu_seconds for step in scoring),
        }
    )


def _build_recommendation(
    workspace: Workspace, groups: list[list[str]], rankings: list[list[RankedModel]]
) -> tuple[str | None, Recommendation]:
    if not groups:
        return None, Recommendation(code="no_converged_model")
    p_true = {name: workspace.build_posterior(name).free_parameter_count for name in groups[0]}
    if rankings:
        return recommend_model(rankings[0], p_true)
    simplest = min(p_true, key=lambda name: p_true[name])
    return simplest, Recommendation(code="simplest_without_comparison", model=simplest)


def _compute_score_shifts(
    output_directory: Path, scored: list[str], recommended: str | None, weights: dict[str, float], direction: int
) -> dict[str, Any]:
    """Return the `Summary` fields for each model's deviation from the `recommended` model's scores.

    Unless the stacking `weights` are empty, the shifts include their weighted mean under the key "stacked".
    """
    tables = {name: add_standings(read_table(output_directory / name / "targets.table"), direction) for name in scored}
    scores = {name: table["adjusted_mean"].to_numpy() for name, table in tables.items()}
    if weights:
        scores["stacked"] = np.sum([weight * scores[name] for name, weight in weights.items()], axis=0)
    # Without a recommended model, no model is usable and these dictionaries are empty.
    shifts = {name: np.abs(values - scores[str(recommended)]) for name, values in scores.items()}
    return {
        "largest_score_shift": {name: shift.max() for name, shift in shifts.items()},
        "typical_score_shift": {name: np.median(shift) for name, shift in shifts.items()},
        "changed_standings": count_changed_standings(tables, str(recommended)),
    }


def _build_record(workspace: Workspace) -> RunRecord:
    options = workspace.options
    return RunRecord(
        data_sha256=sha256(workspace.ratings_path.read_bytes()).hexdigest(),
        seed=options.seed,
        interval=options.interval,
        prior_scale=options.prior_scale,
        budget=options.budget,
        refits=options.refits,
        selection=options.selection,
        terms=None if options.terms is None else list(options.terms),
        fixed_facets=list(options.fixed_facets),
        calibration_use=options.calibration_use if options.calibration else None,
        covariates=list(options.covariates),
        removed_covariates=list(options.removed_covariates),
        pupils_sha256=sha256(workspace.pupils_path.read_bytes()).hexdigest() if workspace.pupils else None,
        interactions=list(options.interactions),
        versions={name: version(name) for name in ("raterlens", "arviz-stats", "numpy", "numba")}
        | get_engine_versions(),
    )
