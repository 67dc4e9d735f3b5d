"""Synchronize the directory with the ratings of a data set."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from raterlens.data import ImportOrigin, Mapping, OfferingDetails, Ratings, load_ratings
from raterlens.errors import InputError
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.bulk import delete_rows, update_rows
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.disclosures import record_migrated_releases
from raterlens_backend.storage.name_records import lock_directory, update_dataset_departments
from raterlens_backend.storage.offering_records import LabelIds, update_offerings
from raterlens_backend.storage.people import get_person_ids
from raterlens_backend.storage.questionnaire_records import backfill_questionnaires
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.record_tables import ImportPart, Person, Target
from raterlens_backend.storage.release_links import link_migrated_releases
from raterlens_backend.storage.tables import Dataset, Import
from raterlens_backend.storage.term_records import update_dataset_terms

log = logging.getLogger(__name__)


def update_records(
    session: Session,
    dataset_id: str,
    ratings: Ratings,
    mapping: Mapping | None = None,
    offerings: Iterable[OfferingDetails] = (),
) -> None:
    """Synchronize the directory with the `ratings` of a data set. Ratings from no file add only their targets.

    Parameters
    ----------
    session : Session
        Its transaction must hold the lock of the data set, and have the `Import` rows of `ratings`.
    dataset_id : str
    ratings : Ratings
        All ratings of the data set. The records of an import that has a row but no ratings, because its sheets have
        expired, are retained.
    mapping : Mapping or None
        The latest import's, whose aliases are cumulative and replace the stored ones. None keeps those.
    offerings : Iterable[OfferingDetails]
        What the new imports state about their offerings. The other offerings keep their details.
    """
    session.flush()
    lock_directory(session)
    person_ids = _update_targets(session, dataset_id, ratings)
    if mapping:
        _update_aliases(session, dataset_id, mapping)
    if ratings.imports:
        term_ids = update_dataset_terms(session, dataset_id, ratings, mapping)
        ids = LabelIds(person_ids, term_ids, update_dataset_departments(session, dataset_id, ratings))
        update_offerings(session, dataset_id, ratings, ids, list(offerings))
    delete_unreferenced_records(session)


def backfill_records(session: Session, directory: DataDirectory) -> None:
    """Create the records of data sets and releases that were stored before these tables existed."""
    datasets = select(Dataset).where(~exists().where(Target.dataset_id == Dataset.id))
    for dataset in session.scalars(datasets.order_by(Dataset.created_at)).all():
        try:
            ratings = load_ratings(directory.get_ratings_path(dataset.id, dataset.ratings_version))
        except (OSError, InputError):
            # The other data sets must still open. `raterlens doctor` reports the file.
            log.warning("The ratings of data set %s cannot be read.", dataset.id)
            continue
        update_records(session, dataset.id, restore_provenance(ratings, dataset.imports))
    link_migrated_releases(session, directory)
    # This needs the original ratings, so it must run before any import is changed.
    if errors := record_migrated_releases(session, directory):
        log.warning("The files of %d earlier releases cannot be read.", len(errors))
    backfill_questionnaires(session)
    session.flush()


def restore_provenance(ratings: Ratings, imports: list[Import]) -> Ratings:
    """Add import origins to `ratings` of format 1, whose rows are stored in the order of `imports`."""
    if ratings.imports or not imports:
        return ratings
    origins = tuple(
        ImportOrigin(
            record.id,
            format_checksum(record.sha256, record.mapping.get("sheet")),
            {name: (item["lowest"], item["highest"]) for name, item in record.report["items"].items()},
            names={},
        )
        for record in imports
    )
    codes = np.repeat(np.arange(len(imports)), [record.report["ratings"] for record in imports])
    return replace(ratings, imports=origins, import_codes=codes)


def format_checksum(sha256: str, sheet: str | None) -> str:
    """Return the checksum of an import. It includes `sheet`, because each sheet of a workbook is a separate import."""
    return f"{sha256}:{sheet or ''}"


def _update_targets(session: Session, dataset_id: str, ratings: Ratings) -> dict[str, str]:
    names = dict(zip(ratings.target.labels, ratings.target.names or ratings.target.labels, strict=True))
    person_ids = get_person_ids(session, dataset_id, names)
    is_expired = (Import.dataset_id == dataset_id) & Import.id.not_in([origin.id for origin in ratings.imports])
    retained_ids = set(session.scalars(select(ImportPart.person_id).join(Import).where(is_expired)))
    # An account keeps its person's link, so that importing a removed file again does not create a second person.
    retained_ids.update(session.scalars(select(Person.id).join(Account, Account.person_id == Person.id)))
    retained_ids -= set(person_ids.values())
    stale_keys, renamed_targets, renamed_people = [], [], []
    # A course list may know a person only by id, which is then also the name.
    has_own_name = Person.is_listed & (Person.listed_at.is_not(None) | (Person.name != Person.label))
    targets = select(Target.label, Target.name, Person.id, Person.name, Person.is_listed, has_own_name).join(Person)
    for label, name, person_id, person_name, is_listed, is_named in session.execute(
        targets.where(Target.dataset_id == dataset_id)
    ):
        if label not in names:
            if person_id not in retained_ids:
                stale_keys.append((label, dataset_id))
            continue
        if name != names[label]:
            renamed_targets.append({"dataset_id": dataset_id, "label": label, "name": names[label]})
        if not is_named and names[label] != (person_name if is_listed else name):
            renamed_people.append({"id": person_id, "name": names[label]})
    delete_rows(session, (Target.label, Target.dataset_id), stale_keys)
    update_rows(session, Target, renamed_targets)
    update_rows(session, Person, renamed_people)
    session.flush()
    return person_ids


def _update_aliases(session: Session, dataset_id: str, mapping: Mapping) -> None:
    """Replace the aliases of the data set's targets with those of `mapping`, which is cumulative."""
    spellings: dict[str, list[str]] = defaultdict(list)
    departments: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for spelling, label in mapping.target_aliases.items():
        spellings[label].append(spelling)
    for spelling, labels in mapping.target_by_department.items():
        for department, label in labels.items():
            departments[label].setdefault(spelling, []).append(department)
    targets = select(Target.label, Target.spellings, Target.departments).where(Target.dataset_id == dataset_id)
    changes = [
        {"dataset_id": dataset_id, "label": label, "spellings": spellings[label], "departments": departments[label]}
        for label, *stored in session.execute(targets).all()
        if stored != [spellings[label], departments[label]]
    ]
    update_rows(session, Target, changes)
