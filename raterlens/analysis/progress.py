"""The progress of an analysis, and the estimate of its remaining time."""

from collections.abc import Mapping

from pydantic import BaseModel

from raterlens.analysis.engines import get_engine
from raterlens.analysis.fits import EvaluationPlan, list_fits
from raterlens.analysis.options import Options
from raterlens.analysis.scheduler import REPORT_STEP, list_model_steps
from raterlens.inference.engine import Outcomes, Step
from raterlens.models.specification import MODELS

STAGE_LABELS = {"score": "Scoring", "simulate": "Simulating studies", "report": "Reporting"}


class ModelProgress(BaseModel):
    stage: str
    fraction: float


class Progress(BaseModel):
    fraction: float
    models: dict[str, ModelProgress]  # by `Fit.key`


def compute_progress(options: Options | EvaluationPlan, outcomes: Outcomes, running: Mapping[str, float]) -> Progress:
    """Return the completed fraction of the expected cost, which decreases when a fit needs another round.

    `running` maps the key of each running step to the fraction that it last reported.
    """
    if REPORT_STEP.key in outcomes:
        # A finished run may have had the steps of an earlier version, so its plan is not derived again.
        failed = {key.rsplit(".", 3)[0] for key, outcome in outcomes.items() if outcome.error}
        stages = {fit.key: "Failed" if fit.key in failed else "Done" for fit in list_fits(options)}
        return Progress(fraction=1, models={key: ModelProgress(stage=each, fraction=1) for key, each in stages.items()})
    models, total_completed, total_cost = {}, 0.0, 0.0
    for fit in list_fits(options):
        steps = list_model_steps(options, fit.key, outcomes)
        completed = sum(step.cost * (1 if step.key in outcomes else running.get(step.key, 0)) for step in steps)
        if all(step.key in outcomes for step in steps):
            cost, stage = completed, "Failed" if any(outcomes[step.key].error for step in steps) else "Done"
        else:
            cost = sum(step.cost for step in steps) + steps[-1].later_cost
            stage = get_step_stage(steps[-1]) if any(step.key in running for step in steps) else "Waiting"
        models[fit.key] = ModelProgress(stage=stage, fraction=completed / cost)
        total_completed += MODELS[fit.model].class_count * completed
        total_cost += MODELS[fit.model].class_count * cost
    return Progress(fraction=0.99 * total_completed / max(total_cost, 1), models=models)


def estimate_remaining_seconds(fraction: float, elapsed_seconds: float) -> float | None:
    """Extrapolate `elapsed_seconds` linearly from the completed `fraction`; return None if that is below 0.03."""
    return elapsed_seconds * (1 - fraction) / fraction if fraction >= 0.03 else None


def get_step_stage(step: Step) -> str:
    """Return the English label of `step` for progress displays."""
    return STAGE_LABELS.get(step.kind) or get_engine(step.engine).get_stage_label(step)
