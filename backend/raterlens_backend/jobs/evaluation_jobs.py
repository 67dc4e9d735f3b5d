"""Queue evaluations inside the transaction that makes them necessary, and delete the superseded ones.

A queued evaluation is only a row, so queueing needs no file, worker or free place in the queue, and cannot fail an
import. Its preparation job reads the ratings and the settings later.
"""

from collections.abc import Collection

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session, aliased

from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.jobs.orphan_cleanup import CANCEL_GRACE_PERIOD
from raterlens_backend.jobs.queue import PREPARATION_JOB, JobQueue, mark_run_cancelled
from raterlens_backend.storage.record_tables import DatasetTerm, Term
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, Dataset, Deletion, Evaluation, Job, Run, get_utc_now


def is_evaluated_automatically(session: Session, dataset: Dataset) -> bool:
    """Return whether imports into `dataset` start evaluations: after its first batch, evaluation or settings.

    A program that imports single files and starts its own analyses therefore causes no evaluation.
    """
    evaluations = select(Evaluation.id).filter_by(dataset_id=dataset.id)
    return bool(dataset.last_batch_at or dataset.evaluation_settings or session.scalar(evaluations.limit(1)))


def queue_evaluation(session: Session, dataset_id: str, term_id: str | None) -> Evaluation:
    """Add an evaluation without a job, and cancel the term's unfinished one. The caller holds the data set's lock."""
    unfinished = select(Evaluation).filter_by(dataset_id=dataset_id, term_id=term_id)
    for earlier in session.scalars(unfinished.where(Evaluation.state.in_(UNFINISHED_STATES))).all():
        lock_row(session, Run, earlier.id)
        session.refresh(earlier)
        if earlier.state in UNFINISHED_STATES:
            mark_run_cancelled(session, earlier)
    evaluation = Evaluation(dataset_id=dataset_id, term_id=term_id, options={}, ratings=0)
    session.add(evaluation)
    session.flush()
    return evaluation


def add_preparation_job(session: Session, evaluation: Evaluation) -> Job:
    job = Job(evaluation_id=evaluation.id, key=PREPARATION_JOB, step={}, queue=EVALUATION_QUEUE)
    session.add(job)
    return job


def queue_term_evaluations(session: Session, dataset_id: str, term_ids: Collection[str | None]) -> None:
    """Queue an evaluation for each of `term_ids` that the locked data set has, if it is evaluated automatically.

    Only the latest term gets its job at once, so that its scores do not wait for those of earlier terms.
    """
    if not is_evaluated_automatically(session, session.get_one(Dataset, dataset_id)):
        return
    ordered_ids = select(DatasetTerm.term_id).filter_by(dataset_id=dataset_id).order_by(DatasetTerm.position)
    selected_ids = [term_id for term_id in dict.fromkeys(session.scalars(ordered_ids)) if term_id in term_ids]
    if evaluations := [queue_evaluation(session, dataset_id, term_id) for term_id in selected_ids]:
        add_preparation_job(session, evaluations[-1])


def start_waiting_evaluation(queue: JobQueue) -> None:
    """Give the latest term's evaluation without a job its first job, if the evaluation queue is idle."""
    is_busy = exists().where(Job.queue == EVALUATION_QUEUE, Job.state.in_(UNFINISHED_STATES))
    has_job = exists().where(Job.evaluation_id == Evaluation.id)
    waiting = select(Evaluation).join(Term, Term.id == Evaluation.term_id).where(Evaluation.state == "queued", ~has_job)
    with queue.store.transaction() as session:
        evaluation = session.scalar(waiting.where(~is_busy).order_by(Term.position.desc()).limit(1))
        if evaluation is None:
            return
        lock_row(session, Run, evaluation.id)
        if not session.scalar(waiting.where(Evaluation.id == evaluation.id)):  # another process was first
            return
        job = add_preparation_job(session, evaluation)
    queue.broker.send_jobs([job])


def delete_superseded_evaluations(store: Store) -> None:
    """Delete the ended evaluations that a newer one replaces, and those of terms that their data set has lost.

    A finished evaluation stays until a newer one has finished. `erase_deleted_data` removes the files.
    """
    newer = aliased(Evaluation)
    is_replaced = exists().where(
        newer.kind == "evaluation",
        newer.dataset_id == Evaluation.dataset_id,
        newer.term_id.is_not_distinct_from(Evaluation.term_id),
        newer.created_at > Evaluation.created_at,
        (newer.state == "finished") | (Evaluation.state != "finished"),
    )
    is_idle = (Evaluation.state != "cancelled") | (Evaluation.ended_at < get_utc_now() - CANCEL_GRACE_PERIOD)
    has_term = exists().where(
        DatasetTerm.dataset_id == Evaluation.dataset_id, DatasetTerm.term_id == Evaluation.term_id
    )
    is_superseded = is_replaced & is_idle & Evaluation.ended_at.is_not(None)
    query = select(Evaluation).where(is_superseded | (Evaluation.term_id.is_not(None) & ~has_term))
    with store.transaction() as session:
        for evaluation in session.scalars(query).all():
            session.execute(delete(Run).filter_by(id=evaluation.id))
            path = store.directory.get_analysis_path(evaluation).relative_to(store.directory.datasets)
            session.merge(Deletion(id=str(path), scrubbed=True))  # its rows hold no ratings, so no vacuum is needed
