"""Join the entries of course lists to the offerings that have sheets, whichever was stored first.

An entry describes a course in a term, which may have several offerings: parallel groups, or one per data set.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, aliased

from raterlens_backend.storage.bulk import delete_rows
from raterlens_backend.storage.offering_rows import OfferingRow, load_offerings, save_offerings
from raterlens_backend.storage.record_tables import Offering

CourseKey = tuple[str | None, str | None]  # term id and course code


def group_offerings(offerings: Iterable[OfferingRow]) -> dict[CourseKey, list[OfferingRow]]:
    groups = defaultdict(list)
    for offering in offerings:
        groups[offering.term_id, offering.course].append(offering)
    return groups


def has_parallel_groups(group: list[OfferingRow]) -> bool:
    """Return whether one data set has several of the offerings in `group`."""
    dataset_ids = [offering.dataset_id for offering in group if offering.dataset_id]
    return len(set(dataset_ids)) < len(dataset_ids)


def reconcile_listed_offerings(session: Session, term_ids: Collection[str | None]) -> None:
    """Apply each stored entry to all offerings of its course, and delete redundant offerings without sheets.

    This is limited to the terms `term_ids`. None among them stands for all, because an entry without a term fits any.
    """
    listed = aliased(Offering)
    scope: ColumnElement[bool] = Offering.course.in_(select(listed.course).where(listed.is_listed))
    if None not in term_ids:
        scope &= Offering.term_id.in_(term_ids) | Offering.term_id.is_(None)
    groups = group_offerings(load_offerings(session, scope))
    retained, duplicates = [], []
    for (term_id, course), group in groups.items():
        if any(offering.is_listed for offering in group):
            duplicates += _reconcile_group(group)
        if term_id and (catalog := groups.get((None, course))):
            _apply_catalog_values(group, catalog[0].get_values("list") | catalog[0].get_values("edit"))
        retained += group
    save_offerings(session, retained)
    delete_rows(session, [Offering.id], [(offering.id,) for offering in duplicates])


def _reconcile_group(group: list[OfferingRow]) -> list[OfferingRow]:
    """Share the listed values and teachers within `group`, which is changed in place, and return the removed rows.

    Listed teachers without ratings join a data set's only offering. Beside parallel groups, they get their own.
    """
    if len(group) == 1:
        return []
    teacher_ids = frozenset().union(*(offering.listed_teacher_ids for offering in group))
    values = {name: value for offering in group for name, value in offering.get_values("list").items()}
    if has_parallel_groups(group):
        values.pop("enrolment", None)
    rated = [offering for offering in group if offering.dataset_id]
    unrated = [offering for offering in group if not offering.dataset_id]
    offering_counts = Counter(offering.dataset_id for offering in rated)
    for offering in rated:
        is_only = offering_counts[offering.dataset_id] == 1
        offering.listed_teacher_ids = teacher_ids if is_only else teacher_ids & offering.rated_teacher_ids
    remaining_ids = teacher_ids.difference(*(offering.listed_teacher_ids for offering in rated))
    group[:] = rated
    if remaining_ids or not rated:
        group.append(unrated.pop(0) if unrated else OfferingRow(rated[0].term_id, rated[0].course))
        group[-1].listed_teacher_ids = remaining_ids
    for offering in group:
        offering.is_listed = True
        offering.assign(values, "list")
    for duplicate in unrated:
        group[0].assign(duplicate.get_values("edit") | group[0].get_values("edit"), "edit")
    return unrated


def _apply_catalog_values(group: list[OfferingRow], values: dict[str, Any]) -> None:
    """Apply the `values` of an entry without a term. Its enrolment does not replace one that is specific to a term."""
    enrolment = values.pop("enrolment", None)
    for offering in group:
        offering.assign(values, "catalog")
        is_replaceable = offering.enrolment is None or offering.field_sources.get("enrolment") == "catalog"
        if is_replaceable and not has_parallel_groups(group):
            offering.assign({"enrolment": enrolment}, "catalog")
