"""Store course lists. A list adds and updates offerings; it deletes none and overwrites no edit."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from raterlens.batches import CourseEntry
from raterlens_backend.directory.teacher_matching import TeacherMatcher
from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.listed_offerings import (
    group_offerings,
    has_parallel_groups,
    reconcile_listed_offerings,
)
from raterlens_backend.storage.name_records import lock_directory, mark_as_listed, resolve_names
from raterlens_backend.storage.offering_rows import OfferingRow, load_offerings, save_offerings
from raterlens_backend.storage.record_cleanup import update_person_departments
from raterlens_backend.storage.record_tables import (
    Department,
    Offering,
    Person,
    Programme,
    Term,
)
from raterlens_backend.storage.term_records import get_term_ids, resolve_terms


def list_ambiguous_teachers(session: Session, entries: Sequence[CourseEntry], dataset_id: str | None) -> list[str]:
    """Return the teachers of `entries` that denote several people, whom only a department can distinguish."""
    names = {name for entry in entries for name in entry.teachers}
    if not names:
        return []
    teachers = TeacherMatcher(session, dataset_id)
    return sorted(name for name in names if teachers.resolve(name, None) is None)


def store_courses(session: Session, entries: Sequence[CourseEntry], dataset_id: str | None = None) -> None:
    """Add or update the offerings of each of `entries`. A blank value leaves the stored one as it is.

    The teachers and terms of `entries` may be labels of the data set `dataset_id`. Call this after `store_staff`.
    """
    if not entries:
        return
    session.flush()
    lock_directory(session)
    term_ids = get_term_ids(session, dataset_id) if dataset_id else {}
    terms = dict.fromkeys(entry.term for entry in entries if entry.term)
    term_ids |= resolve_terms(session, [term for term in terms if term not in term_ids], distinct_from=None)
    mark_as_listed(session, Term, {term_ids[term] for term in terms})
    departments = (entry.department for entry in entries if entry.department)
    department_ids = resolve_names(session, Department, departments, is_listed=True)
    programmes = (name for entry in entries for name in entry.programmes)
    programme_ids = resolve_names(session, Programme, programmes, is_listed=True)
    teachers = TeacherMatcher(session, dataset_id)
    groups = group_offerings(
        load_offerings(session, Offering.term_id.in_(term_ids.values()) | Offering.term_id.is_(None))
    )
    changed = {}
    for entry in entries:
        key = (term_ids.get(entry.term or ""), entry.code)
        group = changed[key] = groups[key] = groups.get(key) or [OfferingRow(*key)]
        department_id = department_ids.get(entry.department or "")
        teacher_ids = frozenset(filter(None, (teachers.resolve(name, department_id) for name in entry.teachers)))
        values = {
            "title": entry.title,
            "course_type": entry.course_type,
            "department_id": department_id,
            "enrolment": None if has_parallel_groups(group) else entry.enrolment,
            "programme_ids": frozenset(programme_ids[name] for name in entry.programmes),
            "attributes": entry.attributes,
        }
        for offering in group:
            offering.assign(values, "list")
            # reconcile_listed_offerings distributes the teachers among parallel groups.
            offering.is_listed, offering.listed_teacher_ids = True, teacher_ids or offering.listed_teacher_ids
    insert_rows(session, Person, teachers.created)
    reconcile_listed_offerings(session, save_offerings(session, [row for group in changed.values() for row in group]))
    update_person_departments(session)
