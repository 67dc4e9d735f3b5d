"""Create, list, read and withdraw releases on behalf of the office."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.data import RaterThreshold
from raterlens.language import _
from raterlens.publication import ReleaseRecord, TermRecord, build_release_file, open_release
from raterlens_backend.errors import ConflictError, is_commit_uncertain
from raterlens_backend.imports.importing import Name
from raterlens_backend.publications.earlier_releases import EarlierReports, ReportKey, find_releases, open_release_file
from raterlens_backend.publications.release_candidates import ReleaseCandidate
from raterlens_backend.publications.release_states import TermReleaseState, list_release_states
from raterlens_backend.storage.data_directory import sync_file
from raterlens_backend.storage.disclosures import get_opened_targets
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.release_links import link_release
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Job, Run, generate_id, get_utc_now


class ReleaseRequest(RaterThreshold):
    model_config = ConfigDict(extra="forbid")

    model: str = Field("", description="By default the recommended model")
    title: Name = Field("", description="The title shown to readers; by default the data set's name")


class ReleaseView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    dataset_id: str
    analysis_id: str | None  # None once the analysis has been deleted
    title: str
    model: str
    minimum_raters: int
    created_at: datetime
    withdrawn_at: datetime | None


class RecordedRelease(ReleaseView):
    record: ReleaseRecord | TermRecord
    term: TermReleaseState | None = Field(description="The stages of a term's release; None for that of an analysis")


def release_analysis(store: Store, analysis_id: str, request: ReleaseRequest) -> ReleaseView:
    """Release an analysis, and close the unopened reports that it supersedes. See `commit_release` for conflicts."""
    candidate = ReleaseCandidate(store, analysis_id, request)
    if candidate.analysis.evaluation_id:  # its ratings have blanked cells, and teams as targets
        raise ConflictError(_("This analysis is one scale of a term's scores. Release the term instead."))
    workspace, origin = candidate.workspace, candidate.build_release_source(request.title)
    fit, gate = candidate.open_fit(request.model), candidate.build_gate()
    content = build_release_file(workspace.open_results(), fit.model, gate, origin)
    superseded = gate.find_superseded_reports()
    release = Release(
        id=generate_id(),
        dataset_id=candidate.dataset.id,
        analysis_id=analysis_id,
        title=origin.title,
        model=fit.model,
        minimum_raters=gate.min_raters,
    )
    with commit_release(store, release, content, candidate.earlier_reports, superseded):
        return ReleaseView.model_validate(release)


@contextmanager
def commit_release(
    store: Store, release: Release, content: bytes, earlier: EarlierReports, superseded: set[ReportKey]
) -> Iterator[Session]:
    """Store `release` with the file `content`, close the `superseded` reports, and yield the open transaction.

    Raises ConflictError if another release was made, or a superseded report was opened, since `earlier` was read.
    """
    path = store.directory.get_release_path(release)
    try:
        with store.transaction() as session:
            # Another data set may hold a copy of these ratings, so releases are serialised by locking all data sets.
            session.execute(select(Dataset.id).order_by(Dataset.id).with_for_update())
            lock_row(session, Dataset, release.dataset_id)
            find_row(session, Run, release.analysis_id or "")  # it, or its data set, may have been deleted meanwhile
            if find_releases(session, Release.id.not_in(earlier.release_ids)):
                raise ConflictError(_("Another release was made just now. Check the preview again."))
            _close_reports(session, superseded)
            path.parent.mkdir(exist_ok=True)
            with guard_disk_space(store, len(content)):
                path.write_bytes(content)  # nothing reads it before the row is committed
                sync_file(path)
            session.add(release)
            link_release(session, release, open_release(path).display_names)
            yield session
    except BaseException as error:
        if not is_commit_uncertain(error):
            path.unlink(missing_ok=True)
        raise


def _close_reports(session: Session, reports: set[ReportKey]) -> None:
    """Mark `reports` as closed in their releases, or raise ConflictError if one has been opened meanwhile."""
    for release_id in {release_id for release_id, _target in reports}:
        targets = {target for key, target in reports if key == release_id}
        if get_opened_targets(session, release_id, targets):
            raise ConflictError(_("A report of an earlier release was opened just now. Check the preview again."))
        if earlier := session.get(Release, release_id):
            earlier.closed_targets = sorted(targets.union(earlier.closed_targets))


def list_releases(store: Store, dataset_id: str) -> list[ReleaseView]:
    with store.transaction() as session:
        find_row(session, Dataset, dataset_id)
        return list(map(ReleaseView.model_validate, find_releases(session, Release.dataset_id == dataset_id)))


def get_release(store: Store, release_id: str) -> RecordedRelease:
    with store.transaction() as session:
        release = find_row(session, Release, release_id)
        state = next(iter(list_release_states(session, Release.id == release_id)), None)
    record = open_release_file(store.directory.get_release_path(release)).read_record()
    return RecordedRelease(**dict(ReleaseView.model_validate(release)), record=record, term=state)


def withdraw_release(store: Store, release_id: str) -> ReleaseView:
    with store.transaction() as session:
        # The data set's lock excludes a concurrent first opening of a report.
        lock_row(session, Dataset, find_row(session, Release, release_id).dataset_id)
        session.expire_all()
        release = find_row(session, Release, release_id)
        release.withdrawn_at = release.withdrawn_at or get_utc_now()
        # The prepared PDFs of the data set's later terms can compare with this term, so they are deleted too.
        release_ids = select(Release.id).filter_by(dataset_id=release.dataset_id)
        session.execute(delete(Job).where(Job.release_id.in_(release_ids)))
        return ReleaseView.model_validate(release)
