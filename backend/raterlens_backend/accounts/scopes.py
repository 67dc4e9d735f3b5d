"""Resolve a profile to the person and the departments whose released reports an account may read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts.profiles import FormProfile, Profile
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.people import merge_people_by_id
from raterlens_backend.storage.record_tables import Department, Person, Target
from raterlens_backend.storage.release_tables import ReleaseTarget
from raterlens_backend.storage.tables import generate_id


class _PersonIndex(NamedTuple):
    """Person ids by exact text."""

    by_label: defaultdict[str, set[str]]  # labels in ratings and releases, reserved labels and staff ids
    by_name: defaultdict[str, set[str]]  # display names and spellings


@contextmanager
def open_scope_resolver(session: Session) -> Iterator["ScopeResolver"]:
    """Lock the directory, yield a resolver, and finally merge the people that it has found to be one."""
    lock_directory(session)
    resolver = ScopeResolver(session)
    yield resolver
    merge_people_by_id(session, resolver.merge_destinations)


class ScopeResolver:
    """Links accounts to records within one transaction. It reads the directory once, however many accounts it links."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.merge_destinations: dict[str, str] = {}  # by the id of the person who is merged away

    def apply_profile(self, account: Account, profile: Profile) -> None:
        """Set the name, role, person and departments of `account`, creating the records that are not imported yet.

        Raises InputError for an unknown record id, and for a `target` that is ambiguous or contradicts `person_id`.
        """
        person, reserved_label = self._resolve_person(account, profile)
        account.departments = self._resolve_departments(account, profile, isinstance(profile, FormProfile))
        account.name, account.role = profile.name, profile.role
        account.person, account.reserved_label = person, reserved_label
        account.person_id = person.id if person else None

    def matches_profile(self, account: Account, profile: Profile) -> bool:
        """Return whether `account` already has the role, person and departments of `profile`."""
        person_ids = [*self._find_person_ids(profile.target)] if profile.target else [profile.person_id]
        departments = [self._departments_by_label.get(unit) for unit in profile.units]
        department_ids = {department and department.id for department in departments}.union(profile.department_ids)
        return (
            account.role == profile.role
            and account.person_id in person_ids
            and department_ids == set(account.department_ids)
        )

    def _resolve_person(self, account: Account, profile: Profile) -> tuple[Person | None, str | None]:
        """Return the person and the reserved label.

        A client may return an account as it read it, with only `target` or only `person_id` changed or cleared.
        """
        has_new_target = profile.target not in (None, account.target, account.reserved_label)
        if profile.person_id and profile.person_id != account.person_id:
            if profile.person_id not in self._people:
                raise InputError(_("There is no such person. They may have been merged or erased."))
            if profile.target and has_new_target and profile.person_id not in self._find_person_ids(profile.target):
                raise InputError(_("“{name}” is not the id of the chosen person.").format(name=profile.target))
            return self._people[profile.person_id], None
        if profile.target and has_new_target:
            return self._resolve_target(account, profile.target)
        values = [getattr(profile, name) for name in profile.model_fields_set & {"target", "person_id"}]
        is_retained = profile.role == "teacher" or (values and all(values))
        return (account.person, account.reserved_label) if is_retained else (None, None)

    def _resolve_target(self, account: Account, target: str) -> tuple[Person, str | None]:
        people = [self._people[person_id] for person_id in sorted(self._find_person_ids(target))]
        addressees = [person for person in people if (person.email or "").lower() == account.email]
        if len(people) > 1 and len(addressees) == 1 and not self._index.by_label[target]:
            return addressees[0], None  # a name that namesakes share cannot be reserved for one of them
        if not people:
            # The address lets a later staff list recognise the person under another spelling.
            person = Person(id=generate_id(), label=target, name=target, email=account.email)
            self._session.add(person)
            self._people[person.id] = person
        elif len(people) == 1:
            (person,) = people
        else:
            person = self._merge_people(account, target, people)
        self._index.by_label[target] = {person.id}
        return person, target

    def _merge_people(self, account: Account, label: str, people: list[Person]) -> Person:
        """Merge the `people` that have `label` in separate data sets, because an account's id holds in all of them.

        Raises InputError if they may be different people, or if another account would gain reports.
        """
        person, *others = sorted(people, key=lambda candidate: not candidate.is_listed)
        other_ids = {other.id for other in others}
        if (
            any(other.is_listed or other.label != label or self._labels[other.id] - {label} for other in others)
            or len({candidate.name for candidate in people} - {label}) > 1
            or any(self._account_ids[candidate.id] - {account.id} for candidate in people)
        ):
            message = _("“{name}” fits several people. Choose one of them, or merge them in the directory.")
            raise InputError(message.format(name=label))
        self.merge_destinations |= dict.fromkeys(other_ids, person.id)
        for text in (label, *(other.name for other in others)):
            if self._index.by_name[text] & other_ids:
                self._index.by_name[text] = self._index.by_name[text] - other_ids | {person.id}
        return person

    def _resolve_departments(self, account: Account, profile: Profile, is_additive: bool) -> list[Department]:
        """Return the departments in `units` and `department_ids`.

        Unless `is_additive`, a field that equals the account's value yields to the other one.
        """
        units, department_ids = profile.units, profile.department_ids
        if units and department_ids and not is_additive:
            if set(units) == set(account.units):
                units = []
            elif set(department_ids) == set(account.department_ids):
                department_ids = []
        by_id = {department.id: department for department in self._departments_by_label.values()}
        if not by_id.keys() >= set(department_ids):
            raise InputError(_("There is no such department. It may have been merged or deleted."))
        for unit in units:
            if unit not in self._departments_by_label:
                self._departments_by_label[unit] = Department(id=generate_id(), name=unit)
                self._session.add(self._departments_by_label[unit])
        departments = [*map(by_id.__getitem__, department_ids), *map(self._departments_by_label.__getitem__, units)]
        return sorted(set(departments), key=lambda department: department.name)

    def _find_person_ids(self, target: str) -> set[str]:
        return self._index.by_label[target] or self._index.by_name[target]

    @cached_property
    def _people(self) -> dict[str, Person]:
        return {person.id: person for person in self._session.scalars(select(Person))}

    @cached_property
    def _labels(self) -> defaultdict[str, set[str]]:
        """The labels in ratings and releases, by person id."""
        labels = defaultdict(set)
        query = union(select(Target.person_id, Target.label), select(ReleaseTarget.person_id, ReleaseTarget.label))
        for person_id, label in self._session.execute(query):
            labels[person_id].add(label)
        return labels

    @cached_property
    def _account_ids(self) -> defaultdict[str | None, set[str]]:
        """The ids of the accounts, by person id."""
        account_ids = defaultdict(set)
        for person_id, account_id in self._session.execute(select(Account.person_id, Account.id)):
            account_ids[person_id].add(account_id)
        return account_ids

    @cached_property
    def _index(self) -> _PersonIndex:
        index = _PersonIndex(defaultdict(set), defaultdict(set))
        for person in self._people.values():
            for label in filter(None, (person.label, person.staff_id, *self._labels[person.id])):
                index.by_label[label].add(person.id)
            for name in (person.name, *person.spellings):
                index.by_name[name].add(person.id)
        for person_id, spellings in self._session.execute(select(Target.person_id, Target.spellings)):
            for spelling in spellings:
                index.by_name[spelling].add(person_id)
        for reserved_label, owner_id in self._session.execute(select(Account.reserved_label, Account.person_id)):
            if reserved_label and owner_id and not index.by_label[reserved_label]:
                index.by_label[reserved_label].add(owner_id)
        return index

    @cached_property
    def _departments_by_label(self) -> dict[str, Department]:
        departments = self._session.scalars(select(Department))
        return {label: row for row in departments for label in (*row.spellings, row.name)}
