"""Find the labels that a data set has now for the people of earlier reports, so that the gate can follow them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Subquery, select, union
from sqlalchemy.orm import Session

from raterlens.publication import Disclosure, EarlierRelease, TermDisclosure
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.record_tables import Target
from raterlens_backend.storage.release_tables import OpenedReport, ReleaseTarget


@dataclass(frozen=True)
class ReportLinks:
    """The effect of renames, merges and splits on earlier reports, for one data set. It is hashable."""

    relabelled: frozenset[tuple[str, str, str]]  # release id, the report's label, and a different current label
    shared: frozenset[tuple[str, str]]  # release id and label of the reports about several people
    # Current label and spelling. An analysis that predates a merge or a rename has the spelling as a label.
    spellings: frozenset[tuple[str, str]]

    def build_release(
        self, release_id: str, disclosures: Sequence[Disclosure] | Sequence[TermDisclosure], is_same_dataset: bool
    ) -> EarlierRelease:
        """Return the gate's input for the release `release_id`."""
        spellings = defaultdict(set)
        for label, spelling in self.spellings:
            spellings[label].add(spelling)
        successors = dict(spellings)
        for key, label, current_label in self.relabelled:
            if key == release_id:
                successors[label] = {*successors.get(label, ()), current_label, *spellings[current_label]}
        shared = {label for key, label in self.shared if key == release_id}
        return EarlierRelease(release_id, disclosures, is_same_dataset, successors, shared)


def select_report_people() -> Subquery:
    """Return the distinct (release_id, label, person_id) of all released or opened reports."""
    return union(
        select(ReleaseTarget.release_id, ReleaseTarget.label, ReleaseTarget.person_id),
        select(SharedReport.release_id, SharedReport.label, SharedReport.person_id),
        select(OpenedReport.release_id, OpenedReport.target, OpenedReport.person_id),
    ).subquery()


def find_report_links(session: Session, dataset_id: str) -> ReportLinks:
    reports, in_dataset = select_report_people(), Target.dataset_id == dataset_id
    relabelled = select(reports.c.release_id, reports.c.label, Target.label).where(
        in_dataset, Target.person_id == reports.c.person_id, Target.label != reports.c.label
    )
    targets = session.execute(select(Target.label, Target.spellings).where(in_dataset))
    return ReportLinks(
        frozenset((key, label, current) for key, label, current in session.execute(relabelled)),
        frozenset((key, label) for key, label in session.execute(select(SharedReport.release_id, SharedReport.label))),
        frozenset((label, spelling) for label, spellings in targets for spelling in spellings if spelling != label),
    )
