"""Merge two people, pooling their ratings under one label in each data set."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.arrays import Flags
from raterlens.data import Ratings, format_list, quote_text, relabel_targets
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.comments.storage import count_comments_about
from raterlens_backend.directory.names import RecordId
from raterlens_backend.errors import ConflictError
from raterlens_backend.people.changes import (
    ChangePlan,
    commit_plan,
    describe_datasets,
    list_revised_analyses,
    load_datasets,
    match_labels,
)
from raterlens_backend.people.details import list_taught_offerings
from raterlens_backend.people.editing import find_unused_label
from raterlens_backend.people.footprints import Footprint, PersonRow, ReportRow, read_footprint
from raterlens_backend.people.previews import (
    ChangePreview,
    Confirmation,
    describe_accounts,
    describe_analyses,
    describe_reports,
)
from raterlens_backend.people.spellings import add_spellings, mark_edited
from raterlens_backend.people.stored_mappings import relabel_stored_aliases
from raterlens_backend.publications.earlier_releases import open_release_file
from raterlens_backend.storage.people import merge_person_rows
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.record_tables import Person, Target
from raterlens_backend.storage.release_tables import Release, ReleaseTarget
from raterlens_backend.storage.store import Store


class MergeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    other_id: RecordId = Field(description="The person who is merged into this one, and then no longer exists")
    discard_staff_id: bool = Field(False, description="Required if both have a staff id. The other's is given up")

    @model_validator(mode="before")
    @classmethod
    def _require_choice(cls, fields: object) -> object:
        if isinstance(fields, dict) and fields.get("other_id") == "":
            raise ValueError(_("Search for the other entry, and choose it."))
        return fields


class ConfirmedMerge(MergeRequest, Confirmation):
    pass


@dataclass(frozen=True)
class MergePlan(ChangePlan):
    labels: dict[str, str]  # the merged person's label, by data set id
    restored_reports: list[ReportRow]  # shared reports that are about one person again


def plan_merge(store: Store, person_id: str, request: MergeRequest) -> MergePlan:
    """Plan the merge of `request.other_id` into `person_id`.

    Raises ConflictError if one sheet rates both, or if both have a staff id and `request` does not discard one.
    """
    if request.other_id == person_id:
        raise InputError(_("A person cannot be merged with themselves."))
    with store.transaction() as session:
        footprint = read_footprint(session, [person_id, request.other_id])
        person, other = footprint.people
        labels = {
            key: choose_label(session, footprint, key, person, footprint.list_labels(key, other.id)[0])
            for key in footprint.list_dataset_ids(other.id)
        }
        offering_count = len(list_taught_offerings(session, other.id))
        comment_count = count_comments_about(session, other.id)
        restored = [report for report in footprint.reports if _is_restored(store, session, footprint, report)]
    datasets, revisions, sheet_count = load_datasets(store, labels), [], 0
    for dataset in datasets:
        if ratings := dataset.ratings:
            is_own, is_other = (
                match_labels(ratings.target, footprint.list_labels(dataset.view.id, row.id)) for row in (person, other)
            )
            require_separate_sheets(ratings, is_own, is_other, [person.name, other.name])
            if is_other.any():
                sheet_count += ratings.count_sheets(is_other)
                merged = relabel_targets(ratings, is_own | is_other, labels[dataset.view.id], person.name)
                revisions.append(dataset.build_revision(merged))
    if person.staff_id and other.staff_id and not request.discard_staff_id:
        message = _("The two have different staff ids, {ids}. To merge them anyway, confirm that {other} is given up.")
        ids = format_list([person.staff_id, other.staff_id])
        raise ConflictError(message.format(ids=ids, other=quote_text(other.staff_id)))
    emails = [account.email for account in footprint.accounts]
    readers = {report: None if report.shared_ids and report not in restored else emails for report in footprint.reports}
    preview = ChangePreview(
        datasets=describe_datasets(revisions),
        sheet_count=sheet_count,
        offering_count=offering_count,
        comment_count=comment_count,
        outdated_analyses=describe_analyses(list_revised_analyses(footprint, revisions)),
        reports=describe_reports(footprint, readers),
        accounts=describe_accounts(footprint, {other.id: person.name}),
        notes=_list_notes(footprint),
    )
    return MergePlan(request, footprint, datasets, revisions, preview, labels, restored)


def merge_people(store: Store, person_id: str, request: ConfirmedMerge) -> None:
    plan = plan_merge(store, person_id, request)
    with commit_plan(store, plan, request.fingerprint) as session:
        other = plan.footprint.people[1]
        for dataset_id, label in plan.labels.items():
            _merge_targets(session, plan.footprint, dataset_id, label)
        is_email_unconfirmed = _is_merged_email_unconfirmed(session, person_id, other.id)
        merge_person_rows(session, [other.id], person_id)
        person = session.get_one(Person, person_id)
        person.is_email_unconfirmed = is_email_unconfirmed
        person.staff_id, person.email = person.staff_id or other.staff_id, person.email or other.email
        mark_edited(person, "spellings", "name")
        add_spellings(session, person, filter(None, [other.name, other.label, other.staff_id, *other.spellings]))
        for report in plan.restored_reports:
            session.execute(delete(SharedReport).filter_by(release_id=report.release_id, label=report.label))
            session.add(ReleaseTarget(release_id=report.release_id, label=report.label, person_id=person_id))


def choose_label(
    session: Session, footprint: Footprint, dataset_id: str, person: PersonRow, fallback: str | None = None
) -> str:
    """Return the person's label in the data set. If they have none, choose one that nobody else has there.

    The candidates are their staff id, their label, and `fallback` or else their numbered name.
    """
    if labels := footprint.list_labels(dataset_id, person.id):
        return person.staff_id if person.staff_id in labels else labels[0]
    owner_ids = [person.id, *(row.person_id for row in footprint.targets if row.label == fallback)]
    others = select(Target).where(Target.dataset_id == dataset_id, Target.person_id.not_in(owner_ids))
    used = {text for row in session.scalars(others) for text in (row.label, *row.spellings, *row.departments)}
    candidates = (text for text in (person.staff_id, person.label, fallback) if text and text not in used)
    return next(candidates, None) or find_unused_label(session, person.name)


def require_separate_sheets(ratings: Ratings, is_first: Flags, is_second: Flags, names: list[str]) -> None:
    """Raise ConflictError if one sheet has a rating in both masks, whose people have the `names`."""
    sheet_codes = ratings.compute_sheet_codes()
    shared = np.flatnonzero(is_second & np.isin(sheet_codes, sheet_codes[is_first]))
    if len(shared):
        facets = filter(None, (ratings.course, ratings.term))
        offering = ", ".join(facet.labels[facet.codes[shared[0]]] for facet in facets)
        message = _("{names} are rated side by side on the same answer sheets, so they are two people: {offering}")
        raise ConflictError(message.format(names=format_list(names), offering=offering).removesuffix(": ") + ".")


def _is_merged_email_unconfirmed(session: Session, *person_ids: str) -> bool:
    """Return whether an address of the people `person_ids` is unconfirmed, or a listed person gets another one."""
    people = [session.get_one(Person, person_id) for person_id in person_ids]
    listed_emails = {(person.email or "").lower() for person in people if person.is_listed}
    return len(listed_emails) > 1 or any(person.is_email_unconfirmed for person in people)


def _is_restored(store: Store, session: Session, footprint: Footprint, report: ReportRow) -> bool:
    """Return whether `report` is shared by exactly the merged people, and is still in its release."""
    release = session.get(Release, report.release_id)
    if release is None or set(report.shared_ids) != {person.id for person in footprint.people}:
        return False
    return report.label in open_release_file(store.directory.get_release_path(release)).target_departments


def _merge_targets(session: Session, footprint: Footprint, dataset_id: str, label: str) -> None:
    """Replace both people's targets in the data set with one, which has their other labels as aliases."""
    person, targets = footprint.people[0], [row for row in footprint.targets if row.dataset_id == dataset_id]
    old_labels = [target.label for target in targets]
    aliases = [*(text for target in targets for text in target.spellings), *(set(old_labels) - {label})]
    departments: dict[str, list[str]] = {}
    for name, values in (entry for target in targets for entry in target.departments.items()):
        departments[name] = sorted({*departments.get(name, ()), *values})
    session.execute(delete(Target).where(Target.dataset_id == dataset_id, Target.label.in_(old_labels)))
    merged = Target(dataset_id=dataset_id, label=label, person_id=person.id, name=person.name)
    merged.spellings, merged.departments = sorted(set(aliases)), departments
    session.add(merged)
    relabel_stored_aliases(session, dataset_id, dict.fromkeys(old_labels, label))


def _list_notes(footprint: Footprint) -> list[str]:
    person, other = footprint.people
    message = _("{other} becomes a spelling of {name}, so that later files still match. New analyses pool the sheets.")
    notes = [message.format(other=quote_text(other.name), name=quote_text(person.name))]
    if len({account.person_id for account in footprint.accounts}) > 1:
        notes.append(_("Both people have an account. Afterwards, each of these accounts reads the reports of both."))
    notes.append(_("In later releases the person counts in one department, whose deans read the pooled results."))
    if footprint.reports:
        notes.append(_("A later release withholds what a reader could subtract from the reports that were opened."))
    return notes
