"""Find the person whom a course list or a form names as a teacher."""

from collections import defaultdict

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from raterlens.data import normalize_name
from raterlens_backend.storage.record_tables import OfferingTeacher, Person, PersonDepartment, Target
from raterlens_backend.storage.tables import Dataset, generate_id


class TeacherMatcher:
    """Resolves target labels of one data set, staff ids, e-mail addresses and names."""

    def __init__(self, session: Session, dataset_id: str | None) -> None:
        targets = select(Target.label, Target.person_id).where(Target.dataset_id == dataset_id)
        self.by_label = dict(session.execute(targets).all())
        self.by_identifier: dict[str, set[str]] = defaultdict(set)
        self.by_name: dict[str, set[str]] = defaultdict(set)
        simulated_ids = select(Target.person_id).join(Dataset).where(Dataset.simulated)
        is_teacher = exists().where(OfferingTeacher.person_id == Person.id)
        is_real = Person.is_listed | (is_teacher & Person.id.not_in(simulated_ids))
        for person in session.execute(select(Person.__table__).where(is_real)):
            # The label of an unlisted person, such as T01, need not denote the same person in a list.
            for identifier in filter(None, (person.staff_id, person.email, person.is_listed and person.label)):
                self.by_identifier[normalize_name(identifier)].add(person.id)
            for name in (person.name, *person.spellings):
                self.by_name[normalize_name(name)].add(person.id)
        self.memberships = set(
            map(tuple, session.execute(select(PersonDepartment.person_id, PersonDepartment.department_id)))
        )
        self.created: list[dict[str, object]] = []

    def resolve(self, text: str, department_id: str | None) -> str | None:
        """Return the id of the person `text`, or None for namesakes whom `department_id` does not distinguish.

        An unknown person is appended to `created`.
        """
        if text in self.by_label:
            return self.by_label[text]
        key = normalize_name(text)
        candidates = self.by_identifier.get(key, set()) | self.by_name.get(key, set())
        if not candidates:
            person_id = generate_id()
            self.created.append({"id": person_id, "label": text, "name": text, "is_listed": True})
            self.by_name[key].add(person_id)
            return person_id
        if len(candidates) > 1:
            candidates = {person_id for person_id in candidates if (person_id, department_id) in self.memberships}
        return next(iter(candidates)) if len(candidates) == 1 else None
