"""Start, list and cancel evaluations, and report their state."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from raterlens.analysis import Progress, estimate_remaining_seconds
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.datasets.management import SheetsExpiredError
from raterlens_backend.errors import ConflictError
from raterlens_backend.evaluations.inputs import EvaluationInputs, InputReader, OutdatedReason
from raterlens_backend.evaluations.settings import ScoreSettings, parse_settings
from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.jobs.evaluation_jobs import add_preparation_job, queue_evaluation
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.jobs.queue import JobQueue, compute_run_progress, mark_run_cancelled
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, AnalysisState, Dataset, Evaluation, Job, get_utc_now
from raterlens_backend.storage.term_records import get_term_ids


class EvaluationView(BaseModel):
    id: str
    dataset_id: str
    dataset_name: str
    term_id: str | None = Field(description="None if the data set has no terms.")
    term_name: str | None
    settings: ScoreSettings = Field(description="Those that it uses, which may differ from the current ones.")
    state: AnalysisState
    error: str | None
    progress: Progress
    scale_names: dict[str, str] = Field(description="By the keys of `progress.models`.")
    seconds_left: float | None
    workers: WorkerStatus | None = Field(description="While it is unfinished: whether a worker takes its next jobs.")
    outdated: bool = Field(description="Whether it is finished, and its window's inputs have changed since.")
    outdated_reasons: list[OutdatedReason]
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES


class TermEvaluations(NamedTuple):
    latest: EvaluationView | None
    finished: EvaluationView | None  # the newest with scores, which stays readable until a newer one has finished


def start_evaluation(queue: JobQueue, dataset_id: str, term_id: str | None = None) -> EvaluationView:
    """Queue an evaluation of `term_id`, or of the latest term if that is None, and cancel the term's unfinished one."""
    with queue.store.transaction() as session:
        lock_row(session, Dataset, dataset_id)
        if not find_row(session, Dataset, dataset_id).facts["counts"]["ratings"]:
            raise SheetsExpiredError
        term_ids = list(get_term_ids(session, dataset_id).values())
        if term_id and term_id not in term_ids:
            raise InputError(_("The data set has no sheets of this term."))
        evaluation = queue_evaluation(session, dataset_id, term_id or next(reversed(term_ids), None))
        job = add_preparation_job(session, evaluation)
    queue.broker.send_jobs([job])
    return get_evaluation(queue.store, evaluation.id)


def cancel_evaluation(store: Store, evaluation_id: str) -> EvaluationView:
    with store.transaction() as session:
        lock_row(session, Evaluation, evaluation_id)
        evaluation = find_row(session, Evaluation, evaluation_id)
        if evaluation.state not in UNFINISHED_STATES:
            raise ConflictError(_("The evaluation cannot be cancelled, because it has ended."))
        mark_run_cancelled(session, evaluation)
    return get_evaluation(store, evaluation_id)


def get_evaluation(store: Store, evaluation_id: str) -> EvaluationView:
    with store.transaction() as session:
        return _build_views(store, session, [find_row(session, Evaluation, evaluation_id)])[0]


def list_evaluations(store: Store, dataset_id: str) -> list[EvaluationView]:
    """Return the data set's evaluations, the latest term first, and within a term the newest first."""
    with store.transaction() as session:
        find_row(session, Dataset, dataset_id)
        return _build_views(store, session, select_evaluations(session, Evaluation.dataset_id == dataset_id))


def list_queued_evaluations(store: Store) -> list[EvaluationView]:
    """Return the unfinished evaluations of all data sets, the latest term first."""
    with store.transaction() as session:
        return _build_views(store, session, select_evaluations(session, Evaluation.state.in_(UNFINISHED_STATES)))


def find_term_evaluations(store: Store, dataset_id: str, term_id: str | None) -> TermEvaluations:
    with store.transaction() as session:
        rows = select_evaluations(session, (Evaluation.dataset_id == dataset_id) & (Evaluation.term_id == term_id))
        views = _build_views(store, session, rows)
    return TermEvaluations(next(iter(views), None), next((view for view in views if view.state == "finished"), None))


def select_evaluations(session: Session, condition: ColumnElement[bool]) -> Sequence[Evaluation]:
    """Return the rows that satisfy `condition`, the latest term first, and within a term the newest first."""
    query = select(Evaluation).outerjoin(Term, Term.id == Evaluation.term_id).where(condition)
    return session.scalars(query.order_by(Term.position.desc().nulls_last(), Evaluation.created_at.desc())).all()


def _build_views(store: Store, session: Session, evaluations: Sequence[Evaluation]) -> list[EvaluationView]:
    datasets = {each.dataset_id: find_row(session, Dataset, each.dataset_id) for each in evaluations}
    readers = {key: InputReader(session, dataset) for key, dataset in datasets.items()}
    views = []
    for evaluation in evaluations:
        dataset = datasets[evaluation.dataset_id]
        inputs = EvaluationInputs.model_validate(evaluation.inputs) if evaluation.inputs else None
        reasons: list[OutdatedReason] = []
        if inputs and evaluation.state == "finished":  # polling the progress must not take CPU time from the jobs
            reasons = inputs.list_changes(readers[dataset.id].read_inputs(evaluation.term_id))
        progress, seconds_left = compute_run_progress(evaluation), None
        if evaluation.state == "running" and evaluation.started_at:
            elapsed_seconds = (get_utc_now() - evaluation.started_at).total_seconds()
            seconds_left = estimate_remaining_seconds(progress.fraction, elapsed_seconds)
        view = EvaluationView(
            id=evaluation.id,
            dataset_id=dataset.id,
            dataset_name=dataset.name,
            term_id=evaluation.term_id,
            term_name=session.scalar(select(Term.name).filter_by(id=evaluation.term_id)),
            settings=inputs.settings if inputs else parse_settings(dataset).get_score_settings(),
            state=evaluation.state,
            error=evaluation.error and _(evaluation.error),
            progress=progress,
            scale_names={fit["key"]: fit["scale"] for fit in evaluation.options.get("fits", ())},
            seconds_left=seconds_left,
            workers=_get_worker_status(store, evaluation.jobs) if evaluation.state in UNFINISHED_STATES else None,
            outdated=bool(reasons),
            outdated_reasons=reasons,
            created_at=evaluation.created_at,
            ended_at=evaluation.ended_at,
        )
        views.append(view)
    return views


def _get_worker_status(store: Store, jobs: list[Job]) -> WorkerStatus:
    queue_names = {job.queue for job in jobs if job.state in UNFINISHED_STATES}
    return get_worker_status(store, sorted(queue_names) or [EVALUATION_QUEUE])
