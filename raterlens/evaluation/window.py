"""The window of an evaluation: the evaluated term and the terms before it, grouped into offerings and blocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Ints
from raterlens.data.appending.provenance import remove_ratings
from raterlens.data.cells import normalize_name
from raterlens.data.problems import format_list
from raterlens.data.ratings import MISSING, Covariate, Ratings
from raterlens.data.sheets.offerings import OfferingDetails, Offerings, find_offerings, match_details
from raterlens.data.table import combine_codes, find_first_rows
from raterlens.data.terms.term_order import is_same_term
from raterlens.errors import InputError
from raterlens.evaluation.circumstances import encode_circumstances, resolve_circumstances
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.minimum import blank_small_cells
from raterlens.evaluation.options import MAX_EARLIER_TERM_COUNT, EvaluationOptions
from raterlens.evaluation.scales import list_scales
from raterlens.evaluation.summary import Scale
from raterlens.language import _


def select_window_terms(ratings: Ratings, term: str | None = None) -> list[str]:
    """Return `term` and up to `MAX_EARLIER_TERM_COUNT` terms before it, earliest first; [] without a term facet.

    `term` is by default the latest. It may be any spelling that certainly denotes one term, such as "WS 2024/25" for
    "WS 24/25". Raise InputError if `ratings` lack it.
    """
    terms = ratings.terms_in_time_order
    if term is not None and term not in terms:
        if not terms:
            raise InputError(_("The ratings have no terms, so '{term}' cannot be chosen.").format(term=term))
        matches = [label for label in terms if normalize_name(label) == normalize_name(term)]
        matches = matches or [label for label in terms if is_same_term(label, term)]
        if len(matches) != 1:
            message = _("The ratings have no term '{term}'. Their terms are {terms}.")
            raise InputError(message.format(term=term, terms=format_list(reversed(terms))))
        term = matches[0]
    return terms[: None if term is None else terms.index(term) + 1][-MAX_EARLIER_TERM_COUNT - 1 :]


@dataclass(frozen=True)
class Window:
    """The data of the window's terms. A *block* is the ratings of one teacher in one offering."""

    data: EvaluationData  # without comments
    options: EvaluationOptions  # with the evaluated term, and the circumstances' own names

    @classmethod
    def select(cls, data: EvaluationData, options: EvaluationOptions) -> Self:
        """Return the window of `data`. Raise InputError for an unknown term or circumstance, or a term without answers.

        Items, names and covariate levels that only other terms have are removed.
        """
        ratings, terms = data.ratings, select_window_terms(data.ratings, options.term)
        is_outside = np.zeros(ratings.size, dtype=bool)
        if ratings.term:
            is_outside = ~np.isin(ratings.term.labels, terms)[ratings.term.codes]
        remaining = remove_ratings(ratings, is_outside)
        no_answers = InputError(_("No sheet of this term answers a question that is scored."))
        if remaining is None:
            raise no_answers
        names = {normalize_name(item.name) for item in remaining.items}
        names |= {normalize_name(question.name) for question in remaining.unscored}
        selected = EvaluationData(
            replace(remaining, term_order=tuple(terms)),
            {
                name: question
                for name, question in data.questions.items()
                if normalize_name(name) in names or question.kind == "comment"
            },
            [details for details in data.offerings if not terms or details.term in terms],
        )
        removed = resolve_circumstances(options.removed_circumstances, selected, data)
        changes = {"term": terms[-1] if terms else None, "removed_circumstances": removed}
        window = cls(selected, options.model_copy(update=changes))
        if not window.scales:
            raise no_answers
        return window

    @property
    def ratings(self) -> Ratings:
        return self.data.ratings

    @property
    def terms(self) -> list[str]:
        return list(self.ratings.term_order)

    @property
    def evaluated_term_index(self) -> int:
        return max(len(self.terms) - 1, 0)

    @cached_property
    def scales(self) -> list[Scale]:
        """The scales that a sheet of the evaluated term answers."""
        answers, term = self.ratings.answers, self.ratings.term
        is_answered = (answers[term.codes == term.labels.index(self.terms[-1])] if term else answers) != MISSING
        answered = {self.ratings.items[index].name for index in np.flatnonzero(is_answered.any(axis=0))}
        return [scale for scale in list_scales(self.data) if answered.intersection(scale.items)]

    @cached_property
    def offerings(self) -> Offerings:
        return find_offerings(self.ratings)

    @cached_property
    def details(self) -> list[OfferingDetails]:
        """The details of each offering."""
        return match_details(self.offerings.offerings, self.data.offerings)

    @cached_property
    def blanked_ratings(self) -> Ratings:
        return blank_small_cells(self.ratings, self.offerings.codes, self.options.effective_minimum)

    @cached_property
    def covariates(self) -> tuple[Covariate, ...]:
        """The removed circumstances, as the models read them."""
        data = replace(self.data, ratings=self.blanked_ratings)
        return encode_circumstances(self.options.removed_circumstances, data, self.details, self.offerings.codes)

    @cached_property
    def offering_table(self) -> pd.DataFrame:
        """The table of `Evaluation.offerings`."""
        rows = [
            (
                *(index, offering.term, offering.course, details.title, details.course_type, details.programmes),
                *(offering.department, offering.targets, offering.enrolment, offering.sheet_count),
            )
            for index, (offering, details) in enumerate(zip(self.offerings.offerings, self.details, strict=True))
        ]
        names = ["offering", "term", "course", "title", "course_type", "programmes", "department", "targets"]
        table = pd.DataFrame(rows, columns=[*names, "enrolment", "sheets"], dtype=object)
        return table.astype({"offering": int, "enrolment": float, "sheets": int})

    @cached_property
    def block_codes(self) -> Ints:
        """Each rating's row in `blocks`."""
        return combine_codes([self.offerings.codes, self.ratings.target.codes])

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """A row per block: the codes of its `offering`, `target` and `course`, its `term` index, and `is_team`.

        Without a course facet, the course is the target.
        """
        ratings, rows = self.ratings, find_first_rows(self.block_codes)
        offerings, term_indices = self.offerings.codes[rows], np.zeros(len(rows), dtype=np.int64)
        if ratings.term:
            term_indices = np.array([self.terms.index(label) for label in ratings.term.labels])[
                ratings.term.codes[rows]
            ]
        return pd.DataFrame(
            {
                "offering": offerings,
                "target": ratings.target.codes[rows],
                "course": (ratings.course or ratings.target).codes[rows],
                "term": term_indices,
                "is_team": np.bincount(offerings)[offerings] > 1,
            }
        )

    @cached_property
    def is_team_rating(self) -> Flags:
        return np.asarray(self.blocks["is_team"].to_numpy()[self.block_codes])

    @cached_property
    def team_sheet_rows(self) -> Ints:
        """The first row of each sheet of a team's offering."""
        rows = np.flatnonzero(self.is_team_rating)
        sheets = pd.factorize(self.ratings.compute_sheet_keys(rows))[0]
        return rows[find_first_rows(combine_codes([sheets, self.offerings.codes[rows]]))]
