"""Erase a person with every copy of their ratings, while their colleagues' ratings and reports stay."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, exists, func, select, update
from sqlalchemy.orm import Session

from raterlens.data import remove_ratings
from raterlens.language import _
from raterlens_backend.comments.storage import count_comments_about, erase_comments_about
from raterlens_backend.datasets.erasure import erase_deleted_data, schedule_file_deletion
from raterlens_backend.datasets.management import DatasetCounts
from raterlens_backend.datasets.uploads import remove_batches
from raterlens_backend.directory.names import Reference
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
from raterlens_backend.people.footprints import Footprint, read_footprint
from raterlens_backend.people.identifiers import build_redactions
from raterlens_backend.people.previews import (
    ChangePreview,
    Confirmation,
    describe_accounts,
    describe_analyses,
    describe_reports,
)
from raterlens_backend.people.release_erasure import (
    ReportKey,
    erase_disclosure,
    find_moved_reports,
    redact_release,
    relabel_report_rows,
)
from raterlens_backend.people.stored_mappings import Redaction, redact_imports
from raterlens_backend.storage.access_links import unlink_person
from raterlens_backend.storage.record_tables import ImportPart, Offering, OfferingTeacher, Person, Target
from raterlens_backend.storage.release_tables import OpenedReport, Release, ReleaseTarget
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Batch, Dataset, Deletion, Import, Upload, generate_id, get_utc_now


@dataclass(frozen=True)
class ErasurePlan(ChangePlan):
    redactions: dict[str, Redaction]  # by the id of each of `datasets`
    moved_reports: dict[ReportKey, str]  # the new label of other people's reports that have the person's label
    emptied_ids: list[str]  # of the data sets that lose all sheets, but stay for other people's reports or records


def plan_erasure(store: Store, person_id: str) -> ErasurePlan:
    with store.transaction() as session:
        footprint = read_footprint(session, [person_id])
        redactions = build_redactions(session, footprint)
        moved = find_moved_reports(session, footprint, redactions)
    deleted = filter_analyses(
        store, footprint.analyses, lambda key, ratings: not redactions[key].labels.isdisjoint(ratings.target.labels)
    )
    release_ids = {report.release_id for report in footprint.reports} | {release_id for release_id, _label in moved}
    releases = map(footprint.releases.get, release_ids)
    dataset_ids = {*footprint.list_dataset_ids(person_id), *(analysis.dataset_id for analysis in deleted)}
    dataset_ids.update(release.dataset_id for release in releases if release)
    datasets, revisions, emptied, sheet_count = load_datasets(store, dataset_ids), [], [], 0
    for dataset in datasets:
        labels = footprint.list_labels(dataset.view.id, person_id)
        if (ratings := dataset.ratings) and (is_erased := match_labels(ratings.target, labels)).any():
            sheet_count += ratings.count_sheets(is_erased)
            if remaining := remove_ratings(ratings, is_erased):
                revisions.append(dataset.build_revision(remaining))
            else:
                emptied.append(dataset.view)
    with store.transaction() as session:
        retained = [view for view in emptied if _has_other_people(session, view.id, person_id)]
        deleted_count = select(func.count()).where(OpenedReport.person_id == person_id)
        preview = ChangePreview(
            datasets=[*describe_datasets(revisions), *map(Reference.model_validate, retained)],
            sheet_count=sheet_count,
            offering_count=len(list_taught_offerings(session, person_id)),
            comment_count=count_comments_about(session, person_id),
            outdated_analyses=describe_analyses(
                analysis for analysis in list_revised_analyses(footprint, revisions) if analysis not in deleted
            ),
            deleted_analyses=describe_analyses(deleted),
            deleted_datasets=[Reference.model_validate(view) for view in emptied if view not in retained],
            deleted_upload_count=len(session.scalars(select(Upload.id).where(_match_uploads(dataset_ids))).all()),
            deleted_disclosure_count=session.scalars(deleted_count).one(),
            reports=describe_reports(footprint, {report: [] for report in footprint.reports}, is_removed=True),
            accounts=describe_accounts(footprint, {person_id: None}),
            notes=_list_notes(footprint),
        )
    redactions = {key: redactions[key] for key in dataset_ids}
    return ErasurePlan(None, footprint, datasets, revisions, preview, redactions, moved, [view.id for view in retained])


def erase_person(store: Store, person_id: str, request: Confirmation) -> None:
    plan = plan_erasure(store, person_id)
    with ExitStack() as rollback:
        with commit_plan(store, plan, request.fingerprint) as session:
            _redact_datasets(store, session, plan, rollback)
            for report in plan.footprint.reports:
                erase_disclosure(session, report, person_id)
            for key, label in plan.moved_reports.items():
                relabel_report_rows(session, key, label)
            delete_analyses(store, session, [analysis.id for analysis in plan.preview.deleted_analyses])
            _delete_person_rows(session, person_id)
            for dataset_id in plan.emptied_ids:
                _remove_all_sheets(session, dataset_id)
            for upload in session.scalars(
                delete(Upload).where(_match_uploads(plan.redactions)).returning(Upload)
            ).all():
                schedule_file_deletion(store, session, store.directory.get_upload_path(upload))
            for dataset in plan.preview.deleted_datasets:
                session.execute(delete(Dataset).filter_by(id=dataset.id))
                session.add(Deletion(id=dataset.id))
            session.add(Deletion(id=person_id))
        rollback.pop_all()
    with store.transaction() as session:  # this deletes files at once, so it could not be rolled back above
        remove_batches(store, session, Batch.state == "open")
    erase_deleted_data(store)


def _has_other_people(session: Session, dataset_id: str, person_id: str) -> bool:
    targets = select(Target).where(Target.dataset_id == dataset_id, Target.person_id != person_id)
    reports = select(ReleaseTarget).join(Release).where(Release.dataset_id == dataset_id)
    return bool(session.scalar(select(targets.exists() | reports.where(ReleaseTarget.person_id != person_id).exists())))


def _match_uploads(dataset_ids: Iterable[str]) -> ColumnElement[bool]:
    """Return the condition that an upload is imported into one of `dataset_ids`, or not at all."""
    imports = select(Import).where(Import.upload_id == Upload.id)
    return imports.where(Import.dataset_id.in_(list(dataset_ids))).exists() | ~imports.exists()


def _redact_datasets(store: Store, session: Session, plan: ErasurePlan, rollback: ExitStack) -> None:
    """Redact the imports and releases of the plan's data sets, and schedule the deletion of the replaced ratings."""
    new_labels = plan.moved_reports | {(report.release_id, report.label): None for report in plan.footprint.reports}
    for dataset_id, redaction in plan.redactions.items():
        redact_imports(session, dataset_id, redaction)
        for release in session.scalars(select(Release).filter_by(dataset_id=dataset_id)).all():
            replacements = {label: new_label for (key, label), new_label in new_labels.items() if key == release.id}
            redact_release(store, session, release, replacements, redaction, rollback)
    changed_ids = {dataset.id for dataset in plan.preview.datasets}
    for view in (dataset.view for dataset in plan.datasets if dataset.view.id in changed_ids):
        schedule_file_deletion(store, session, store.directory.get_ratings_path(view.id, view.ratings_version))


def _delete_person_rows(session: Session, person_id: str) -> None:
    erase_comments_about(session, person_id)
    unlink_person(session, person_id)
    offering_ids = session.scalars(select(OfferingTeacher.offering_id).filter_by(person_id=person_id)).all()
    for table in (OfferingTeacher, ImportPart, Target):
        session.execute(delete(table).filter_by(person_id=person_id))
    has_no_sheets = ~exists().where(ImportPart.offering_id == Offering.id)
    session.execute(update(Offering).where(Offering.id.in_(offering_ids), has_no_sheets).values(dataset_id=None))
    session.execute(delete(Person).filter_by(id=person_id))


def _remove_all_sheets(session: Session, dataset_id: str) -> None:
    """Give the data set the state that it has after the expiry of all sheets."""
    dataset = session.get_one(Dataset, dataset_id)
    counts = DatasetCounts(ratings=0, targets=0, raters=None, items=0, answers=0)
    dataset.facts, dataset.ratings_version = dataset.facts | {"counts": counts.model_dump()}, generate_id()
    session.execute(update(Import).filter_by(dataset_id=dataset_id, expired_at=None).values(expired_at=get_utc_now()))


def _list_notes(footprint: Footprint) -> list[str]:
    notes = [
        _("Colleagues keep their answers and reports, and the comments that are also about them."),
        _("Uploads that have not been imported are deleted too, because they may name the person."),
    ]
    if footprint.reports:
        notes += [
            _("Released totals of departments and the institution still include the person's answers, without a name."),
            _("If the ratings are imported again, a new release can be subtracted from reports that readers kept."),
        ]
    if footprint.accounts:
        notes.append(_("An account keeps its own name and e-mail address until an admin removes it."))
    return [
        *notes,
        _(
            "The erasure does not reach backups, downloaded files, or mentions in other people's comments and in "
            "the names of questions, courses, files and data sets. A later import can add the person again."
        ),
    ]
