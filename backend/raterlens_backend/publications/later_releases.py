"""Find releases that may supersede earlier ones, so that readers of the earlier ones can be notified."""

from collections.abc import Sequence

from sqlalchemy import select

from raterlens.publication import ReleaseMetadata
from raterlens_backend.publications.reports import ReleaseReports
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store


def find_later_releases(store: Store, releases: Sequence[ReleaseReports]) -> dict[str, ReleaseReports]:
    """Return, by release id, the newest later release of the same data set that shares items and terms.

    `releases` are those of one viewer, newest first. Only metadata is read, so no report is recorded as opened.
    """
    if len(releases) < 2:
        return {}
    with store.transaction() as session:
        dataset_ids = dict(session.execute(select(Release.id, Release.dataset_id)).all())
    later_releases: dict[str, ReleaseReports] = {}
    for index, earlier in enumerate(releases):
        for later in releases[:index]:
            is_same_dataset = dataset_ids.get(later.id) == dataset_ids.get(earlier.id)
            if is_same_dataset and _shares_item_and_term(later.metadata, earlier.metadata):
                later_releases.setdefault(earlier.id, later)
    return later_releases


def _shares_item_and_term(later: ReleaseMetadata, earlier: ReleaseMetadata) -> bool:
    """Return whether two releases share an item and a term. Format 1 lists no terms, so overlap is assumed."""
    shares_terms = not earlier.terms or not set(later.terms).isdisjoint(earlier.terms)
    item_names = {question.name for question in later.questions}
    return shares_terms and any(question.name in item_names for question in earlier.questions)
