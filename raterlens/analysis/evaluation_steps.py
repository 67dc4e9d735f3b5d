"""The steps of an evaluation that no engine runs: scoring a scale, and the report."""

from hashlib import sha256
from importlib.metadata import version

from raterlens.analysis.engines import get_engine
from raterlens.analysis.evaluation_workspace import EvaluationWorkspace
from raterlens.analysis.fits import has_reportable_draws
from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.step_context import StepContext
from raterlens.evaluation.circumstances import describe_circumstances
from raterlens.evaluation.messages import ScaleNote, StepFailure
from raterlens.evaluation.planning import ScalePlan, list_planned_effects
from raterlens.evaluation.scale_data import NO_UNIT
from raterlens.evaluation.scale_scores import ScaleScores, score_scale
from raterlens.evaluation.scales import choose_lead_scale
from raterlens.evaluation.stored import SUMMARY_NAME
from raterlens.evaluation.summary import EvaluationSummary, ScaleSummary
from raterlens.evaluation.tables import ScaleResult, write_tables
from raterlens.inference.engine import Outcome, Outcomes, Step
from raterlens.messages import Message


def run_scale_score_step(context: StepContext[EvaluationWorkspace]) -> Outcome:
    """Write the `ScaleScores` of the step's scale."""
    assert context.step.model
    data = context.workspace.get_scale_data(context.step.model)
    score_scale(data, context.posterior, context.load_fit().draws).save(context.output_directory)
    return Outcome()


def run_evaluation_report_step(context: StepContext[EvaluationWorkspace]) -> None:
    """Write the files that `Evaluation` reads. A scale without an accepted fit gets only its raw figures."""
    workspace, outcomes, output_directory = context.workspace, context.step.outcomes, context.output_directory
    window, results, summaries = workspace.window, [], []
    versions = {name: version(name) for name in ("raterlens", "numpy", "scipy", "numba")}
    for plan in workspace.inputs.scales:
        steps = list_model_steps(workspace.options, plan.key, outcomes) if plan.model else []
        failure = plan.failure or _find_failure(steps, outcomes)
        scores = None if failure else ScaleScores.load(workspace.get_step_directory(steps[-1]))
        versions |= get_engine(steps[-1].engine).get_versions() if scores else {}
        results.append(ScaleResult(workspace.get_scale_data(plan.key), plan, scores))
        summaries.append(_summarize_scale(results[-1], failure, steps, outcomes))
    write_tables(results, output_directory)
    summary = EvaluationSummary(
        options=window.options,
        terms=window.terms,
        circumstances=describe_circumstances(window.options.removed_circumstances, window.data),
        questions=window.data.questions,
        scales=summaries,
        lead_scale=choose_lead_scale(summaries).name,
        ratings_sha256=sha256(workspace.ratings_path.read_bytes()).hexdigest(),
        versions=versions,
    )
    (output_directory / SUMMARY_NAME).write_text(summary.model_dump_json(indent=1), encoding="utf-8")


def _find_failure(steps: list[Step], outcomes: Outcomes) -> Message | None:
    """Return why the fit with `steps` gives no scores, or None if it gives them."""
    checks = [outcomes[step.key] for step in steps if step.engine == steps[-1].engine]
    if any(outcome.accuracy and not outcome.accuracy.has_fit for outcome in checks):
        return ScaleNote(code="evaluation_no_fit")
    if error := next((outcome.error for outcome in checks if outcome.error), None):
        return StepFailure(error=error)
    fit = outcomes[steps[-2].key]  # the last step is the score step
    return None if has_reportable_draws(fit) else ScaleNote(code="evaluation_not_converged")


def _list_notes(plan: ScalePlan, steps: list[Step], outcomes: Outcomes) -> list[Message]:
    if len({step.engine for step in steps}) > 1:
        return [*plan.notes, ScaleNote(code="evaluation_handed_over")]
    is_accepted = outcomes[steps[-2].key].is_accepted
    return plan.notes if is_accepted else [*plan.notes, ScaleNote(code="evaluation_inaccurate")]


def _summarize_scale(
    result: ScaleResult, failure: Message | None, steps: list[Step], outcomes: Outcomes
) -> ScaleSummary:
    data, plan, blocks = result.data, result.plan, result.data.scored_blocks
    items = data.ratings.items or [item for item in data.window.ratings.items if item.name in plan.scale.items]
    return ScaleSummary(
        **dict(plan.scale),
        key=plan.key,
        direction=1 if items[0].direction > 0 else -1,
        lowest=min(min(item.scores) for item in items),
        highest=max(max(item.scores) for item in items),
        rating_count=data.ratings.size,
        teacher_count=blocks["target"][blocks["own_unit"] != NO_UNIT].nunique(),
        offering_count=blocks["offering"].nunique(),
        withheld_count=len(data.listed_blocks) - len(blocks),
        raw_mean=float(data.average_over_offerings(data.compute_raw_means(blocks))) if len(blocks) else None,
        model=plan.model,
        effects=list_planned_effects(plan),
        removed_circumstances=[] if failure else plan.removed_circumstances,
        engine=steps[-1].engine if steps else None,
        accuracy=outcomes[steps[0].key].accuracy if steps else None,
        cpu_seconds=sum(outcomes[step.key].cpu_seconds for step in steps),
        fit=result.scores.summary if result.scores else None,
        failure=failure,
        notes=[] if failure else [*_list_notes(plan, steps, outcomes)],
    )
