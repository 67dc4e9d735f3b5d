"""Views of the job queue: its analyses, and the steps of each."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import joinedload, selectinload

from raterlens.analysis import Outcome, Step, get_step_stage
from raterlens.language import _
from raterlens_backend.analyses.lifecycle import (
    AnalysisView,
    build_analysis_view,
    get_analysis,
    load_analysis_pupils,
    start_analysis,
)
from raterlens_backend.errors import ConflictError
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, Analysis, AnalysisState, Job

MAX_ENDED_COUNT = 20


class QueueEntry(BaseModel):
    dataset_name: str
    analysis: AnalysisView


class QueueView(BaseModel):
    unfinished: list[QueueEntry] = Field(description="Sorted oldest first.")
    ended: list[QueueEntry] = Field(description=f"The last {MAX_ENDED_COUNT}, the latest first.")


class StepView(BaseModel):
    stage: str
    model: str | None
    round: int
    chain: int | None = Field(description="The 1-based chain number of a sampling step.")
    state: AnalysisState
    fraction: float
    attempts: int
    queued_at: datetime
    cpu_seconds: float | None
    converged: bool | None = Field(description="The result of a convergence check.")
    usable: bool | None = Field(description="Whether that check found the fit usable for scores.")
    error: str | None


def get_queue_view(store: Store) -> QueueView:
    unfinished = select(Analysis).where(Analysis.state.in_(UNFINISHED_STATES)).order_by(Analysis.created_at)
    ended = select(Analysis).where(Analysis.state.not_in(UNFINISHED_STATES)).order_by(Analysis.ended_at.desc())
    with store.transaction() as session:

        def list_queue_entries(query: Select[Analysis]) -> list[QueueEntry]:
            analyses = session.scalars(query.options(joinedload(Analysis.dataset), selectinload(Analysis.jobs)))
            return [
                QueueEntry(dataset_name=analysis.dataset.name, analysis=build_analysis_view(analysis))
                for analysis in analyses
            ]

        return QueueView(
            unfinished=list_queue_entries(unfinished), ended=list_queue_entries(ended.limit(MAX_ENDED_COUNT))
        )


def find_latest_analyses(store: Store) -> dict[str, Analysis]:
    """Return each data set's newest analysis, by data set id."""
    newest = select(func.max(Analysis.created_at)).group_by(Analysis.dataset_id)
    with store.transaction() as session:
        analyses = session.scalars(
            select(Analysis).where(Analysis.created_at.in_(newest)).order_by(Analysis.created_at)
        )
        return {analysis.dataset_id: analysis for analysis in analyses}


def list_steps(store: Store, analysis_id: str) -> list[StepView]:
    """Return the analysis's steps in the order in which they were queued."""
    with store.transaction() as session:
        jobs = find_row(session, Analysis, analysis_id).jobs
        return [_build_step_view(job) for job in sorted(jobs, key=lambda job: (job.created_at, job.key))]


def select_latest_chains(steps: list[StepView]) -> dict[str | None, list[StepView]]:
    """Return the last step in `steps` of each chain, grouped by model."""
    latest = {(step.model, step.chain): step for step in steps if step.chain}
    chains: dict[str | None, list[StepView]] = {}
    for (model, _chain), step in latest.items():
        chains.setdefault(model, []).append(step)
    return chains


def rerun_analysis(queue: JobQueue, analysis_id: str) -> AnalysisView:
    """Start a new analysis with the same options and pupils, on the data set's current ratings.

    Raise ConflictError for an analysis of an evaluation's scale, whose options suit only that evaluation's ratings.
    """
    original = get_analysis(queue.store, analysis_id)
    if original.evaluation_id:
        raise ConflictError(_("This analysis belongs to a term's evaluation. Start it again from that term's page."))
    pupils = load_analysis_pupils(queue.store, analysis_id)
    return start_analysis(queue, original.dataset_id, original.options, original.scale, pupils)


def _build_step_view(job: Job) -> StepView:
    step = Step.model_validate(job.step)
    outcome = None if job.outcome is None else Outcome.model_validate(job.outcome)
    error = _(outcome.error) if outcome and outcome.error else None
    return StepView(
        stage=get_step_stage(step),
        model=step.model,
        round=step.round,
        chain=step.chain + 1 if step.kind in ("warmup", "chain") else None,
        state=job.state if job.state != "done" else "failed" if error else "finished",
        fraction=1.0 if job.state == "done" else job.fraction,
        attempts=job.attempt,
        queued_at=job.created_at,
        cpu_seconds=outcome.cpu_seconds if outcome else None,
        usable=outcome.convergence.is_usable if outcome and outcome.convergence else None,
        converged=outcome.convergence.converged if outcome and outcome.convergence else None,
        error=error,
    )
