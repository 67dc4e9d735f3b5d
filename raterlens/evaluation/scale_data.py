"""One scale of a window: the ratings that its model reads, and their totals by block and by teacher."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.identifiers import build_sorted_facet
from raterlens.data.ratings import MISSING, Facet, Ratings
from raterlens.data.table import find_first_rows
from raterlens.evaluation.minimum import is_per_teacher
from raterlens.evaluation.summary import Scale
from raterlens.evaluation.window import Window

NO_UNIT = -1
LONG_RUN = -1  # in place of a term index


@dataclass(frozen=True)
class ScaleData:
    """The answers to one scale that reach the minimum.

    A *unit* is the ratings of one offering with one target of the model: a teacher's block, or the course questions
    of a team, which enter once per sheet with the team as their target. A block's figure is of its own unit and its
    team's, and never of a colleague's block.
    """

    window: Window
    scale: Scale
    ratings: Ratings  # the model's input, with the items that have an answer; it may be empty
    unit_codes: Ints  # per rating
    unit_blocks: Ints  # per unit: its row in `window.blocks`; for a team's unit, that of one of the team's blocks
    # A row per block of the window: its columns, its `own_unit` and `team_unit` or NO_UNIT, the number of its
    # figure's `ratings`, and `is_asked`, which is also true if all its answers are below the minimum.
    blocks: pd.DataFrame

    @classmethod
    def select(cls, window: Window, scale: Scale) -> Self:
        """Return the data of `scale`, whose ratings have all of the window's circumstances as covariates."""
        blanked, blocks, block_codes = window.blanked_ratings, window.blocks, window.block_codes
        names = [item.name for item in blanked.items]
        indices = np.array([names.index(name) for name in scale.items])
        is_asked = (window.ratings.answers[:, indices] != MISSING).any(axis=1)
        indices = indices[(blanked.answers[:, indices] != MISSING).any(axis=0)]
        answers = blanked.answers[:, indices]
        is_course_item = np.array([not is_per_teacher(blanked, names[index]) for index in indices], dtype=bool)
        is_team_answer = window.is_team_rating[:, None] & is_course_item & (answers != MISSING)
        has_team_answer = is_team_answer.any(axis=1)
        own_answers = np.where(is_team_answer, MISSING, answers)
        own_rows = np.flatnonzero((own_answers != MISSING).any(axis=1))
        team_rows = window.team_sheet_rows[has_team_answer[window.team_sheet_rows]]
        rows = np.concatenate([own_rows, team_rows])

        facets = {role: facet.subset(rows) for role, facet in blanked.facets.items() if role != "target"}
        ratings = Ratings(
            np.vstack([own_answers[own_rows], np.where(is_course_item, answers[team_rows], MISSING)]),
            tuple(blanked.items[index] for index in indices),
            _build_target_facet(window, own_rows, team_rows),
            covariates=tuple(covariate.subset(rows) for covariate in window.covariates),
            enrolment=None if blanked.enrolment is None else blanked.enrolment[rows],
            term_order=blanked.term_order,
        ).with_facets(facets)

        # A unit's key is its block, or the number of blocks plus its team's offering.
        keys = np.concatenate([block_codes[own_rows], len(blocks) + window.offerings.codes[team_rows]])
        unit_codes, unit_keys = pd.factorize(keys)
        units = np.full(2 * len(blocks), NO_UNIT)
        units[unit_keys] = np.arange(len(unit_keys))
        team_keys = len(blocks) + blocks["offering"].to_numpy()
        # A sheet with both kinds of answer is counted in the team's unit.
        is_counted = np.concatenate([~has_team_answer[own_rows], np.ones(len(team_rows), dtype=bool)])
        sheet_counts = np.bincount(keys[is_counted], minlength=len(units))
        counts = sheet_counts[: len(blocks)] + sheet_counts[team_keys]
        blocks = blocks.assign(
            own_unit=units[: len(blocks)],
            team_unit=units[team_keys],
            ratings=counts,
            is_asked=(np.bincount(block_codes, is_asked) > 0) | (counts > 0),
        )
        return cls(window, scale, ratings, unit_codes, block_codes[rows[find_first_rows(unit_codes)]], blocks)

    @cached_property
    def unit_rows(self) -> Ints:
        """The first rating of each unit."""
        return find_first_rows(self.unit_codes)

    @cached_property
    def is_in_term(self) -> Flags:
        """Per rating, whether it is of the evaluated term."""
        unit_terms = self.blocks["term"].to_numpy()[self.unit_blocks]
        return np.asarray((unit_terms == self.window.evaluated_term_index)[self.unit_codes])

    @cached_property
    def is_course_item(self) -> Flags:
        """Per item, whether a team's sheet answers it once."""
        return np.array([not is_per_teacher(self.window.ratings, item.name) for item in self.ratings.items], dtype=bool)

    @cached_property
    def listed_blocks(self) -> pd.DataFrame:
        """The rows of `blocks` that `offering_scores` has: those of the evaluated term that were asked the scale."""
        blocks = self.blocks
        listed = blocks[blocks["is_asked"] & (blocks["term"] == self.window.evaluated_term_index)]
        return listed.sort_values(["target", "course"], kind="stable")

    @cached_property
    def scored_blocks(self) -> pd.DataFrame:
        """The rows of `listed_blocks` that are not withheld."""
        return self.listed_blocks[self.listed_blocks["ratings"] > 0]

    @cached_property
    def teacher_totals(self) -> pd.DataFrame:
        """A row per `target` and `term` index or LONG_RUN, with one `unit` of it and the totals of its own units."""
        blocks = self.blocks[self.blocks["own_unit"] != NO_UNIT]
        units = blocks["own_unit"].to_numpy()
        counts, sums = self._unit_totals
        rows = blocks[["target", "term"]].assign(
            unit=units,
            offerings=1,
            ratings=np.bincount(self.unit_codes)[units],
            answer_count=counts[units].sum(axis=1),
            answer_sum=sums[units].sum(axis=1),
        )
        groups = pd.concat([rows, rows.assign(term=LONG_RUN)]).groupby(["target", "term"])
        return groups.sum().assign(unit=groups["unit"].first()).reset_index()

    def count_answers(self, blocks: pd.DataFrame) -> Floats:
        """Return the number of answers in the figure of each of `blocks`, shape (block, item)."""
        return _sum_block_units(self._unit_totals[0], blocks)

    def compute_raw_means(self, blocks: pd.DataFrame) -> Floats:
        """Return the mean of all answers in the figure of each of `blocks`; NaN if it is withheld."""
        counts, sums = (_sum_block_units(totals, blocks).sum(axis=1) for totals in self._unit_totals)
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def average_over_offerings(self, values: Floats) -> Floats:
        """Average `values`, which have a row for each of `scored_blocks`, with the same weight for each offering."""
        offerings = self.scored_blocks["offering"].to_numpy()
        return np.asarray(np.average(values, axis=0, weights=1 / np.bincount(offerings)[offerings]))

    @cached_property
    def _unit_totals(self) -> tuple[Floats, Floats]:
        """The number and the sum of the answers, shape (unit, item), with a last row of zeros for NO_UNIT."""
        counts, sums = np.zeros((2, len(self.unit_blocks) + 1, len(self.ratings.items)))
        for index, (item, answers) in enumerate(zip(self.ratings.items, self.ratings.answers.T, strict=True)):
            counts[:-1, index] = np.bincount(self.unit_codes, answers != MISSING)
            sums[:-1, index] = np.bincount(self.unit_codes, np.append(item.scores, 0)[answers])
        return counts, sums


def get_units_by_question_kind(blocks: pd.DataFrame) -> tuple[Ints, Ints]:
    """Return each block's unit for the teacher questions and for the course questions. With one unit, it is both."""
    own, team = blocks["own_unit"].to_numpy(), blocks["team_unit"].to_numpy()
    return np.where(own == NO_UNIT, team, own), np.where(team == NO_UNIT, own, team)


def _sum_block_units(unit_totals: Floats, blocks: pd.DataFrame) -> Floats:
    return np.asarray(unit_totals[blocks["own_unit"].to_numpy()] + unit_totals[blocks["team_unit"].to_numpy()])


def _build_target_facet(window: Window, own_rows: Ints, team_rows: Ints) -> Facet:
    """Return the teacher of each of `own_rows`, followed by the team of each of `team_rows`."""
    teachers = window.ratings.target
    if not len(team_rows):
        return teachers.subset(own_rows)
    team_codes, offerings = pd.factorize(window.offerings.codes[team_rows])
    names = dict(zip(teachers.labels, teachers.names or teachers.labels, strict=True))
    labels = list(teachers.labels)
    for offering in offerings.tolist():
        members = window.offerings.offerings[offering].targets
        labels.append(f"[{' + '.join(members)}]")
        names[labels[-1]] = f"[{' + '.join(names[member] for member in members)}]"
    facet = build_sorted_facet(np.concatenate([teachers.codes[own_rows], teachers.size + team_codes]), labels)
    return replace(facet, names=tuple(names[label] for label in facet.labels)) if teachers.names else facet
