"""Read the rows that a change of people depends on, so that a preview can be checked against them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.evaluations.inputs import EvaluationInputs
from raterlens_backend.people.details import LinkedAccount, list_linked_accounts
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.record_tables import DatasetTerm, Offering, OfferingTeacher, Person, Target
from raterlens_backend.storage.release_tables import Release, ReleaseTarget
from raterlens_backend.storage.report_links import select_report_people
from raterlens_backend.storage.store import find_row
from raterlens_backend.storage.tables import Evaluation, Run, RunKind


class PersonRow(NamedTuple):
    id: str
    label: str
    name: str
    staff_id: str | None
    email: str | None
    spellings: list[str]


class TargetRow(NamedTuple):
    dataset_id: str
    label: str
    person_id: str
    name: str
    spellings: list[str]
    departments: dict[str, list[str]]


class ReleaseRow(NamedTuple):
    id: str
    dataset_id: str
    title: str
    created_at: datetime
    withdrawn_at: datetime | None
    file_id: str | None
    closed_targets: list[str]


class AnalysisRow(NamedTuple):
    id: str
    dataset_id: str
    scale: str | None
    created_at: datetime
    kind: RunKind


class ReportRow(NamedTuple):
    """A released or opened report. Its release may have been deleted."""

    release_id: str
    label: str
    owner_id: str | None  # the person whose accounts read it
    shared_ids: tuple[str, ...]  # the people whose results it combines; empty unless a split has affected it
    person_ids: tuple[str, ...]  # everybody whom it is about


@dataclass(frozen=True)
class Footprint:
    """The rows about some people. Every list has a deterministic order."""

    people: list[PersonRow]
    targets: list[TargetRow]
    accounts: list[LinkedAccount]
    reports: list[ReportRow]
    releases: dict[str, ReleaseRow]  # by id, of all data sets
    analyses: list[AnalysisRow]  # of all data sets, including evaluations
    evaluation_ids: list[str]  # of the evaluations whose window has a term in which one of the people has sheets

    def list_labels(self, dataset_id: str, person_id: str) -> list[str]:
        return [row.label for row in self.targets if (row.dataset_id, row.person_id) == (dataset_id, person_id)]

    def list_dataset_ids(self, person_id: str) -> list[str]:
        return sorted({row.dataset_id for row in self.targets if row.person_id == person_id})

    def list_readers(self, person_id: str | None) -> list[str]:
        """Return the e-mail addresses of the person's accounts; [] for None."""
        return [account.email for account in self.accounts if account.person_id == person_id]


def read_footprint(session: Session, person_ids: Sequence[str]) -> Footprint:
    """Return the rows about `person_ids`, with the people in that order. Raise NotFoundError for an unknown id."""
    people = [find_row(session, Person, person_id) for person_id in person_ids]
    targets = select(*(getattr(Target, name) for name in TargetRow._fields)).where(Target.person_id.in_(person_ids))
    releases = select(*(getattr(Release, name) for name in ReleaseRow._fields))
    # An evaluation has no ratings until it is prepared, so its preparation must change the footprint.
    analyses = select(*(getattr(Run, name) for name in AnalysisRow._fields)).where(Run.is_prepared)
    return Footprint(
        [PersonRow(*(getattr(person, name) for name in PersonRow._fields)) for person in people],
        [TargetRow(*row) for row in session.execute(targets.order_by(Target.dataset_id, Target.label))],
        list_linked_accounts(session, person_ids),
        _read_reports(session, person_ids),
        {row.id: ReleaseRow(*row) for row in session.execute(releases.order_by(Release.created_at, Release.id))},
        [AnalysisRow(*row) for row in session.execute(analyses.order_by(Run.created_at, Run.id))],
        _list_evaluation_ids(session, person_ids),
    )


def _list_evaluation_ids(session: Session, person_ids: Collection[str]) -> list[str]:
    terms = select(Offering.dataset_id, DatasetTerm.label).join(OfferingTeacher)
    terms = terms.outerjoin(DatasetTerm, DatasetTerm.term_id == Offering.term_id)
    taught = set(map(tuple, session.execute(terms.where(OfferingTeacher.person_id.in_(person_ids)))))
    return [
        evaluation.id
        for evaluation in session.scalars(select(Evaluation).where(Evaluation.is_prepared).order_by(Evaluation.id))
        if any(
            (evaluation.dataset_id, label) in taught
            for label in EvaluationInputs.model_validate(evaluation.inputs).term_labels or (None,)
        )
    ]


def _read_reports(session: Session, person_ids: Collection[str]) -> list[ReportRow]:
    links = select_report_people()
    people_by_report = defaultdict(set)
    for release_id, label, person_id in session.execute(select(links).where(links.c.person_id.in_(person_ids))):
        people_by_report[release_id, label].add(person_id)
    owners = session.scalars(select(ReleaseTarget).where(ReleaseTarget.person_id.in_(person_ids)))
    owner_ids = {(link.release_id, link.label): link.person_id for link in owners}
    shared_ids = defaultdict(set)
    for link in session.scalars(select(SharedReport)):
        shared_ids[link.release_id, link.label].add(link.person_id)
    return [
        ReportRow(*key, owner_ids.get(key), tuple(sorted(shared_ids[key])), tuple(sorted(ids | shared_ids[key])))
        for key, ids in sorted(people_by_report.items())
    ]
