"""Read access to the results of an analysis that may still run. Releases and downloads use only final results."""

from functools import lru_cache
from pathlib import Path

from raterlens.analysis import Results, Workspace, open_preliminary_results
from raterlens_backend.analyses.lifecycle import open_finished_workspace
from raterlens_backend.jobs.queue import get_outcomes
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Analysis


def open_current_results(store: Store, analysis_id: str, allow_preliminary: bool) -> tuple[Workspace, Results]:
    """Return the analysis's workspace and results; raise ConflictError if it has none.

    With `allow_preliminary`, a running analysis gives the results of its scored models, whose summary's `compared` is
    false.
    """
    if allow_preliminary:
        with store.transaction() as session:
            analysis = find_row(session, Analysis, analysis_id)
            outcomes = get_outcomes(analysis) if analysis.state == "running" else None
        if outcomes:
            workspace = _open_cached_workspace(store.directory.get_analysis_path(analysis))
            if results := open_preliminary_results(workspace, outcomes):
                return workspace, results
    workspace = open_finished_workspace(store, analysis_id)
    return workspace, workspace.open_results()


@lru_cache(maxsize=2)  # a workspace keeps its ratings and design in memory, and those never change
def _open_cached_workspace(root: Path) -> Workspace:
    return Workspace(root)
