"""Detect accounts whose person or department occurs in no data set."""

import difflib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select, union

from raterlens.data import PersonName
from raterlens.language import _
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import DatasetDepartment, Department, Person, Target
from raterlens_backend.storage.release_tables import ReleaseTarget
from raterlens_backend.storage.store import Store

MAX_SUGGESTION_COUNT = 30  # each suggestion compares a name with all others


@dataclass
class AccountLinks:
    """The records that a data set, a release or a list has, as opposed to those that only an account names."""

    people: dict[str, tuple[str, str]]  # label and display name by id
    departments: dict[str, str]  # name by id
    accounts_per_person: Counter[str | None]
    remaining_suggestion_count: int = MAX_SUGGESTION_COUNT

    def has_broken_link(self, account: AccountView) -> bool:
        is_person_unknown = account.person_id not in self.people and (account.person_id or account.role == "teacher")
        return bool(is_person_unknown) or not self.departments.keys() >= set(account.department_ids)

    def list_warnings(self, account: AccountView) -> list[str]:
        warnings = []
        if account.role == "teacher" and not account.person_id:
            warnings.append(_("This account's person was erased, so it reads no reports."))
        if account.target and account.person_id not in self.people:
            warnings.append(_("No data set has the teacher “{name}”.").format(name=account.target))
            warnings += self._suggest_label(account.target, self.people.values())
        if account.person_id and self.accounts_per_person[account.person_id] > 1:
            warnings.append(_("Another account is tied to the same teacher and reads the same reports."))
        for department_id, unit in zip(account.department_ids, account.units, strict=True):
            if department_id not in self.departments:
                warnings.append(_("No data set has the department “{name}”.").format(name=unit))
                warnings += self._suggest_label(unit, ((name, name) for name in self.departments.values()))
        return warnings

    def _suggest_label(self, name: str, candidates: Iterable[tuple[str, str]]) -> list[str]:
        """Return a message with the label of the (label, display name) in `candidates` most similar to `name`.

        The list is empty if none is similar, or after MAX_SUGGESTION_COUNT calls.
        """
        self.remaining_suggestion_count -= 1
        if self.remaining_suggestion_count < 0:
            return []
        spellings = {_normalize_name(text): label for label, alias in candidates for text in (alias, label)}
        matches = difflib.get_close_matches(_normalize_name(name), spellings, n=1, cutoff=0.85)
        return [_("The closest is “{name}”.").format(name=spellings[spelling]) for spelling in matches]


def load_account_links(store: Store) -> AccountLinks:
    is_rated = Person.id.in_(union(select(Target.person_id), select(ReleaseTarget.person_id)))
    people = select(Person.id, Person.label, Person.name).where(Person.is_listed | is_rated)
    is_used = Department.id.in_(union(select(DatasetDepartment.department_id), select(Department.parent_id)))
    departments = select(Department.id, Department.name).where(Department.is_listed | is_used)
    with store.transaction() as session:
        return AccountLinks(
            {person_id: (label, name) for person_id, label, name in session.execute(people)},
            dict(session.execute(departments).all()),
            Counter(session.scalars(select(Account.person_id))),
        )


def _normalize_name(name: str) -> str:
    """Return a comparison key that ignores word order, case and leading zeros in `name`."""
    return " ".join(sorted(word.lstrip("0") for word in PersonName.parse(name).words))
