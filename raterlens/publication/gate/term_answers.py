"""Decide what a course report shows for one question, given the opened reports on the same sheets.

Every raw figure of a term's release is computed from these results, and no two of them share an answer. So a
combination of figures can isolate a few raters only through the versions of one result.
"""

from collections.abc import Sequence
from itertools import combinations
from operator import mul, sub
from typing import NamedTuple

from raterlens.publication.contents import Bounds, Withheld
from raterlens.publication.gate.masking import compute_masked_sum_bounds, is_unfavourable, round_bounds_outward
from raterlens.publication.gate.term_cells import CellAnswers
from raterlens.publication.gate.term_matching import OpenedReport
from raterlens.publication.terms.contents import CategoryAnswers, NumberAnswers, QuestionResult, ReleasedQuestion

FEW_RATERS = Withheld(withheld="few_raters")
TOO_SMALL_CHANGE = Withheld(withheld="earlier_release")


class AnswerDecision(NamedTuple):
    result: QuestionResult
    source: OpenedReport | None = None  # the report from which `result` is retained
    is_changed: bool = False  # whether `result` is new, and differs from the figure of every opened report
    is_repeat: bool = False  # whether an opened report has shown the same answers

    @property
    def is_new(self) -> bool:
        return not (self.source or self.is_repeat or isinstance(self.result, Withheld))


class _Version(NamedTuple):
    """An opened result in the current categories."""

    source: OpenedReport
    result: CategoryAnswers | NumberAnswers
    counts: list[int]
    hidden_count: int  # the answers that are masked, pooled or in categories that no longer exist


def decide_answers(
    question: ReleasedQuestion, answers: CellAnswers, opened: Sequence[OpenedReport], min_raters: int, min_change: int
) -> AnswerDecision:
    """Return the result for the `answers` to `question`.

    Parameters
    ----------
    question, answers
        The question and its current cell.
    opened
        The reports that may cover the same sheets, newest first.
    min_raters
        The minimum number of raters per figure; 1 for named raters.
    min_change
        The number of answers that must differ from an opened result. It exceeds `min_raters` if a rater can have
        several sheets.
    """
    if answers is None:
        return AnswerDecision(FEW_RATERS)
    versions = [version for report in opened if (version := _convert_result(question, report))]
    if not versions:
        return AnswerDecision(_describe_answers(question, answers, min_raters))
    distances = [_compute_distance(question, answers, version) for version in versions]
    for version, distance in zip(versions, distances, strict=True):
        # Among enough added sheets, a background category can still have a single one.
        if distance and (distance < min_change or _has_rare_change(question, answers, version, min_change)):
            return _retain_result(question, version, min_raters)
    known_counts = None
    if isinstance(answers, list) and (any(distances) or any(version.hidden_count for version in versions)):
        if all(distances) and _has_small_alternating_sum(answers, versions, min_change):
            return _retain_result(question, versions[0], min_raters)
        for version in versions:
            added = list(map(sub, answers, version.counts))
            if all(distances) and _is_unfavourable_group(question, [-count for count in added]):
                return AnswerDecision(TOO_SMALL_CHANGE)  # retaining would keep the removed answers in the report
            known_counts = version.counts if _is_unfavourable_group(question, added) else known_counts
    result = _describe_answers(question, answers, min_raters, known_counts)
    return AnswerDecision(result, None, all(distances), not all(distances))


def compute_sum_bounds(
    question: ReleasedQuestion, result: CategoryAnswers, scores: Sequence[float]
) -> tuple[float, float]:
    """Return the bounds on the sum of `scores`, by category, over the answers in `result`; equal if none is masked."""
    total: float = sum(map(mul, result.counts, scores))
    if not result.unfavourable:
        return total, total
    lower, upper = compute_masked_sum_bounds(scores[::-1] if question.best == "lowest" else scores, result.unfavourable)
    return total + lower, total + upper


def _describe_answers(
    question: ReleasedQuestion,
    answers: list[int] | NumberAnswers,
    min_raters: int,
    known_counts: list[int] | None = None,
) -> QuestionResult:
    """Return the new result. The answers beyond `known_counts` are masked, as are all if they are unfavourable."""
    if isinstance(answers, NumberAnswers):
        return answers
    total = sum(answers)
    if question.kind == "background" and any(0 < count < min_raters for count in answers):
        return _pool_rare_categories(answers, min_raters)
    if min_raters > 1 and _is_unfavourable_group(question, answers):
        known_counts = [0] * len(answers)
    if known_counts is None:
        mean = sum(map(mul, answers, question.numbers)) / total if question.numbers else None
        return CategoryAnswers(answers=total, counts=answers, mean=mean)
    result = CategoryAnswers(answers=total, counts=known_counts, unfavourable=total - sum(known_counts))
    lower, upper = compute_sum_bounds(question, result, question.numbers)
    result.mean = round_bounds_outward(lower / total, upper / total)
    return result


def _pool_rare_categories(counts: list[int], min_raters: int) -> QuestionResult:
    """Pool the categories below `min_raters`, and the next smallest if the pool is still below it."""
    shown = sorted((count, index) for index, count in enumerate(counts) if count >= min_raters)
    if sum(counts) - sum(count for count, _ in shown) < min_raters:
        shown = shown[1:]
    indices = {index for _, index in shown}
    pooled = [count if index in indices else None for index, count in enumerate(counts)]
    return CategoryAnswers(answers=sum(counts), counts=pooled) if shown else FEW_RATERS


def _is_unfavourable_group(question: ReleasedQuestion, counts: list[int]) -> bool:
    if question.best not in ("lowest", "highest"):
        return False
    from_worst = counts[::-1] if question.best == "lowest" else counts
    return is_unfavourable(from_worst, len(counts)) and min(counts) >= 0 and any(counts)


def _convert_result(question: ReleasedQuestion, opened: OpenedReport) -> _Version | None:
    """Return the result that `opened` showed for `question`, or None if it showed none."""
    match = opened.questions.get(question.name)
    result = opened.report.questions.get(match.name) if match else None
    if match is None or result is None or isinstance(result, Withheld):
        return None
    counts = [0] * len(question.labels)
    for category, count in zip(match.categories, getattr(result, "counts", ()), strict=False):
        if count and category >= 0:
            counts[category] = count
    return _Version(opened, result, counts, result.answers - sum(counts))


def _compute_distance(question: ReleasedQuestion, answers: list[int] | NumberAnswers, version: _Version) -> int:
    """Return a lower bound on the number of sheets in which `answers` and `version` differ."""
    result = version.result
    if isinstance(answers, NumberAnswers):
        is_edited = (answers.mean, answers.quartiles) != (result.mean, getattr(result, "quartiles", None))
        return abs(answers.answers - result.answers) or int(is_edited)
    if not version.hidden_count and answers == version.counts:
        return 0
    differences = list(map(sub, answers, version.counts))
    gains = [max(difference, 0) for difference in differences]
    distance = max(sum(gains) - version.hidden_count, sum(gains) - sum(differences), abs(sum(answers) - result.answers))
    if isinstance(result, NumberAnswers):  # the question has been given categories since
        mean = sum(map(mul, answers, question.numbers)) / sum(answers)
        return distance or int(not question.numbers or abs(mean - result.mean) > 0.005)
    if result.unfavourable:  # at most one of the masked answers was favourable
        is_lowest_best = version.source.questions[question.name].format.is_lowest_best
        distance = max(distance, sum((gains[::-1] if is_lowest_best else gains)[len(gains) // 2 :]) - 1)
    elif None in result.counts and not distance:  # an edit can have moved a category out of the pool
        pooled = _pool_rare_categories(answers, version.source.disclosure.minimum_raters)
        distance = int(getattr(pooled, "counts", None) != result.counts)
    return distance


def _has_rare_change(
    question: ReleasedQuestion, answers: list[int] | NumberAnswers, version: _Version, min_change: int
) -> bool:
    """Return whether a category of a background question, or its earlier pool, differs by too few answers."""
    if question.kind != "background" or isinstance(answers, NumberAnswers):
        return False
    return bool(version.hidden_count) or any(0 < abs(count) < min_change for count in map(sub, answers, version.counts))


def _has_small_alternating_sum(answers: list[int], versions: Sequence[_Version], min_change: int) -> bool:
    """Return whether the latest change undoes an earlier one except for a few sheets."""
    exact = dict.fromkeys(tuple(version.counts) for version in versions if not version.hidden_count)
    for third, second, first in combinations(exact, 3):
        rest = [d - c + b - a for a, b, c, d in zip(first, second, third, answers, strict=True)]
        if 0 < max(sum(count for count in rest if count > 0), -sum(count for count in rest if count < 0)) < min_change:
            return True
    return False


def _retain_result(question: ReleasedQuestion, version: _Version, min_raters: int) -> AnswerDecision:
    """Return the opened result if it is still valid, and otherwise withhold the question."""
    result, source = version.result, version.source
    released = source.questions[question.name].format
    is_valid = (
        source.is_certain
        and source.disclosure.minimum_raters >= min_raters
        and released.categories == (question.numbers or question.labels)
        and (released.is_lowest_best == (question.best == "lowest") or not isinstance(result.mean, Bounds))
    )
    if not is_valid:
        return AnswerDecision(TOO_SMALL_CHANGE)
    stands_since = result.stands_since or source.disclosure.released_at
    return AnswerDecision(result.model_copy(update={"stands_since": stands_since}), source)
