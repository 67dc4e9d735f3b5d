"""Change a person's display name. Their labels, which are ids, stay as they are."""

from pydantic import BaseModel, ConfigDict

from raterlens.data import quote_text, relabel_targets
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.comments.storage import count_comments_about
from raterlens_backend.directory.names import Name
from raterlens_backend.people.changes import (
    ChangePlan,
    commit_plan,
    describe_datasets,
    list_revised_analyses,
    load_datasets,
    match_labels,
)
from raterlens_backend.people.details import list_taught_offerings
from raterlens_backend.people.footprints import read_footprint
from raterlens_backend.people.previews import (
    ChangePreview,
    Confirmation,
    describe_accounts,
    describe_analyses,
    describe_reports,
)
from raterlens_backend.people.spellings import add_spellings, list_targets, mark_edited
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.store import Store


class RenameRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name


class ConfirmedRename(RenameRequest, Confirmation):
    pass


def plan_rename(store: Store, person_id: str, request: RenameRequest) -> ChangePlan:
    with store.transaction() as session:
        footprint = read_footprint(session, [person_id])
        offering_count = len(list_taught_offerings(session, person_id))
        comment_count = count_comments_about(session, person_id)
    if request.name == (old_name := footprint.people[0].name):
        raise InputError(_("This is the person's name already."))
    datasets, revisions, sheet_count = load_datasets(store, footprint.list_dataset_ids(person_id)), [], 0
    for dataset in datasets:
        labels = footprint.list_labels(dataset.view.id, person_id)
        if (ratings := dataset.ratings) and (is_renamed := match_labels(ratings.target, labels)).any():
            sheet_count += ratings.count_sheets(is_renamed)
            for label in labels:
                ratings = relabel_targets(ratings, match_labels(ratings.target, [label]), label, request.name)
            revisions.append(dataset.build_revision(ratings))
    readers = {report: None if report.shared_ids else footprint.list_readers(person_id) for report in footprint.reports}
    notes = [_("{name} stays as a spelling, so that later files still match.").format(name=quote_text(old_name))]
    if revisions or footprint.reports:
        notes.append(_("Released reports and existing analyses keep the old name. New analyses show the new one."))
    preview = ChangePreview(
        datasets=describe_datasets(revisions),
        sheet_count=sheet_count,
        offering_count=offering_count,
        comment_count=comment_count,
        outdated_analyses=describe_analyses(list_revised_analyses(footprint, revisions)),
        reports=describe_reports(footprint, readers),
        accounts=describe_accounts(footprint, {person_id: request.name}),
        notes=notes,
    )
    return ChangePlan(request, footprint, datasets, revisions, preview)


def rename_person(store: Store, person_id: str, request: ConfirmedRename) -> None:
    with commit_plan(store, plan_rename(store, person_id, request), request.fingerprint) as session:
        person = session.get_one(Person, person_id)
        old_name, person.name = person.name, request.name
        mark_edited(person, "name")
        for target in list_targets(session, person_id):
            target.name = request.name
        add_spellings(session, person, [old_name, request.name])
