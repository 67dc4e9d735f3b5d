"""The tree of faculties and departments, and the access of deans that follows from it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.storage.account_tables import Account, AccountDepartment
from raterlens_backend.storage.record_tables import Department


@dataclass
class Hierarchy:
    parent_ids: dict[str, str | None]  # by department id
    dean_ids: dict[str, set[str]]  # by department id, the accounts that are linked to it directly

    @classmethod
    def load(cls, session: Session) -> Self:
        dean_ids = defaultdict(set)
        links = select(AccountDepartment.department_id, Account.id).join(Account).where(Account.removed_at.is_(None))
        for department_id, account_id in session.execute(links):
            dean_ids[department_id].add(account_id)
        return cls(dict(session.execute(select(Department.id, Department.parent_id)).all()), dean_ids)

    def list_ancestors(self, department_id: str | None) -> list[str]:
        """Return `department_id` and the ids of its ancestors, nearest first; [] for None."""
        ids = []
        while department_id:
            ids.append(department_id)
            department_id = self.parent_ids[department_id]
        return ids

    def get_reader_ids(self, department_id: str) -> set[str]:
        """Return the accounts that read the department's reports as its deans or those of an ancestor."""
        return {
            account_id for other in self.list_ancestors(department_id) for account_id in self.dean_ids.get(other, ())
        }

    def move(self, department_id: str, parent_id: str | None) -> "Hierarchy":
        """Return a copy in which the department has `parent_id`, which must not be one of its descendants."""
        return Hierarchy(self.parent_ids | {department_id: parent_id}, self.dean_ids)

    def join(self, source_id: str, into_id: str) -> "Hierarchy":
        """Return a copy in which `into_id` has the deans and children of `source_id`, and `source_id` as a child.

        `into_id` takes the parent of `source_id` if it has none, or if it would otherwise be its own ancestor.
        """
        parent_id = self.parent_ids[into_id]
        if source_id in self.list_ancestors(into_id) or not (parent_id or into_id in self.list_ancestors(source_id)):
            parent_id = self.parent_ids[source_id]
        parent_ids = {child: into_id if parent == source_id else parent for child, parent in self.parent_ids.items()}
        dean_ids = self.dean_ids.get(source_id, set()) | self.dean_ids.get(into_id, set())
        return Hierarchy(parent_ids | {source_id: into_id, into_id: parent_id}, {**self.dean_ids, into_id: dean_ids})
