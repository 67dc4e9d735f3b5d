"""Maintain the spellings by which later files find a person, in the directory and in each data set."""

from collections.abc import Collection, Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.people.stored_mappings import remove_stored_aliases
from raterlens_backend.storage.record_tables import Person, Target


def list_targets(session: Session, person_id: str) -> list[Target]:
    query = select(Target).filter_by(person_id=person_id).order_by(Target.dataset_id, Target.label)
    return list(session.scalars(query))


def list_spellings(session: Session, person: Person) -> list[str]:
    """Return the person's spellings and the aliases of their targets, except their name and their current labels."""
    targets = list_targets(session, person.id)
    aliases = [spelling for target in targets for spelling in target.spellings if spelling != target.label]
    return [spelling for spelling in dict.fromkeys([*person.spellings, *aliases]) if spelling != person.name]


def mark_edited(person: Person, *field_names: str) -> None:
    """Protect `field_names` from lists and imports, and retain the person when their data sets are deleted."""
    person.is_listed, person.edited_fields = True, sorted({*(person.edited_fields or ()), *field_names})


def add_spellings(session: Session, person: Person, spellings: Iterable[str]) -> None:
    """Add `spellings` to the person, and as aliases to each data set in which nobody else has that name or id."""
    added = list(dict.fromkeys(spellings))
    person.spellings = [text for text in dict.fromkeys([*person.spellings, *added]) if text != person.name]
    for target in list_targets(session, person.id):
        used = set(target.departments)
        others = select(Target.label, Target.name, Target.spellings, Target.departments)
        for other in session.execute(
            others.where(Target.dataset_id == target.dataset_id, Target.label != target.label)
        ):
            used.update([other.label, other.name, *other.spellings, *other.departments])
        aliases = [text for text in added if text not in used and text != target.label]
        target.spellings = list(dict.fromkeys([*target.spellings, *aliases]))


def remove_spellings(session: Session, person: Person, spellings: Collection[str]) -> None:
    person.spellings = [text for text in person.spellings if text not in spellings]
    for target in list_targets(session, person.id):
        if removed := set(spellings).intersection(target.spellings):
            target.spellings = [text for text in target.spellings if text not in removed]
            remove_stored_aliases(session, target.dataset_id, removed)
