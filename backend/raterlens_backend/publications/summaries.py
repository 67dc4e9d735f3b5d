"""Collect the summaries of one released term, or of it and the terms before it."""

from itertools import dropwhile

from pydantic import BaseModel, Field

from raterlens.publication import GroupSummary, TermMetadata
from raterlens_backend.publications.openings import ReportNotFoundError
from raterlens_backend.publications.term_reports import TermReports, list_term_reports
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.viewers import Viewer

MAX_TERM_COUNT = 12


class TermSummaries(BaseModel):
    release_id: str
    about: TermMetadata
    summaries: list[GroupSummary] = Field(description="Empty if a later release has closed one of the reports")


class SummaryReport(BaseModel):
    terms: list[TermSummaries] = Field(description="The earliest first")

    def list_pairs(self) -> list[tuple[TermMetadata, list[GroupSummary]]]:
        return [(term.about, term.summaries) for term in self.terms]


def read_summaries(store: Store, viewer: Viewer, released: TermReports, earlier_terms: bool) -> SummaryReport:
    """Return the summaries of `released`, preceded with `earlier_terms` by those of its data set's earlier terms.

    This opens every report of the at most MAX_TERM_COUNT terms.
    """
    if not released.can_read_lists:
        raise ReportNotFoundError
    terms = [released]
    if earlier_terms:
        others = list_term_reports(store, viewer, Release.dataset_id == released.state.dataset_id)
        earlier = list(dropwhile(lambda other: other.id != released.id, others))[1:]
        terms += [other for other in earlier if other.can_read_lists]
    summaries = [
        TermSummaries(release_id=term.id, about=term.about, summaries=term.read_summaries())
        for term in reversed(terms[:MAX_TERM_COUNT])
    ]
    return SummaryReport(terms=summaries)
