"""Open one scale of an evaluation as a full Stan analysis, with the same ratings and settings."""

from sqlalchemy import select

from raterlens_backend.analyses.lifecycle import AnalysisView, build_analysis_view, start_scale_analysis
from raterlens_backend.evaluations.results import (
    get_finished_evaluation,
    open_evaluation_results,
    open_evaluation_workspace,
)
from raterlens_backend.evaluations.score_tables import require_scale
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import UNFINISHED_STATES, Analysis


def open_scale_analysis(queue: JobQueue, evaluation_id: str, scale: str) -> AnalysisView:
    """Return the unfinished or finished analysis of the evaluation's `scale`, starting one if there is none."""
    store = queue.store
    if analysis := find_scale_analysis(store, evaluation_id, scale):
        return analysis
    ratings, options = open_evaluation_workspace(store, evaluation_id).build_analysis_input(scale)
    evaluation = get_finished_evaluation(store, evaluation_id)
    return start_scale_analysis(queue, evaluation, _get_analysis_scale(store, evaluation_id, scale), ratings, options)


def find_scale_analysis(store: Store, evaluation_id: str, scale: str) -> AnalysisView | None:
    """Return the newest analysis of the evaluation's `scale` that has neither failed nor been cancelled, or None."""
    query = select(Analysis).filter_by(
        evaluation_id=evaluation_id, scale=_get_analysis_scale(store, evaluation_id, scale)
    )
    query = query.where(Analysis.state.in_([*UNFINISHED_STATES, "finished"])).order_by(Analysis.created_at.desc())
    with store.transaction() as session:
        analysis = session.scalar(query.limit(1))
        return build_analysis_view(analysis) if analysis else None


def _get_analysis_scale(store: Store, evaluation_id: str, scale: str) -> str | None:
    """Return `scale`, or None for the unnamed one, as analyses call it. Raise InputError if it is unknown."""
    results = open_evaluation_results(store, evaluation_id)
    require_scale(results, scale)
    return None if results.summary.get_scale(scale).kind == "unnamed" else scale
