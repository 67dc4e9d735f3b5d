"""Store staff lists. A list adds and updates people; it deletes nobody and overwrites no edit."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.batches import StaffEntry, share_name_part
from raterlens.data import normalize_name
from raterlens_backend.directory.hierarchy import Hierarchy
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.bulk import apply_difference, insert_rows
from raterlens_backend.storage.name_records import lock_directory, resolve_names
from raterlens_backend.storage.people import link_listed_people, merge_person_rows
from raterlens_backend.storage.record_cleanup import update_person_departments
from raterlens_backend.storage.record_tables import Department, Person, PersonDepartment, Target
from raterlens_backend.storage.tables import generate_id, get_utc_now


def load_staff(session: Session, dataset_id: str | None = None) -> list[StaffEntry]:
    """Return the people of staff lists and edits, each with their target label in the data set `dataset_id`, if any.

    An entry's departments include their other spellings, which exports may still use.
    """
    labels = {person_id: label for label, person_id in _get_target_people(session, dataset_id).items()}
    departments: dict[str, list[str]] = defaultdict(list)
    memberships = select(PersonDepartment.person_id, Department.name, Department.spellings).join(Department)
    for person_id, name, spellings in session.execute(memberships.order_by(Department.name)):
        departments[person_id] += [name, *spellings]
    people = select(Person.__table__).where(Person.is_listed).order_by(Person.name, Person.id)
    return [
        StaffEntry(
            name=person.name,
            staff_id=person.staff_id,
            email=person.email,
            departments=departments[person.id],
            spellings=person.spellings,
            label=labels.get(person.id),
        )
        for person in session.execute(people)
        if person.listed_at or person.staff_id or person.edited_fields
    ]


def store_staff(session: Session, entries: Sequence[StaffEntry], dataset_id: str | None = None) -> None:
    """Add or update the person of each of `entries`, with their departments and faculties.

    The labels of `entries` are target labels of the data set `dataset_id`, whose row must exist and be locked. With
    None, labels link nobody. Call this before `update_records`.
    """
    if not entries:
        return
    session.flush()
    lock_directory(session)
    names = (name for entry in entries for name in (*entry.departments, *entry.faculties, *entry.faculties.values()))
    department_ids = resolve_names(session, Department, names, is_listed=True)
    memberships: dict[str, set[str]] = defaultdict(set)
    listed_memberships = select(PersonDepartment.person_id, PersonDepartment.department_id)
    for person_id, department_id in session.execute(listed_memberships.where(PersonDepartment.is_listed)):
        memberships[person_id].add(department_id)
    targets = _get_target_people(session, dataset_id)
    matcher = _PersonMatcher(session, entries, targets, memberships)
    created, links, duplicates = [], [], []
    expected: dict[str, set[str]] = {}
    for entry in entries:
        departments = {department_ids[name] for name in entry.departments}
        if person := matcher.find_person(entry, departments):
            person_id = person.id
            _update_person(person, entry, matcher.staff_ids)
        else:
            person_id = generate_id()
            created.append(_build_person_row(person_id, entry))
        if departments and not (person and "departments" in person.edited_fields):
            expected.setdefault(person_id, set()).update(departments)
        if dataset_id and entry.label and entry.label not in targets:
            targets[entry.label] = person_id
            links.append({"dataset_id": dataset_id, "label": entry.label, "person_id": person_id, "name": entry.name})
        elif (target := matcher.get_target_person(entry)) and target.id != person_id and not target.listed_at:
            duplicates.append((target.id, person_id))
    session.flush()
    insert_rows(session, Person, created)
    insert_rows(session, Target, links)
    _replace_memberships(session, expected)
    _store_faculties(session, {name: parent for entry in entries for name, parent in entry.faculties.items()})
    for duplicate_id, person_id in duplicates:
        merge_person_rows(session, [duplicate_id], person_id)
    link_listed_people(session)
    update_person_departments(session)


class _PersonMatcher:
    """Finds the stored person of a staff entry. People with different staff ids are never the same."""

    def __init__(
        self,
        session: Session,
        entries: Sequence[StaffEntry],
        targets: dict[str, str],
        memberships: dict[str, set[str]],
    ) -> None:
        people = session.scalars(select(Person)).all()
        account_holder_ids = set(session.scalars(select(Account.person_id)))
        self.people, self.targets = {person.id: person for person in people}, targets
        self.memberships = memberships
        self.by_staff_id = {normalize_name(person.staff_id): person for person in people if person.staff_id}
        self.staff_ids = set(self.by_staff_id)
        self.by_email: dict[str, list[Person]] = defaultdict(list)
        self.by_spelling: dict[str, list[Person]] = defaultdict(list)
        for person in people:
            if person.is_listed or person.id in account_holder_ids:
                self.by_email[(person.email or "").lower()].append(person)
                for key in set(map(normalize_name, (person.label, person.name, *person.spellings))):
                    self.by_spelling[key].append(person)
        self.name_counts = Counter(normalize_name(entry.name) for entry in entries)
        self.email_counts = Counter(entry.email for entry in entries)
        self.matched_ids: set[str] = set()

    def get_target_person(self, entry: StaffEntry) -> Person | None:
        """Return the person whom the entry's label denotes in the data set, unless their staff ids differ."""
        person = self.people.get(self.targets.get(entry.label or "", ""))
        return person if person and self._is_available(person, entry) else None

    def find_person(self, entry: StaffEntry, department_ids: set[str]) -> Person | None:
        person = self._find_by_staff_id(entry) or self._find_by_email(entry) or self.get_target_person(entry)
        person = person or self._find_by_name(entry, department_ids)
        if person:
            self.matched_ids.add(person.id)
        return person

    def _is_available(self, person: Person, entry: StaffEntry) -> bool:
        return person.id not in self.matched_ids and not (person.staff_id and entry.staff_id)

    def _find_by_staff_id(self, entry: StaffEntry) -> Person | None:
        """Match the staff id, or a label or spelling, which is what remains of it after an edit or a merge."""
        key = normalize_name(entry.staff_id or "")
        candidates = [self.by_staff_id[key]] if key in self.by_staff_id else self.by_spelling.get(key, [])
        return candidates[0] if key and len(candidates) == 1 else None

    def _find_by_email(self, entry: StaffEntry) -> Person | None:
        if not entry.email or self.email_counts[entry.email] > 1:  # e.g. the address of a secretary's office
            return None
        candidates = [person for person in self.by_email[entry.email.lower()] if self._is_available(person, entry)]
        candidates = [person for person in candidates if share_name_part(person.name, entry.name)]
        return candidates[0] if len(candidates) == 1 else None

    def _find_by_name(self, entry: StaffEntry, department_ids: set[str]) -> Person | None:
        """Match a name that is unique in the list and the directory, or else unique within its departments."""
        key = normalize_name(entry.name)
        namesakes = self.by_spelling.get(key, [])
        if len(namesakes) > 1 or self.name_counts[key] > 1:
            namesakes = [person for person in namesakes if self.memberships.get(person.id, set()) & department_ids]
        if len(namesakes) != 1 or not self._is_available(person := namesakes[0], entry):
            return None
        # An account's address may differ from the list's, but two listed addresses or disjoint departments indicate
        # two people. A wrong separation can be merged; a wrong match would give away reports.
        has_other_email = person.listed_at and person.email and entry.email and "email" not in person.edited_fields
        stored_ids = self.memberships.get(person.id, set())
        has_other_departments = stored_ids and department_ids and stored_ids.isdisjoint(department_ids)
        return None if has_other_email or has_other_departments else person


def _get_target_people(session: Session, dataset_id: str | None) -> dict[str, str]:
    """Return the person id by target label of the data set; {} for None."""
    return dict(session.execute(select(Target.label, Target.person_id).where(Target.dataset_id == dataset_id)).all())


def _build_person_row(person_id: str, entry: StaffEntry) -> dict[str, object]:
    return {
        "id": person_id,
        "label": entry.label or entry.staff_id or entry.name,
        "name": entry.name,
        "staff_id": entry.staff_id,
        "email": entry.email,
        "spellings": [spelling for spelling in entry.spellings if spelling != entry.name],
        "is_listed": True,
        "listed_at": get_utc_now(),
    }


def _update_person(person: Person, entry: StaffEntry, staff_ids: set[str]) -> None:
    """Take the entry's values, except blank ones and edited fields. The name that loses becomes a spelling."""
    spellings = [
        *person.spellings,
        *entry.spellings,
        entry.name,
        *([person.name] if person.name != person.label else []),
    ]
    # After a merge, two entries denote one person. Only the one with the person's staff id updates the fields.
    if not (person.staff_id and entry.staff_id and "staff_id" not in person.edited_fields) or (
        normalize_name(person.staff_id) == normalize_name(entry.staff_id)
    ):
        is_id_taken = normalize_name(entry.staff_id or "") in staff_ids
        values = {"name": entry.name, "email": entry.email, "staff_id": None if is_id_taken else entry.staff_id}
        previous_email = (person.email or "").lower()
        for name, value in values.items():
            if value and name not in person.edited_fields:
                setattr(person, name, value)
        if person.listed_at and (person.email or "").lower() != previous_email:
            person.is_email_unconfirmed = True  # any analyst can upload a list
    person.spellings = [spelling for spelling in dict.fromkeys(spellings) if spelling != person.name]
    person.is_listed, person.listed_at = True, person.listed_at or get_utc_now()


def _replace_memberships(session: Session, department_ids: dict[str, set[str]]) -> None:
    """Replace the departments of the people in `department_ids`, which is keyed by person id."""
    columns = (PersonDepartment.person_id, PersonDepartment.department_id, PersonDepartment.is_listed)
    stored = {tuple(row) for row in session.execute(select(*columns)) if row[0] in department_ids}
    expected = {(person_id, department_id, True) for person_id, ids in department_ids.items() for department_id in ids}
    apply_difference(session, columns, stored, expected)


def _store_faculties(session: Session, faculties: dict[str, str]) -> None:
    """Set the parent of each department in `faculties`, or only propose it if that changes the access of a dean."""
    ids, hierarchy = resolve_names(session, Department, [*faculties, *faculties.values()]), Hierarchy.load(session)
    for name, faculty in faculties.items():
        department = session.get_one(Department, ids[name])
        if department.parent_edited_at or department.id in hierarchy.list_ancestors(ids[faculty]):
            continue
        moved = hierarchy.move(department.id, ids[faculty])
        if moved.get_reader_ids(department.id) == hierarchy.get_reader_ids(department.id):
            department.parent_id, department.proposed_faculty, hierarchy = ids[faculty], None, moved
        else:
            department.proposed_faculty = faculty
    session.flush()
