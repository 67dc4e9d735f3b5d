"""Link the targets of data sets to people, merge the rows of people, and delete unreferenced people."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Column, bindparam, delete, exists, insert, select, update
from sqlalchemy.orm import Session

from raterlens.batches import share_name_part
from raterlens_backend.storage import sharing_tables  # noqa: F401 (registers their foreign keys)
from raterlens_backend.storage.access_links import find_reserved_labels
from raterlens_backend.storage.comment_tables import HeldComment
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.record_tables import ImportPart, OfferingTeacher, Person, PersonDepartment, Target
from raterlens_backend.storage.release_tables import OpenedReport, Release
from raterlens_backend.storage.tables import Base, generate_id

PERSONAL_NAME_PATTERN = re.compile(r"[^\W\d_]{2,}\D*[ ,]\D*[^\W\d_]{2,}\D*")  # two words, and no digit
NAME_FIELDS = {"name", "spellings"}
# The values that are combined if a merge leaves two rows with one primary key.
COMBINED_COLUMNS = {
    OfferingTeacher.__tablename__: ("is_listed", "has_ratings"),
    PersonDepartment.__tablename__: ("is_listed",),
    ImportPart.__tablename__: ("rating_count",),
}


def get_person_ids(session: Session, dataset_id: str, names: Mapping[str, str]) -> dict[str, str]:
    """Return the person id of each target label of a data set, creating the people that are missing.

    A label that the data set does not have yet is linked by the first of these rules that applies:

    1. An account or one of the data set's releases has reserved the label.
    2. It is a person's staff id, and the names do not contradict that.
    3. It is the label of exactly one listed person, and the names do not contradict that.
    4. An unlisted person has the same label and name, and the name is a personal name. Ids such as T01 in unrelated
       data sets need not be one person.
    5. It is the name or a spelling of exactly one listed person, whose name or spellings were edited.

    Parameters
    ----------
    session : Session
        Its transaction must hold the lock of the data set.
    dataset_id : str
    names : Mapping[str, str]
        The display name of each label. A label need not be in the data set's current ratings.

    Returns
    -------
    dict[str, str]
        `Person.id` by label.
    """
    linked = select(Target.label, Target.person_id).where(Target.dataset_id == dataset_id)
    person_ids = dict(session.execute(linked).all())
    if missing := {label: name for label, name in names.items() if label not in person_ids}:
        person_ids = _match_people(session, missing) | find_reserved_labels(session, dataset_id) | person_ids
        created = {label: generate_id() for label in missing if label not in person_ids}
        person_ids |= created
        if created:
            rows = [{"id": created[label], "label": label, "name": missing[label]} for label in created]
            session.execute(insert(Person), rows)
        links = [{"label": label, "person_id": person_ids[label], "name": name} for label, name in missing.items()]
        session.execute(insert(Target).values(dataset_id=dataset_id), links)
    return {label: person_ids[label] for label in names}


def get_edited_names(session: Session, dataset_id: str) -> dict[str, str]:
    """Return, by the data set's target label, the names of the people whose name or spellings were edited.

    No import may replace these names.
    """
    query = select(Target.label, Person.name, Person.edited_fields).join(Person).where(Target.dataset_id == dataset_id)
    return {
        label: name for label, name, edited_fields in session.execute(query) if NAME_FIELDS.intersection(edited_fields)
    }


def link_listed_people(session: Session) -> None:
    """Merge each unlisted person into the listed person whose staff id, or personal name, is their label.

    People whose names have nothing in common stay separate, because unrelated data sets may use the same id.

    Call it after storing a staff list, with the directory's lock, so that a list may follow an import.
    """
    session.flush()
    people = session.execute(select(Person.id, Person.label, Person.name, Person.staff_id, Person.is_listed)).all()
    listed_ids = _index_unique_keys(
        (person.label, person.id)
        for person in people
        if person.is_listed and PERSONAL_NAME_PATTERN.fullmatch(person.label)
    )
    listed_ids |= {person.staff_id: person.id for person in people if person.staff_id}
    names = {person.id: person.name for person in people}
    matches = {each.id: listed_ids[each.label] for each in people if not each.is_listed and each.label in listed_ids}
    merge_people_by_id(
        session, {key: value for key, value in matches.items() if share_name_part(names[key], names[value])}
    )


def merge_person_rows(session: Session, source_ids: Collection[str], into_id: str) -> None:
    """Make all rows that refer to the people `source_ids` refer to `into_id`, and delete those people.

    No ratings change, and neither do the fields of `into_id`.
    """
    merge_people_by_id(session, dict.fromkeys(source_ids, into_id))


def merge_people_by_id(session: Session, destination_ids: Mapping[str, str]) -> None:
    """Merge each person into the one that `destination_ids` has for their id, with a few statements per table."""
    session.flush()
    # Two sources of one destination may have rows with the same key, so they are merged in separate passes.
    source_ids = {destination: source for source, destination in destination_ids.items() if source != destination}
    if not source_ids:
        return
    pairs = [{"source": source, "destination": destination} for destination, source in source_ids.items()]
    connection = session.connection()
    for column in _list_references():
        if column.primary_key:
            _combine_duplicate_rows(session, column, pairs)
        moved = update(column.table).where(column == bindparam("source"))
        connection.execute(moved.values({column: bindparam("destination")}), pairs)
    connection.execute(delete(Person).where(Person.id == bindparam("source")), pairs)
    session.expire_all()
    remaining = {key: value for key, value in destination_ids.items() if source_ids.get(value, key) != key}
    merge_people_by_id(session, remaining)


def delete_unreferenced_people(session: Session) -> None:
    """Delete the unlisted people that nothing refers to, and replace their names if no data set uses those any more."""
    is_released = exists().where(Release.id == SharedReport.release_id)
    is_opened = exists().where(
        OpenedReport.release_id == SharedReport.release_id, OpenedReport.target == SharedReport.label
    )
    session.execute(delete(SharedReport).where(~is_released, ~is_opened))
    ignored_tables = (PersonDepartment.__table__, HeldComment.__table__)
    references = (column for column in _list_references() if column.table not in ignored_tables)
    unreferenced = select(Person.id).where(
        ~Person.is_listed, *(~exists().where(column == Person.id) for column in references)
    )
    session.execute(delete(Person).where(Person.id.in_(unreferenced.with_for_update(skip_locked=True))))
    current_names = select(Target.name).where(Target.person_id == Person.id).correlate(Person)
    session.execute(
        update(Person)
        .where(~Person.is_listed, current_names.exists(), Person.name.not_in(current_names))
        .values(name=current_names.limit(1).scalar_subquery())
    )


def _match_people(session: Session, names: Mapping[str, str]) -> dict[str, str]:
    """Return the person id of labels by rules 2 to 5 of `get_person_ids`. `names` has the display name by label."""
    columns = (Person.id, Person.label, Person.name, Person.staff_id, Person.is_listed)
    # The lock keeps a concurrent delete_unreferenced_people from deleting a person about to be linked.
    query = select(*columns, Person.spellings, Person.edited_fields).with_for_update(read=True, key_share=True)
    people = session.execute(query).all()
    person_ids = {
        person.label: person.id
        for person in people
        if not person.is_listed
        and names.get(person.label) == person.name
        and PERSONAL_NAME_PATTERN.fullmatch(person.name)
    }
    listed = [person for person in people if person.is_listed]
    edited_ids = {person.id for person in listed if NAME_FIELDS.intersection(person.edited_fields)}
    by_name = _index_unique_keys((name, person.id) for person in listed for name in (person.name, *person.spellings))
    person_ids = {name: person_id for name, person_id in by_name.items() if person_id in edited_ids} | person_ids
    by_id = _index_unique_keys((person.label, person.id) for person in listed)
    by_id |= {person.staff_id: person.id for person in people if person.staff_id}
    known_names = {person.id: (person.name, *person.spellings) for person in people}
    return person_ids | {
        label: person_id
        for label, person_id in by_id.items()
        if label in names and any(share_name_part(names[label], name) for name in known_names[person_id])
    }


def _index_unique_keys(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the person id of each key that has exactly one among the (key, person id) `pairs`."""
    ids_by_key = defaultdict(set)
    for key, person_id in pairs:
        ids_by_key[key].add(person_id)
    return {key: person_ids.pop() for key, person_ids in ids_by_key.items() if len(person_ids) == 1}


def _list_references() -> list[Column[Any]]:
    keys = (key for table in Base.metadata.tables.values() for key in table.foreign_keys)
    return [key.parent for key in keys if key.column.table is Person.__table__]


def _combine_duplicate_rows(session: Session, column: Column[Any], pairs: list[dict[str, str]]) -> None:
    """Delete each source's rows whose primary key the destination has too, after adding their COMBINED_COLUMNS."""
    table, other = column.table, column.table.alias()
    same_key = [other.c[key.name] == key for key in table.primary_key if key is not column]
    source_row = select(other).where(other.c[column.name] == bindparam("source"), *same_key).correlate(table)
    for name in COMBINED_COLUMNS.get(table.name, ()):
        own, added = table.c[name], source_row.with_only_columns(other.c[name]).scalar_subquery()
        combined = update(table).values({own: own | added if own.type.python_type is bool else own + added})
        session.connection().execute(combined.where(column == bindparam("destination"), source_row.exists()), pairs)
    is_duplicate = exists().where(other.c[column.name] == bindparam("destination"), *same_key)
    session.connection().execute(delete(table).where(column == bindparam("source"), is_duplicate), pairs)
