"""Determine from its courses and terms which offerings an earlier report may include."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import NOT_GIVEN, Ratings
from raterlens.publication import (
    ReleaseFile,
    TargetReport,
    TeacherReport,
    TeacherScale,
    TermDisclosure,
    parse_disclosure,
)
from raterlens_backend.people.footprints import ReportRow
from raterlens_backend.publications.earlier_releases import open_release_file
from raterlens_backend.storage.record_tables import DatasetTerm, Offering, OfferingTeacher, Term
from raterlens_backend.storage.release_tables import OpenedReport, Release
from raterlens_backend.storage.store import Store


@dataclass(frozen=True)
class OfferingLabels:
    """The labels that an offering has, or has had, in ratings and reports."""

    id: str
    dataset_id: str
    course: str | None
    terms: frozenset[str]


@dataclass(frozen=True)
class Coverage:
    """The labels in a report or in ratings. An empty set, as for an unmapped role, admits every label."""

    courses: frozenset[str]
    terms: frozenset[str]

    @classmethod
    def from_report(cls, report: TargetReport) -> "Coverage":
        courses = [*(part.name for part in report.courses), *(offering.course for offering in report.left_out)]
        terms = [*(part.name for part in report.terms), *(offering.term for offering in report.left_out)]
        return cls(frozenset(filter(None, courses)), frozenset(filter(None, [*terms, *report.covered_terms])))

    @classmethod
    def from_teacher_report(cls, report: TeacherReport, term: str | None) -> "Coverage":
        """Return the coverage of a report in the release of `term`. Its trend may include any earlier course."""
        scales = (scale for scale in report.scales.values() if isinstance(scale, TeacherScale))
        terms = {term, *(point.term for scale in scales for point in scale.trend)}
        courses = [offering.course for offering in report.offerings if len(terms) == 1]
        return cls(frozenset(filter(None, courses)), frozenset(filter(None, terms)))

    @classmethod
    def from_ratings(cls, ratings: Ratings) -> "Coverage":
        return cls(*(frozenset(facet.labels if facet else ()) for facet in (ratings.course, ratings.term)))

    def can_include(self, offering: OfferingLabels) -> bool:
        has_course = not self.courses or offering.course is None or offering.course in self.courses
        return has_course and (not self.terms or not self.terms.isdisjoint(offering.terms))

    def is_explained_by(self, offerings: Sequence[OfferingLabels]) -> bool:
        """Return whether `offerings` have all courses and terms. A corrected import may have changed the labels."""
        included = [offering for offering in offerings if self.can_include(offering)]
        terms = {term for offering in included for term in offering.terms}
        return bool(included) and self.courses <= {offering.course for offering in included} and self.terms <= terms


def list_rated_offerings(session: Session, person_id: str) -> list[OfferingLabels]:
    """Return the offerings in which the person has sheets, including expired ones."""
    labels: dict[str | None, set[str]] = {None: {NOT_GIVEN}}
    labels |= {term.id: {term.name, *term.spellings} for term in session.scalars(select(Term))}
    for link in session.scalars(select(DatasetTerm)):
        labels[link.term_id].update([link.label, *link.spellings])
    query = select(Offering).join(OfferingTeacher).filter_by(person_id=person_id, has_ratings=True)
    return [
        OfferingLabels(offering.id, offering.dataset_id, offering.course, frozenset(labels[offering.term_id]))
        for offering in session.scalars(query.order_by(Offering.id))
        if offering.dataset_id
    ]


def read_coverage(store: Store, session: Session, report: ReportRow) -> Coverage:
    """Return the coverage of `report`, from its release if that still has it, and otherwise from its disclosure."""
    if release := session.get(Release, report.release_id):
        release_file = open_release_file(store.directory.get_release_path(release))
        if report.label in release_file.target_departments:
            if isinstance(release_file, ReleaseFile):
                return Coverage.from_report(next(release_file.read_targets([report.label])))
            (teacher_report,) = release_file.read_targets([report.label])
            return Coverage.from_teacher_report(teacher_report, release_file.about.term)
    opened = session.get(OpenedReport, (report.release_id, report.label))
    if opened is None:
        return Coverage(frozenset(), frozenset())
    disclosure = parse_disclosure(opened.disclosure)
    if isinstance(disclosure, TermDisclosure):
        return Coverage.from_teacher_report(disclosure.report, disclosure.term)
    return Coverage.from_report(disclosure.report)
