"""Decide on every question of every block of a term."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from raterlens.data.ratings import Ratings
from raterlens.publication.contents import Withheld
from raterlens.publication.gate.cross_checks import check_against_analyses
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.term_answers import TOO_SMALL_CHANGE, AnswerDecision, decide_answers
from raterlens.publication.gate.term_cells import Block, TermCells
from raterlens.publication.gate.term_history import TermHistory
from raterlens.publication.gate.term_matching import OpenedReport


@dataclass(slots=True)
class BlockPlan:
    """The decisions on one course report."""

    block: Block
    opened: list[OpenedReport]  # on the teacher's own block, newest first
    decisions: dict[str, AnswerDecision]  # by question
    blocked: set[str] = field(default_factory=set)  # withheld because of reports on other blocks, or of an analysis

    def is_stale(self, questions: Collection[str]) -> bool:
        """Return whether one of `questions` is retained or withheld because of an opened report."""
        decisions = (self.decisions[name] for name in questions if name in self.decisions)
        return any(each.source or each.result is TOO_SMALL_CHANGE for each in decisions)

    def is_changed(self, questions: Collection[str]) -> bool:
        """Return whether `questions` show enough new answers to hide a small correction in an adjusted score."""
        decisions = (self.decisions[name] for name in questions if name in self.decisions)
        return self.blocked.isdisjoint(questions) and any(
            each.is_changed or not (self.opened or each.source or isinstance(each.result, Withheld))
            for each in decisions
        )


class TermPlan:
    """The plans of all blocks of `cells`, and the unopened reports of analyses that they supersede.

    `ratings` are those of the window. `earlier` and `unopened` are as for `TermGate`.
    """

    def __init__(
        self,
        ratings: Ratings,
        cells: TermCells,
        history: TermHistory,
        earlier: Sequence[EarlierRelease],
        unopened: Collection[tuple[str, str]],
    ) -> None:
        cells.fill_answers()
        self._questions = {question.name: question for question in cells.questions}
        self._teams: dict[int, list[int]] = defaultdict(list)
        for index, block in enumerate(cells.blocks):
            self._teams[block.offering].append(index)
        self.blocks = [self._plan_block(index, cells, history) for index in range(len(cells.blocks))]
        self._block_questions(history.blocked_questions)
        decisions = [plan.decisions for plan in self.blocks]
        blocked, self.superseded = check_against_analyses(ratings, cells, decisions, earlier, unopened)
        self._block_questions(blocked)

    def _plan_block(self, index: int, cells: TermCells, history: TermHistory) -> BlockPlan:
        """Decide on the block `index`. Its course questions are checked against the reports of the whole team."""
        block, own = cells.blocks[index], history.opened_reports.get(index, [])
        shared = [
            each
            for other in self._teams[block.offering]
            if other != index
            for each in history.opened_reports.get(other, ())
        ]
        shared = sorted(own + shared, key=lambda each: each.disclosure.released_at, reverse=True) if shared else own
        min_change = (cells.min_raters - 1) * block.max_sheets_per_rater + 1
        decisions = {}
        for name, answers in block.answers.items():
            question = self._questions[name]
            opened = own if question.is_about_teacher else shared
            decisions[name] = decide_answers(question, answers, opened, cells.min_raters, min_change)
        return BlockPlan(block, own, decisions)

    def _block_questions(self, blocked: dict[int, set[str]]) -> None:
        """Withhold the new results of the `blocked` questions, by block index; a course question for the whole team."""
        for index, names in blocked.items():
            team = self._teams[self.blocks[index].block.offering]
            for name in names:
                for plan in map(self.blocks.__getitem__, [index] if self._questions[name].is_about_teacher else team):
                    if (decision := plan.decisions.get(name)) and decision.is_new:
                        plan.decisions[name] = AnswerDecision(TOO_SMALL_CHANGE)
                        plan.blocked.add(name)
