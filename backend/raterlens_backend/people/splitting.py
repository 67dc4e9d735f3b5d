"""Move some of a person's offerings to a new or an existing person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from raterlens.arrays import Flags
from raterlens.data import NOT_GIVEN, Ratings, format_list, quote_text, relabel_targets
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.comments.storage import count_comments_about, reassign_comments
from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.directory.names import RecordId
from raterlens_backend.errors import ConflictError
from raterlens_backend.people.changes import (
    ChangePlan,
    commit_plan,
    delete_analyses,
    describe_datasets,
    filter_analyses,
    list_revised_analyses,
    load_datasets,
    match_labels,
)
from raterlens_backend.people.details import list_taught_offerings
from raterlens_backend.people.editing import (
    BLANK_AS_NONE,
    OptionalName,
    add_person,
    find_unused_label,
    require_unused_id,
)
from raterlens_backend.people.footprints import Footprint, ReportRow, read_footprint
from raterlens_backend.people.merging import choose_label
from raterlens_backend.people.previews import (
    ChangePreview,
    Confirmation,
    describe_accounts,
    describe_analyses,
    describe_reports,
)
from raterlens_backend.people.report_coverage import Coverage, OfferingLabels, list_rated_offerings
from raterlens_backend.people.spellings import add_spellings, mark_edited, remove_spellings
from raterlens_backend.people.split_reports import ReportOutcome, classify_reports, reassign_reports
from raterlens_backend.people.stored_mappings import reassign_stored_departments
from raterlens_backend.storage.people import PERSONAL_NAME_PATTERN
from raterlens_backend.storage.record_tables import ImportPart, OfferingTeacher, Person, Target
from raterlens_backend.storage.store import Store

MAX_OFFERING_COUNT = 500


class SplitRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    offering_ids: list[RecordId] = Field(max_length=MAX_OFFERING_COUNT, description="The offerings to move")
    other_id: Annotated[RecordId | None, BLANK_AS_NONE] = Field(None, description="The existing person who gets them")
    name: OptionalName = Field(None, description="Without `other_id`: the name of a new person who gets them")
    staff_id: OptionalName = Field(None, description="Of the new person")

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if not self.offering_ids:
            raise ValueError(_("Choose the courses to move."))
        if not (self.other_id or self.name) or (self.other_id and (self.name or self.staff_id)):
            raise ValueError(_("Either name a new person, or choose an existing one."))
        return self


class ConfirmedSplit(SplitRequest, Confirmation):
    pass


@dataclass(frozen=True)
class SplitPlan(ChangePlan):
    labels: dict[str, str]  # the other person's label, by data set id
    departments: dict[str, list[str]]  # by data set id, the department labels that only the moved ratings have
    outcomes: dict[ReportRow, ReportOutcome]


def plan_split(store: Store, person_id: str, request: SplitRequest) -> SplitPlan:
    """Plan the move of `request.offering_ids`, of which the other person must teach none."""
    with store.transaction() as session:
        footprint = read_footprint(session, [person_id, *filter(None, [request.other_id])])
        _check_request(session, person_id, request)
        _require_single_account(footprint, person_id)
        offerings = list_rated_offerings(session, person_id)
        moved = [offering for offering in offerings if offering.id in request.offering_ids]
        name = request.name or footprint.people[1].name
        labels = {
            key: choose_label(session, footprint, key, footprint.people[1])
            if request.other_id
            else request.staff_id or find_unused_label(session, name)
            for key in {offering.dataset_id for offering in moved}
        }
        outcomes = classify_reports(store, session, footprint, offerings, moved)
        comment_count = count_comments_about(session, person_id, request.offering_ids)
    datasets, revisions, departments, sheet_count = load_datasets(store, labels), [], {}, 0
    for dataset in datasets:
        if ratings := dataset.ratings:
            key = dataset.view.id
            is_own = match_labels(ratings.target, footprint.list_labels(key, person_id))
            if (is_moved := is_own & _match_offerings(ratings, [row for row in moved if row.dataset_id == key])).any():
                sheet_count += ratings.count_sheets(is_moved)
                departments[key] = _find_moved_departments(ratings, is_moved, is_own & ~is_moved)
                revisions.append(dataset.build_revision(relabel_targets(ratings, is_moved, labels[key], name)))
    candidates = [analysis for analysis in footprint.analyses if analysis.dataset_id in labels]
    deleted = filter_analyses(
        store, candidates, lambda key, ratings: _can_include_moved(footprint, key, ratings, offerings, moved)
    )
    other_readers = footprint.list_readers(request.other_id)
    readers = {"retained": footprint.list_readers(person_id), "moved": other_readers, "shared": None}
    preview = ChangePreview(
        datasets=describe_datasets(revisions),
        sheet_count=sheet_count,
        offering_count=len(set(request.offering_ids)),
        comment_count=comment_count,
        outdated_analyses=describe_analyses(
            analysis for analysis in list_revised_analyses(footprint, revisions) if analysis not in deleted
        ),
        deleted_analyses=describe_analyses(deleted),
        reports=describe_reports(
            footprint, {report: None if report.shared_ids else readers[outcome] for report, outcome in outcomes.items()}
        ),
        accounts=describe_accounts(footprint, {}),
        notes=_list_notes(footprint, outcomes, bool(deleted)),
    )
    return SplitPlan(request, footprint, datasets, revisions, preview, labels, departments, outcomes)


def split_person(store: Store, person_id: str, request: ConfirmedSplit) -> str:
    """Move the offerings, and return the id of the person who has them now."""
    plan = plan_split(store, person_id, request)
    with commit_plan(store, plan, request.fingerprint) as session:
        if request.name:
            other = add_person(session, request.name, request.staff_id)
        else:
            other = session.get_one(Person, request.other_id)
        other_id = other.id
        # A staff list would otherwise merge an unlisted person into the other one again.
        for person in (session.get_one(Person, person_id), other):
            mark_edited(person)
        for dataset_id, label in plan.labels.items():
            _link_target(session, plan, dataset_id, label, other)
        _move_spellings(session, session.get_one(Person, person_id), other)
        for table in (OfferingTeacher, ImportPart):
            is_moved = (table.person_id == person_id) & table.offering_id.in_(request.offering_ids)
            session.execute(update(table).where(is_moved).values(person_id=other_id))
        reassign_comments(session, person_id, other_id, request.offering_ids)
        reassign_reports(session, plan.outcomes, person_id, other_id)
        delete_analyses(store, session, [analysis.id for analysis in plan.preview.deleted_analyses])
    erase_deleted_data(store)
    return other_id


def _move_spellings(session: Session, source: Person, other: Person) -> None:
    """Take the names and ids of `other` from `source`, which has them after a merge, for later files to follow."""
    spellings = {other.name, other.label, other.staff_id or other.label, *other.spellings} - {source.name, source.label}
    remove_spellings(session, source, spellings)
    session.flush()
    add_spellings(session, other, sorted(spellings))


def _check_request(session: Session, person_id: str, request: SplitRequest) -> None:
    if request.other_id == person_id:
        raise InputError(_("Choose another person than the one who has these courses."))
    if not {offering.id for offering in list_taught_offerings(session, person_id)}.issuperset(request.offering_ids):
        raise InputError(_("This person does not teach all of the chosen courses. Choose them again."))
    if request.staff_id:
        require_unused_id(session, request.staff_id, None)
    for offering in list_taught_offerings(session, request.other_id) if request.other_id else ():
        if offering.id in request.offering_ids:
            message = _("Both people teach {course}, so it cannot be moved from one to the other.")
            raise ConflictError(message.format(course=quote_text(offering.title or offering.course or NOT_GIVEN)))


def _require_single_account(footprint: Footprint, person_id: str) -> None:
    """Refuse a person with several accounts, as after a merge, since one would keep reading a colleague's reports."""
    emails = [account.email for account in footprint.accounts if account.person_id == person_id]
    if len(emails) > 1:
        message = _(
            "Several accounts read this person's reports: {emails}. An admin must first link those of other "
            "people to their owners. Add the owner to the directory if they are missing."
        )
        raise ConflictError(message.format(emails=format_list(emails)))


def _match_offerings(ratings: Ratings, offerings: Sequence[OfferingLabels]) -> Flags:
    """Return, per rating, whether it has the course and term of one of `offerings`."""
    matches = np.zeros(ratings.size, dtype=bool)
    for offering in offerings:
        has_course = match_labels(ratings.course, [offering.course or NOT_GIVEN]) if ratings.course else True
        matches |= has_course & (match_labels(ratings.term, offering.terms) if ratings.term else True)
    return matches


def _can_include_moved(
    footprint: Footprint,
    dataset_id: str,
    ratings: Ratings,
    offerings: Sequence[OfferingLabels],
    moved: Sequence[OfferingLabels],
) -> bool:
    """Return whether an analysis's `ratings` may attribute one of the `moved` offerings to the first person."""
    targets = (
        row for row in footprint.targets if (row.dataset_id, row.person_id) == (dataset_id, footprint.people[0].id)
    )
    is_own = match_labels(ratings.target, {text for row in targets for text in (row.label, *row.spellings)})
    if not is_own.any():
        return False
    coverage = Coverage.from_ratings(ratings.subset(is_own))
    in_dataset = [offering for offering in offerings if offering.dataset_id == dataset_id]
    return not coverage.is_explained_by(in_dataset) or any(
        coverage.can_include(offering) for offering in in_dataset if offering in moved
    )


def _find_moved_departments(ratings: Ratings, is_moved: Flags, is_retained: Flags) -> list[str]:
    """Return the departments of the moved ratings if the retained ratings have none of them, and otherwise []."""
    if not ratings.department or not is_retained.any():
        return []
    moved, retained = (set(ratings.department.subset(rows).labels) for rows in (is_moved, is_retained))
    return sorted(moved - {NOT_GIVEN}) if moved.isdisjoint(retained) else []


def _link_target(session: Session, plan: SplitPlan, dataset_id: str, label: str, other: Person) -> None:
    """Link `label` to `other`, and resolve a name that both people have by department, if that separates them."""
    target = session.get(Target, (dataset_id, label))
    if target is None:
        target = Target(dataset_id=dataset_id, label=label, person_id=other.id, name=other.name, departments={})
        session.add(target)
    person, departments = plan.footprint.people[0], plan.departments.get(dataset_id)
    if not departments or other.name != person.name:
        return
    for source in session.scalars(select(Target).filter_by(dataset_id=dataset_id, person_id=person.id)).all():
        names = {*filter(PERSONAL_NAME_PATTERN.fullmatch, [source.label, source.name]), *source.departments}
        source.departments = {
            name: remaining
            for name, values in source.departments.items()
            if (remaining := [value for value in values if value not in departments])
        }
        added = {name: sorted({*target.departments.get(name, ()), *departments}) for name in names}
        target.departments = target.departments | added
        reassign_stored_departments(session, dataset_id, added, label)


def _list_notes(footprint: Footprint, outcomes: dict[ReportRow, ReportOutcome], deletes_analyses: bool) -> list[str]:
    notes = []
    if "shared" in outcomes.values():
        notes.append(_("Neither teacher can read a report that mixes both people's results. Deans still can."))
    if "moved" in outcomes.values():
        notes.append(_("A report that goes to the other person keeps the name under which it was released."))
    if outcomes:
        notes.append(_("A later release withholds what a reader could subtract from the reports that were opened."))
    if deletes_analyses:
        notes.append(_("Analyses that give the moved courses to the wrong person are deleted. Their releases stay."))
    notes.append(_("Check the teachers of later files: a file that names both people alike may need the same split."))
    return notes
