"""Collect the texts by which each data set refers to a person."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.people.footprints import Footprint
from raterlens_backend.people.stored_mappings import Redaction
from raterlens_backend.storage.people import PERSONAL_NAME_PATTERN
from raterlens_backend.storage.record_tables import Person, Target
from raterlens_backend.storage.tables import Dataset


def build_redactions(session: Session, footprint: Footprint) -> dict[str, Redaction]:
    """Return the redaction of the first person of `footprint` for every data set, by its id.

    A data set's analyses may have the person after their import was removed. There, the person's staff id and personal
    label are theirs unless somebody else has them; an id such as T01 only if the person is listed.
    """
    person = footprint.people[0]
    others: dict[str, set[str]] = defaultdict(set)
    for row in session.scalars(select(Target).where(Target.person_id != person.id)):
        others[row.dataset_id].update([row.label, row.name, *row.spellings, *row.departments])
    is_label_unique = session.get_one(Person, person.id).is_listed or PERSONAL_NAME_PATTERN.fullmatch(person.label)
    global_labels = {*filter(None, [person.staff_id, is_label_unique and person.label])}
    redactions = {}
    for dataset_id in session.scalars(select(Dataset.id)):
        targets = [row for row in footprint.targets if row.dataset_id == dataset_id]
        released = {
            report.label
            for report in footprint.reports
            if (release := footprint.releases.get(report.release_id)) and release.dataset_id == dataset_id
        }
        aliases = {text for row in targets for text in row.spellings}
        labels = {row.label for row in targets} | ((aliases | released | global_labels) - others[dataset_id])
        texts = {*labels, person.name, *person.spellings, *filter(None, [person.email])}
        texts.update(text for row in targets for text in (row.name, *row.departments))
        texts -= others[dataset_id]
        names = {text for text in texts if PERSONAL_NAME_PATTERN.fullmatch(text) or text == person.email}
        redactions[dataset_id] = Redaction(frozenset(labels), frozenset(texts), frozenset(names))
    return redactions
