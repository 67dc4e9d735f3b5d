"""Build the course reports from the gate's decisions on their questions, without comparisons to similar offerings."""

import math
from collections import defaultdict
from statistics import NormalDist
from typing import Any, Literal

from raterlens.evaluation import Evaluation
from raterlens.publication.contents import Bounds, Withheld
from raterlens.publication.gate.masking import round_bounds_outward
from raterlens.publication.gate.term_answers import FEW_RATERS, TOO_SMALL_CHANGE, compute_sum_bounds
from raterlens.publication.gate.term_cells import Block
from raterlens.publication.gate.term_matching import OpenedReport
from raterlens.publication.gate.term_plan import BlockPlan
from raterlens.publication.term_reports.score_changes import ScoreChanges, is_within_noise, list_rows, read_interval
from raterlens.publication.terms.contents import (
    CategoryAnswers,
    CourseReport,
    FollowUpReason,
    LastRun,
    ReleasedScale,
    ScaleResult,
    TermMetadata,
)
from raterlens.scoring.standing import SCORE_DIGITS, classify_standing

ScoreRow = dict[str, Any]


class CourseReportBuilder:
    """A builder of the course reports of `evaluation`. `rows` has its scores by offering, target and scale."""

    def __init__(self, evaluation: Evaluation, about: TermMetadata, changes: ScoreChanges) -> None:
        self._about, self._changes = about, changes
        ratings = evaluation.ratings
        self._display_names = ratings.target.display_names
        self._scores = {item.name: item.scores for item in ratings.items}  # by ascending number
        for name, scores in self._scores.items():
            self._scores[name] = scores[::-1] if about.questions_by_name[name].best == "lowest" else scores
        offerings = evaluation.offerings
        offerings = offerings[offerings["term"] == about.term] if about.term else offerings
        self._offerings = {row["offering"]: row for row in list_rows(offerings)}
        probabilities = evaluation.compute_probability_worse(about.follow_up.level)
        rows = list_rows(evaluation.offering_scores.assign(probability_worse=probabilities))
        self.rows = {(row["offering"], row["target"], row["scale"]): row for row in rows}
        self._parts: dict[tuple[int, str, str], dict[str, float]] = defaultdict(dict)
        for row in list_rows(evaluation.circumstance_parts):
            self._parts[row["offering"], row["target"], row["scale"]][row["circumstance"]] = row["part"]

    def build_report(self, plan: BlockPlan) -> CourseReport:
        block, decisions = plan.block, plan.decisions
        offering = self._offerings[block.offering]
        enrolment = offering["enrolment"]
        fields = {
            "id": str(block.offering),
            "target": block.target,
            "display_name": self._display_names[block.target],
            "team_size": len(offering["targets"]),
            "enrolment": int(enrolment) if enrolment and not math.isnan(enrolment) else None,
        } | {name: offering[name] for name in ("course", "title", "course_type", "department", "programmes")}
        if block.rater_count < self._about.minimum_raters:
            report = CourseReport(**fields, withheld="few_raters")
            report.follow_up = self._list_follow_up_reasons(report)
            return report
        results = {name: decision.result for name, decision in decisions.items()}
        scales = {
            scale.name: self._build_scale_result(plan, scale)
            for scale in self._about.scales
            if not decisions.keys().isdisjoint(scale.questions)
        }
        if all(isinstance(each, Withheld) for each in results.values()) and TOO_SMALL_CHANGE in results.values():
            return CourseReport(**fields, withheld="earlier_release")
        responses, stands_since = block.sheet_count, None
        if source := self._find_retained_report(plan):
            responses = source.report.responses or responses
            stands_since = source.report.stands_since or source.disclosure.released_at
        rater_count = block.rater_count - block.sheet_count + responses
        rate = rater_count / enrolment if fields["enrolment"] and rater_count <= enrolment else None
        report = CourseReport(
            **fields,
            responses=responses,
            response_rate=rate,
            scales=scales,
            questions=results,
            stands_since=stands_since,
        )
        report.follow_up = self._list_follow_up_reasons(report)
        return report

    def _find_retained_report(self, plan: BlockPlan) -> OpenedReport | None:
        """Return the opened report that stands, if the block has changed, but too little for any new figure."""
        if not plan.opened or any(decision.is_changed for decision in plan.decisions.values()):
            return None
        sources = (decision.source for decision in plan.decisions.values() if decision.source in plan.opened)
        latest = plan.opened[0]
        # Added sheets can have comments only.
        is_resized = 0 < abs((latest.report.responses or 0) - plan.block.sheet_count) < self._about.minimum_raters
        return next(sources, latest if is_resized and latest.is_certain else None)

    def _list_follow_up_reasons(self, report: CourseReport) -> list[FollowUpReason]:
        """Apply the rule to the rounded figures, so that the list agrees with what its reader sees."""
        rule, lead = self._about.follow_up, report.scales.get(self._about.lead_scale)
        reasons: list[FollowUpReason] = []
        if isinstance(lead, ScaleResult) and (lead.probability_worse or 0) >= rule.probability:
            reasons.append("low_score")
        rate = report.response_rate
        if report.withheld == "few_raters" and report.enrolment:
            # The upper bound follows from released figures, so the entry reveals nothing about the number of sheets.
            rate = (self._about.minimum_raters - 1) / report.enrolment
        if rate is not None and rate < rule.min_response_rate:
            reasons.append("low_response_rate")
        return reasons

    def _build_scale_result(self, plan: BlockPlan, scale: ReleasedScale) -> ScaleResult | Withheld:
        """Return the new result, or the opened one if a new adjusted score would reveal a small correction."""
        decisions = {name: plan.decisions[name] for name in scale.questions if name in plan.decisions}
        shown = {name: each.result for name, each in decisions.items() if type(each.result) is CategoryAnswers}
        is_stale = plan.is_stale(decisions)
        if not shown:
            return TOO_SMALL_CHANGE if is_stale else FEW_RATERS
        result = self._compute_scale_result(plan.block, scale, shown, is_complete=not is_stale)
        if plan.is_changed(decisions):
            return result
        for source in (*(each.source for each in decisions.values() if each.source), *plan.opened):
            if retained := self._retain_scale_result(plan, scale, source, result, is_stale):
                return retained
        if is_stale:
            return ScaleResult(ratings=result.ratings, raw_mean=result.raw_mean, is_team_result=result.is_team_result)
        return result

    def _retain_scale_result(
        self, plan: BlockPlan, scale: ReleasedScale, source: OpenedReport, new: ScaleResult, is_stale: bool
    ) -> ScaleResult | None:
        """Return the result that `source` showed, or None if it is invalid or `new` may replace it."""
        block, is_own = plan.block, source in plan.opened
        names = (source.questions[name].format.scale for name in scale.questions if name in source.questions)
        released_scale = scale.name if scale.name in source.report.scales else next(names, None) or scale.name
        result = source.report.scales.get(released_scale)
        if not (isinstance(result, ScaleResult) and source.is_certain and (is_own or result.is_team_result)):
            return None
        if not self._changes.are_settings_equal(source.disclosure, released_scale, scale.name):
            return None
        if not is_stale and not (
            (result.raw_mean, result.ratings) == (new.raw_mean, new.ratings)
            and (
                is_within_noise(result.adjusted, new.adjusted)
                or self._changes.has_only_small_changes(block.target, scale.name, source.disclosure)
            )
        ):
            return None
        is_hidden_change = is_stale or not is_within_noise(result.adjusted, new.adjusted)
        update = {
            "similar": None,
            "last_run": result.last_run if is_own else new.last_run and TOO_SMALL_CHANGE,
            "stands_since": (result.stands_since or source.disclosure.released_at) if is_hidden_change else None,
            "probability_worse": self._estimate_probability_worse(scale, result, source),
        }
        return result.model_copy(update=update)

    def _estimate_probability_worse(
        self, scale: ReleasedScale, result: ScaleResult, source: OpenedReport
    ) -> float | None:
        """Return the retained probability, or a normal approximation from the interval if the level has changed."""
        adjusted, level = result.adjusted, self._about.follow_up.level
        if scale.name != self._about.lead_scale or adjusted is None or level is None:
            return None
        if result.probability_worse is not None and source.disclosure.header.follow_up_level == level:
            return result.probability_worse
        half_width = max((adjusted.upper - adjusted.lower) / 2, 10**-SCORE_DIGITS)
        deviation = half_width / NormalDist().inv_cdf((1 + self._about.interval) / 2)
        return round(NormalDist().cdf(scale.direction * (level - adjusted.value) / deviation), SCORE_DIGITS)

    def _compute_scale_result(
        self, block: Block, scale: ReleasedScale, shown: dict[str, CategoryAnswers], is_complete: bool
    ) -> ScaleResult:
        """Return the raw mean of `shown` with the evaluation's scores, which cover the same if `is_complete`."""
        key = block.offering, block.target, scale.name
        row, questions = self.rows.get(key), self._about.questions_by_name
        lower = upper = 0.0
        for name, answers in shown.items():
            bounds = compute_sum_bounds(questions[name], answers, self._scores[name])
            lower, upper = lower + bounds[0], upper + bounds[1]
        sizes = [answers.answers for answers in shown.values()]
        raw_mean = (
            lower / sum(sizes) if lower == upper else round_bounds_outward(lower / sum(sizes), upper / sum(sizes))
        )
        is_team = len(self._offerings[block.offering]["targets"]) > 1
        fields = {
            "ratings": row["ratings"] if row and is_complete and not row["withheld"] else max(sizes),
            "raw_mean": raw_mean,
            "is_team_result": is_team and not any(questions[name].is_about_teacher for name in shown),
        }
        if row is None or (adjusted := read_interval(row, "adjusted_mean", "adjusted")) is None:
            return ScaleResult(**fields)
        if is_complete and not isinstance(raw_mean, Bounds):
            steps = {name: round(row[name], SCORE_DIGITS) for name in ("circumstances", "which_questions")}
            # The remainder, so that the rounded parts sum to the shown difference.
            steps["other_evidence"] = adjusted.value - round(raw_mean, SCORE_DIGITS) - sum(steps.values())
            fields |= steps | {"circumstance_parts": self._parts.get(key, {})}
        return ScaleResult(
            **fields,
            adjusted=adjusted,
            is_inseparable=row["is_inseparable"] and not fields["is_team_result"],
            probability_worse=row["probability_worse"] if scale.name == self._about.lead_scale else None,
            last_run=self._build_last_run(block, scale, row),
        )

    def _build_last_run(
        self, block: Block, scale: ReleasedScale, row: ScoreRow
    ) -> LastRun | Withheld | Literal["colleague"] | None:
        if row["previous_term"] is None:
            return None
        if not row["previous_is_own"]:
            return "colleague"
        if self._changes.is_term_slightly_changed(block.target, row["previous_term"]):
            return TOO_SMALL_CHANGE
        difference = read_interval(row, "previous_difference", "previous_difference")
        assert difference
        return LastRun(
            term=row["previous_term"],
            adjusted=read_interval(row, "previous_mean", "previous"),
            difference=difference,
            standing=classify_standing(difference.lower, difference.upper, scale.direction),
        )
