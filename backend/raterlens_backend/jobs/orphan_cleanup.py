"""Removal of the files that jobs no longer need."""

from datetime import timedelta

from sqlalchemy import select, update

from raterlens.analysis import REPORT_STEP, Workspace
from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import UNFINISHED_STATES, Job, Run, get_utc_now

CANCEL_GRACE_PERIOD = timedelta(seconds=2)  # until then, a cancelled job may still read the earlier steps
READ_GRACE_PERIOD = timedelta(seconds=5)  # until then, a request may still read an analysis's preliminary results


def remove_orphaned_attempts(store: Store) -> None:
    """Remove the directories of attempts that are not running, from the data and the temporary directory."""
    directory = store.directory
    # Listed before the query, so that an attempt which starts in between is not treated as orphaned.
    paths = [path for parent in (directory.attempts, directory.temporary) for path in parent.iterdir() if path.is_dir()]
    if not paths:
        return
    with store.transaction() as session:
        running = {
            directory.get_attempt_path(job).name for job in session.scalars(select(Job).filter_by(state="running"))
        }
    for path in paths:
        if path.name not in running:
            remove_tree(path)


def remove_step_files(store: Store) -> None:
    """Remove the step directories of ended runs, except the report step's directory of a finished run."""
    ended = select(Run).where(Run.has_step_files, Run.state.not_in(UNFINISHED_STATES))
    ended = ended.where((Run.state != "cancelled") | (Run.ended_at < get_utc_now() - CANCEL_GRACE_PERIOD))
    is_unread = (Run.kind != "analysis") | (Run.state != "finished") | Run.ended_at.is_(None)
    ended = ended.where(is_unread | (Run.ended_at < get_utc_now() - READ_GRACE_PERIOD))
    with store.transaction() as session:
        runs = list(session.scalars(ended))
    for run in runs:
        workspace = Workspace(store.directory.get_analysis_path(run))
        if not run.is_prepared:  # its preparation may have crashed between the rename and the commit
            remove_tree(workspace.root)
        report = workspace.get_step_directory(REPORT_STEP)
        for step in report.parent.glob("*"):
            if step != report or run.state != "finished":
                remove_tree(step)
        with store.transaction() as session:
            session.execute(update(Run).filter_by(id=run.id).values(has_step_files=False))
