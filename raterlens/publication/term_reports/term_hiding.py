"""Withhold the figures that a term's report has about earlier terms which its reader may not read."""

from collections.abc import Collection

from raterlens.publication.contents import Withheld
from raterlens.publication.term_reports.reader_groups import Report
from raterlens.publication.terms.contents import LastRun, ScaleResult, TeacherReport, TeacherScale, TrendPoint

CLOSED_TERM = Withheld(withheld="closed_term")


def hide_terms(report: Report, terms: Collection[str]) -> Report:
    """Return `report`, an offering or a teacher's report, without its trend points and last runs in `terms`, as a copy.

    Adjusted and long-run scores stay, although their model has read the ratings of `terms`.
    """
    if not terms:
        return report
    if isinstance(report, TeacherReport):
        offerings = [hide_terms(offering, terms) for offering in report.offerings]
        trends = {name: _hide_points(scale, terms) for name, scale in report.scales.items()}
        return report.model_copy(update={"offerings": offerings, "scales": trends})
    results = {name: _hide_last_run(result, terms) for name, result in report.scales.items()}
    return report.model_copy(update={"scales": results})


def _hide_points(scale: TeacherScale | Withheld, terms: Collection[str]) -> TeacherScale | Withheld:
    if isinstance(scale, Withheld):
        return scale
    trend = [TrendPoint(term=each.term, adjusted=CLOSED_TERM) if each.term in terms else each for each in scale.trend]
    return scale.model_copy(update={"trend": trend})


def _hide_last_run(result: ScaleResult | Withheld, terms: Collection[str]) -> ScaleResult | Withheld:
    if isinstance(result, ScaleResult) and isinstance(result.last_run, LastRun) and result.last_run.term in terms:
        return result.model_copy(update={"last_run": CLOSED_TERM})
    return result
