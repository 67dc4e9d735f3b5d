"""Record that reports are opened, which must precede every use of their figures."""

from collections.abc import Collection

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens.publication import ReleaseFile, TermReleaseFile
from raterlens_backend.errors import NotFoundError
from raterlens_backend.storage.disclosures import get_opened_targets, record_disclosures
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset

RELEASE_QUERY = select(Release).filter_by(id=bindparam("release_id"))  # faster than `Session.get`, which builds one


class ReportNotFoundError(NotFoundError):
    """The report does not exist, is withdrawn, or is not readable by the viewer. The message does not say which."""

    def __init__(self) -> None:
        super().__init__(_("There is no such report for you. It may have been withdrawn."))


def record_opening(
    store: Store, release_id: str, release_file: ReleaseFile | TermReleaseFile, labels: Collection[str]
) -> set[str]:
    """Record the disclosures of the targets `labels` that are not closed, and return the release's closed targets.

    Raises ReportNotFoundError if the release has been withdrawn or deleted.
    """
    with store.transaction() as session:
        release = find_current_release(session, release_id)
        recorded = get_opened_targets(session, release_id, labels).union(release.closed_targets)
    if added := [label for label in labels if label in release_file.disclosed_targets and label not in recorded]:
        disclosures = release_file.read_disclosures(added)
        with store.transaction() as session:
            # Releasing and withdrawing take the same lock, so they are serialized with this insert.
            lock_row(session, Dataset, release.dataset_id)
            release = find_current_release(session, release_id)
            closed = set(release.closed_targets)
            record_disclosures(session, release, [each for each in disclosures if each.report.name not in closed])
    return set(release.closed_targets)


def find_current_release(session: Session, release_id: str) -> Release:
    release = session.scalar(RELEASE_QUERY, {"release_id": release_id})
    if release is None or release.withdrawn_at:
        raise ReportNotFoundError
    return release
