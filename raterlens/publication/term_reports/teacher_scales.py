"""Build each teacher's trend and long-run score."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from raterlens.evaluation import Evaluation
from raterlens.publication.contents import Interval, Withheld
from raterlens.publication.gate.term_answers import TOO_SMALL_CHANGE
from raterlens.publication.gate.term_history import TermHistory
from raterlens.publication.term_reports.score_changes import ScoreChanges, is_within_noise, list_rows, read_interval
from raterlens.publication.terms.contents import TeacherScale, TermMetadata, TrendPoint
from raterlens.publication.terms.disclosure import TermDisclosure

COLUMNS = ["target", "term", "scale", "adjusted_mean", "adjusted_lower", "adjusted_upper", "is_inseparable"]


class TeacherScaleBuilder:
    """A builder of `TeacherReport.scales`. `changes` must hold the changes of all course reports."""

    def __init__(
        self, evaluation: Evaluation, about: TermMetadata, history: TermHistory, changes: ScoreChanges
    ) -> None:
        self._about, self._history, self._changes = about, history, changes
        self._rows: dict[tuple[str, str], dict[str | None, dict[str, Any]]] = defaultdict(dict)
        for row in list_rows(evaluation.teacher_scores[COLUMNS].dropna(subset="adjusted_mean")):
            self._rows[row["target"], row["scale"]][row["term"]] = row

    def build_scales(self, target: str) -> dict[str, TeacherScale | Withheld]:
        """Return the result on each scale on which `target` has a long-run score."""
        return {
            scale.name: self._build_scale(target, scale.name, rows)
            for scale in self._about.scales
            if None in (rows := self._rows.get((target, scale.name), {}))
        }

    def _build_scale(self, target: str, scale: str, rows: dict[str | None, dict[str, Any]]) -> TeacherScale | Withheld:
        trend = [
            self._quote_point(target, scale, term)
            if term != self._about.term and self._changes.is_term_slightly_changed(target, term)
            else TrendPoint(term=term, adjusted=read_interval(rows[term], "adjusted_mean", "adjusted"))
            for term in self._about.terms
            if term in rows
        ]
        long_run = read_interval(rows[None], "adjusted_mean", "adjusted")
        new = TeacherScale(long_run=long_run, trend=trend, is_inseparable=rows[None]["is_inseparable"])
        latest, latest_result = next(self._list_opened(target, scale, is_same_term_only=True), (None, None))
        if not self._changes.has_only_small_changes(target, scale, latest):
            return latest_result if latest_result and have_same_scores(latest_result, new) else new
        # The teacher has no new answers on this scale that would hide the correction, even if the term is a later one.
        for disclosure, result in self._list_opened(target, scale, is_same_term_only=latest is not None):
            if all(point.term in self._about.terms for point in result.trend[-1:]):
                return result.model_copy(update={"stands_since": result.stands_since or disclosure.released_at})
        return TOO_SMALL_CHANGE

    def _list_opened(
        self, target: str, scale: str, is_same_term_only: bool
    ) -> Iterator[tuple[TermDisclosure, TeacherScale]]:
        """Yield the opened results that have the current settings, newest first."""
        for disclosure, is_same_term in self._history.opened_teachers.get(target, ()):
            is_valid = (is_same_term or not is_same_term_only) and self._changes.are_settings_equal(
                disclosure, scale, scale
            )
            if is_valid and isinstance(result := disclosure.report.scales.get(scale), TeacherScale):
                yield disclosure, result

    def _quote_point(self, target: str, scale: str, term: str) -> TrendPoint:
        """Return the newest opened score in `term`, or a withheld point if there is none."""
        for disclosure, result in self._list_opened(target, scale, is_same_term_only=False):
            for point in result.trend:
                if point.term == term and isinstance(point.adjusted, Interval):
                    return point.model_copy(update={"stands_since": point.stands_since or disclosure.released_at})
        return TrendPoint(term=term, adjusted=TOO_SMALL_CHANGE)


def have_same_scores(first: TeacherScale, second: TeacherScale) -> bool:
    """Return whether both have the same terms, and scores that differ only by noise."""
    if [point.term for point in first.trend] != [point.term for point in second.trend]:
        return False
    pairs = [(one.adjusted, other.adjusted) for one, other in zip(first.trend, second.trend, strict=True)]
    return all(
        is_within_noise(one, other) if isinstance(one, Interval) and isinstance(other, Interval) else one == other
        for one, other in (*pairs, (first.long_run, second.long_run))
    )
