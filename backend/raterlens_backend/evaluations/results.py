"""Open the results of finished evaluations."""

from functools import lru_cache
from pathlib import Path

from raterlens.analysis import EvaluationWorkspace
from raterlens.evaluation import Evaluation as EvaluationResults
from raterlens.language import _
from raterlens_backend.errors import ConflictError
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, Evaluation


def get_finished_evaluation(store: Store, evaluation_id: str) -> Evaluation:
    """Return the evaluation's row. Raise ConflictError unless it has finished."""
    with store.transaction() as session:
        evaluation = find_row(session, Evaluation, evaluation_id)
    if evaluation.state in UNFINISHED_STATES:
        raise ConflictError(_("The evaluation has no scores yet, because it has not finished."))
    if evaluation.state != "finished":
        raise ConflictError(_("The evaluation has no scores, because it failed or was cancelled."))
    return evaluation


def open_evaluation_workspace(store: Store, evaluation_id: str) -> EvaluationWorkspace:
    return EvaluationWorkspace(store.directory.get_analysis_path(get_finished_evaluation(store, evaluation_id)))


def open_evaluation_results(store: Store, evaluation_id: str) -> EvaluationResults:
    """Return the results of a finished evaluation. Their tables are cached, so callers must not modify them."""
    return _open_cached_results(open_evaluation_workspace(store, evaluation_id).root)


def read_score_file(store: Store, evaluation_id: str, name: str) -> bytes:
    return open_evaluation_results(store, evaluation_id).read_file(name)


# The files of a finished evaluation are immutable, so its path is a valid cache key.
@lru_cache(maxsize=6)
def _open_cached_results(workspace_root: Path) -> EvaluationResults:
    return EvaluationWorkspace(workspace_root).open_results()
