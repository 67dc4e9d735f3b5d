"""Look up the scores of a few offerings or people in a finished evaluation, without joining its whole tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd
from sqlalchemy import select

from raterlens.evaluation import Circumstance, Evaluation, EvaluationSummary, ScaleSummary
from raterlens.language import _
from raterlens.presentation import ScoreRow
from raterlens_backend.directory.offerings import OfferingSummary
from raterlens_backend.errors import NotFoundError
from raterlens_backend.evaluations.configuration import get_settings_view
from raterlens_backend.evaluations.lifecycle import EvaluationView, get_evaluation
from raterlens_backend.evaluations.results import open_evaluation_results
from raterlens_backend.storage.record_tables import Target
from raterlens_backend.storage.store import Store


@dataclass(frozen=True)
class TermScores:
    store: Store
    evaluation: EvaluationView
    results: Evaluation

    @property
    def summary(self) -> EvaluationSummary:
        return self.results.summary

    def get_scale(self, name: str | None) -> ScaleSummary:
        """Return the scale `name`, or the lead scale for None. Raise NotFoundError if the term lacks it."""
        try:
            return self.summary.get_scale(self.summary.lead_scale if name is None else name)
        except KeyError:
            raise NotFoundError(_("This term has no answers on that scale.")) from None

    def list_offering_rows(self, offerings: Sequence[OfferingSummary]) -> list[ScoreRow]:
        """Return the rows of `offering_scores` for `offerings` of the term, with `offering_id` and `person_id`."""
        offering_ids = {
            (offering.course, teacher.id): offering.id
            for offering in offerings
            for teacher in offering.teachers
            if teacher.has_ratings and offering.dataset_id == self.evaluation.dataset_id
        }
        rows = self._select_rows(self.results.offering_scores, {person_id for _course, person_id in offering_ids})
        return [
            {**row, "offering_id": offering_id}
            for row in rows
            if (offering_id := offering_ids.get((row["course"], row["person_id"])))
        ]

    def list_teacher_rows(self, person_ids: Collection[str]) -> list[ScoreRow]:
        """Return the people's rows of `teacher_scores`, with `person_id`."""
        return self._select_rows(self.results.teacher_scores, person_ids)

    def list_circumstance_rows(self, offering_index: int) -> list[ScoreRow]:
        """Return the rows of `circumstance_parts` whose `offering` is `offering_index`."""
        parts = self.results.circumstance_parts
        return list(parts[parts["offering"] == offering_index].to_dict("records"))

    def _select_rows(self, table: pd.DataFrame, person_ids: Collection[str]) -> list[ScoreRow]:
        links = select(Target.label, Target.person_id).where(Target.dataset_id == self.evaluation.dataset_id)
        with self.store.transaction() as session:
            ids_by_label = dict(session.execute(links.where(Target.person_id.in_(person_ids))).all())
        rows = table[table["target"].isin(ids_by_label)].to_dict("records")
        return [row | {"person_id": ids_by_label[row["target"]]} for row in rows]


def open_term_scores(store: Store, evaluation: EvaluationView | None) -> TermScores | None:
    """Return the scores of the finished `evaluation`; None for None, or if the term answers no scale."""
    if evaluation is None:
        return None
    results = open_evaluation_results(store, evaluation.id)
    return TermScores(store, evaluation, results) if results.summary.scales else None


# A change of the data outdates the evaluation, and its successor has another id.
@lru_cache(maxsize=8)
def list_offered_circumstances(store: Store, evaluation_id: str) -> list[Circumstance]:
    """Return the circumstances that the evaluation's data set had at the first call."""
    return get_settings_view(store, get_evaluation(store, evaluation_id).dataset_id).available_circumstances
