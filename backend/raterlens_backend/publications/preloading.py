"""Fill the caches of the newest release of a term before its readers arrive."""

from contextlib import suppress

from sqlalchemy import select

from raterlens.errors import InputError
from raterlens_backend.publications.earlier_releases import open_term_file
from raterlens_backend.publications.release_states import IS_CURRENT
from raterlens_backend.storage.release_tables import Release, TermRelease
from raterlens_backend.storage.store import Store


def preload_newest_release(store: Store) -> None:
    """Parse the parts of the file that span all teachers, for which the first readers would wait about a second."""
    query = select(Release).join(TermRelease).where(IS_CURRENT).order_by(Release.created_at.desc())
    with store.transaction() as session:
        release = session.scalar(query.limit(1))
    if release:
        with suppress(InputError, OSError):  # a reader's request reports a damaged file
            release_file = open_term_file(store, release)
            _cached = release_file.disclosed_targets, release_file.outlines, release_file.summaries
