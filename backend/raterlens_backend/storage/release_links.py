"""Link the reports of a release to the people whom they are about."""

import logging
from collections.abc import Mapping

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens.publication import ReleaseFile
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.people import get_person_ids
from raterlens_backend.storage.record_tables import Target
from raterlens_backend.storage.release_tables import Release, ReleaseTarget

log = logging.getLogger(__name__)


def link_release(session: Session, release: Release, names: Mapping[str, str]) -> None:
    """Link each target label in `names`, which holds the display names, to its person in the release's data set.

    The transaction must hold the data set's lock.
    """
    targets = session.scalars(select(Target).filter_by(dataset_id=release.dataset_id)).all()
    # An analysis that predates a merge has a label that has since become a spelling of another label.
    person_ids = {
        spelling: target.person_id
        for target in targets
        for spelling in target.spellings
        if spelling not in target.departments
    }
    person_ids |= {target.label: target.person_id for target in targets}
    if unknown := {label: name for label, name in names.items() if label not in person_ids}:
        person_ids |= get_person_ids(session, release.dataset_id, unknown)
    session.flush()
    rows = [{"release_id": release.id, "label": label, "person_id": person_ids[label]} for label in names]
    session.execute(insert(ReleaseTarget), rows)


def link_migrated_releases(session: Session, directory: DataDirectory) -> None:
    """Link the releases that predate the table of links. An unreadable one is retried at the next start."""
    for release in session.scalars(select(Release).where(Release.awaits_links).order_by(Release.created_at)).all():
        try:
            names = ReleaseFile(directory.get_release_path(release)).display_names
        except (InputError, OSError):
            log.warning("The file of release %s cannot be read.", release.id)
            continue
        link_release(session, release, names)
        release.awaits_links = False
