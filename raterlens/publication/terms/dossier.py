"""A teacher's released figures across terms."""

from collections.abc import Iterable

from pydantic import BaseModel

from raterlens.data.terms.term_order import is_same_term, sort_terms
from raterlens.publication.terms.contents import TeacherReport, TermMetadata


class DossierTerm(BaseModel):
    """One term's report, as it was released."""

    about: TermMetadata
    report: TeacherReport


class Dossier(BaseModel):
    """The reports of one teacher. The trend and the long-run scores are `trend_source.report.scales`."""

    terms: list[DossierTerm]  # in chronological order

    @property
    def display_name(self) -> str:
        return self.terms[-1].report.display_name

    @property
    def trend_source(self) -> DossierTerm:
        """The latest term whose report has scores of the teacher, or else the latest term."""
        return next((term for term in reversed(self.terms) if term.report.scales), self.terms[-1])


def build_dossier(reports: Iterable[tuple[TermMetadata, TeacherReport]], term_order: Iterable[str] = ()) -> Dossier:
    """Return the dossier that quotes `reports`, which must be about one person and must not be empty.

    A report is omitted if a later release of its term has one of its courses, since that is its correction.
    `term_order` lists terms from the earliest, for names whose order cannot be parsed; by default it is the order
    within the releases.
    """
    terms: list[DossierTerm] = []
    for about, report in sorted(reports, key=lambda pair: pair[0].released_at, reverse=True):
        courses = {offering.course for offering in report.offerings}
        if not any(_is_replaced(about, courses, later) for later in terms):
            terms.append(DossierTerm(about=about, report=report))
    order = tuple(term_order) or tuple(dict.fromkeys(name for term in terms[::-1] for name in term.about.terms))
    names = sort_terms(list({term.about.term for term in terms if term.about.term}), order)
    terms.sort(key=lambda term: (names.index(term.about.term) if term.about.term else -1, term.about.released_at))
    return Dossier(terms=terms)


def _is_replaced(about: TermMetadata, courses: set[str | None], later: DossierTerm) -> bool:
    first, second = about.term, later.about.term
    is_same = first == second or bool(first and second and is_same_term(first, second))
    is_earlier = about.released_at < later.about.released_at  # after a merge, one release has several reports
    return is_same and is_earlier and not courses.isdisjoint(offering.course for offering in later.report.offerings)
