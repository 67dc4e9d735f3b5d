"""Synchronize the offerings of a data set with its ratings, keeping their ids across revisions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import OfferingDetails, Offerings, Ratings, combine_codes, find_first_rows, find_offerings
from raterlens_backend.storage.bulk import delete_rows, replace_rows
from raterlens_backend.storage.listed_offerings import CourseKey, group_offerings, reconcile_listed_offerings
from raterlens_backend.storage.name_records import resolve_names
from raterlens_backend.storage.offering_rows import OfferingRow, load_offerings, save_offerings
from raterlens_backend.storage.record_cleanup import move_references
from raterlens_backend.storage.record_tables import ImportPart, Offering, OfferingProgramme, OfferingTeacher, Programme
from raterlens_backend.storage.tables import Import

PART_COLUMNS = (
    ImportPart.offering_id,
    ImportPart.import_id,
    ImportPart.person_id,
    ImportPart.rating_count,
    ImportPart.sheet_count,
)


@dataclass(frozen=True)
class LabelIds:
    """The ids of the records that a data set's labels denote."""

    people: dict[str, str]
    terms: dict[str, str]
    departments: dict[str, str]


def update_offerings(
    session: Session, dataset_id: str, ratings: Ratings, ids: LabelIds, details: Sequence[OfferingDetails]
) -> None:
    """Store the offerings of `ratings` with their import parts, and detach those that have lost their sheets."""
    found = find_offerings(ratings)
    teams = [frozenset(map(ids.people.__getitem__, offering.targets)) for offering in found.offerings]
    keys = [(ids.terms.get(offering.term or ""), offering.course) for offering in found.offerings]
    stored = load_offerings(session, (Offering.dataset_id == dataset_id) | Offering.dataset_id.is_(None))
    expired = _load_expired_parts(session, dataset_id, ratings)
    rows, successors = _match_offerings(keys, teams, stored, set(expired))

    group_counts = Counter(keys)
    for row, offering, team, key in zip(rows, found.offerings, teams, keys, strict=True):
        row.dataset_id, row.rated_teacher_ids, row.sheet_count = dataset_id, team, offering.sheet_count
        if group_counts[key] > 1:
            row.discard_listed_enrolment()
        department_id = ids.departments.get(offering.department or "")
        for name, value in (("department_id", department_id), ("enrolment", offering.enrolment)):
            if name not in row.field_sources:
                setattr(row, name, value)
    for merged, successor in successors.items():
        successor.inherit(merged)
        expired[successor.id] += expired.pop(merged.id, [])
    for row in rows:
        if parts := expired.get(row.id):
            row.rated_teacher_ids |= {person_id for _, person_id, _ in parts}
            row.sheet_count += _count_sheets(parts)
    retained = {*rows, *successors}
    unrated = [row for row in stored if row.dataset_id and row not in retained]
    for row in unrated:
        if parts := expired.get(row.id):
            row.rated_teacher_ids = frozenset(person_id for _, person_id, _ in parts)
            row.sheet_count = _count_sheets(parts)
        else:
            row.detach()
    _assign_details(session, found, rows, details)
    term_ids = save_offerings(session, rows + unrated)
    _replace_import_parts(session, ratings, found, rows, ids.people)
    for merged, successor in successors.items():
        for owned in (OfferingTeacher.offering_id, OfferingProgramme.offering_id):
            delete_rows(session, [owned], [(merged.id,)])
        move_references(session, Offering, merged.id, successor.id)
    delete_rows(session, [Offering.id], [(merged.id,) for merged in successors])
    reconcile_listed_offerings(session, term_ids | {merged.term_id for merged in successors})


def _match_offerings(
    keys: list[CourseKey], teams: list[frozenset[str]], stored: list[OfferingRow], expired_ids: set[str]
) -> tuple[list[OfferingRow], dict[OfferingRow, OfferingRow]]:
    """Return the row for each rated offering, and the successor of each stored row whose team has joined another.

    A stored row of the same term and course is reused if it shares teachers, or else if it is the only one left.
    """
    candidates = group_offerings(stored)
    indices: dict[CourseKey, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        if key in candidates:
            indices[key].append(index)
    matches: dict[int, OfferingRow] = {}
    successors: dict[OfferingRow, OfferingRow] = {}
    for key, group in indices.items():
        if len(group) == len(candidates[key]) == 1 and candidates[key][0].rated_teacher_ids == teams[group[0]]:
            matches[group[0]] = candidates[key][0]  # the usual case, without the cost of the search below
            continue
        index_by_teacher = {teacher: index for index in group for teacher in teams[index]}
        remaining = []
        for row in sorted(candidates[key], key=lambda row: -row.sheet_count):
            teachers = sorted(row.rated_teacher_ids or row.listed_teacher_ids)
            shared = [index_by_teacher[teacher] for teacher in teachers if teacher in index_by_teacher]
            if unmatched := [index for index in shared if index not in matches]:
                matches[max(unmatched, key=unmatched.count)] = row
            elif shared and row.dataset_id:
                successors[row] = matches[shared[0]]
            elif row.id not in expired_ids:
                remaining.append(row)
        unmatched = [index for index in group if index not in matches]
        if key[1] is not None and len(unmatched) == len(remaining) == 1:
            matches[unmatched[0]] = remaining[0]
    return [matches.get(index) or OfferingRow(*key) for index, key in enumerate(keys)], successors


def _load_expired_parts(session: Session, dataset_id: str, ratings: Ratings) -> dict[str, list[tuple[str, str, int]]]:
    """Return (import id, person id, sheet count) of the parts of imports that `ratings` lacks, by offering id."""
    query = select(ImportPart.offering_id, ImportPart.import_id, ImportPart.person_id, ImportPart.sheet_count)
    is_expired = (Import.dataset_id == dataset_id) & Import.id.not_in([origin.id for origin in ratings.imports])
    parts = defaultdict(list)
    for offering_id, import_id, person_id, sheet_count in session.execute(query.join(Import).where(is_expired)):
        parts[offering_id].append((import_id, person_id, sheet_count))
    return parts


def _count_sheets(parts: list[tuple[str, str, int]]) -> int:
    return sum({import_id: sheet_count for import_id, _, sheet_count in parts}.values())


def _assign_details(
    session: Session, found: Offerings, rows: list[OfferingRow], details: Sequence[OfferingDetails]
) -> None:
    """Give each of `rows` the `details` of its term, course and teachers. Details without targets fit any team."""
    if not details:
        return
    programme_ids = resolve_names(session, Programme, (name for detail in details for name in detail.programmes))
    rows_by_label: dict[tuple[str | None, ...], list[OfferingRow]] = defaultdict(list)
    for offering, row in zip(found.offerings, rows, strict=True):
        for target in (None, *offering.targets):
            rows_by_label[offering.term, offering.course, target].append(row)
    for detail in details:
        values = {"title": detail.title, "course_type": detail.course_type, "attributes": detail.attributes}
        programmes = frozenset(map(programme_ids.__getitem__, detail.programmes))
        for row in rows_by_label.get((detail.term, detail.course, next(iter(detail.targets), None)), ()):
            row.assign({**values, "programme_ids": programmes}, "export")


def _replace_import_parts(
    session: Session, ratings: Ratings, found: Offerings, rows: list[OfferingRow], person_ids: dict[str, str]
) -> None:
    import_codes = ratings.get_import_codes()
    import_offerings = combine_codes([import_codes, found.codes])
    sheet_rows = find_first_rows(combine_codes([import_offerings, ratings.compute_sheet_codes()]))
    sheet_counts = np.bincount(import_offerings[sheet_rows])
    codes = combine_codes([import_offerings, ratings.target.codes])
    first_rows = find_first_rows(codes)
    columns = (found.codes, import_codes, ratings.target.codes, sheet_counts[import_offerings])
    import_ids = [origin.id for origin in ratings.imports]
    target_ids = [person_ids[label] for label in ratings.target.labels]
    rating_counts: Counter[tuple[str, str, str]] = Counter()  # two labels may denote one person
    part_sheet_counts = {}
    for offering, origin, target, sheet_count, rating_count in zip(
        *(column[first_rows].tolist() for column in columns), np.bincount(codes).tolist(), strict=True
    ):
        key = (rows[offering].id, import_ids[origin], target_ids[target])
        rating_counts[key] += rating_count
        part_sheet_counts[key] = sheet_count
    parts = [(*key, count, part_sheet_counts[key]) for key, count in rating_counts.items()]
    replace_rows(session, PART_COLUMNS, ImportPart.import_id.in_(import_ids), parts)
