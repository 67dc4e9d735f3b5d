"""What an evaluation says about each scale: its reliability, its basis and its limits."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from raterlens.evaluation.summary import Circumstance, CircumstanceEffect, EvaluationSummary, ScaleSummary
from raterlens.language import _
from raterlens.nouns import format_count
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.rendering.blocks import (
    Badge,
    Block,
    BulletList,
    ColumnSpec,
    KeyFigure,
    KeyFigures,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.wording.circumstances import format_circumstance_title
from raterlens.presentation.wording.evaluation_sentences import describe_circumstances, format_circumstance
from raterlens.presentation.wording.scope import describe_scale_ends
from raterlens.presentation.wording.words import join_phrases

HIGH_RELIABILITY, MODERATE_RELIABILITY = 0.8, 0.6  # the lower bounds of the two grades


class ReliabilityGrade(NamedTuple):
    badge: Badge
    advice: str


def grade_reliability(reliability: float | None) -> ReliabilityGrade:
    """Return the grade of `reliability` as it is displayed, in whole percent. None stands for fewer than two scores."""
    if reliability is None:
        return ReliabilityGrade(Badge(_("Unknown")), _("There are too few scores to tell."))
    if round(reliability, 2) >= HIGH_RELIABILITY:
        return ReliabilityGrade(Badge(_("High"), "good"), _("Clear differences can be trusted."))
    if round(reliability, 2) >= MODERATE_RELIABILITY:
        return ReliabilityGrade(Badge(_("Moderate"), "info"), _("Only large differences can be trusted."))
    return ReliabilityGrade(Badge(_("Low"), "warn"), _("Do not compare by these scores."))


def describe_evaluation_basis(summary: EvaluationSummary) -> str:
    """Return the sentences on the terms that `summary` pools and the circumstances that its options remove."""
    *earlier_terms, _term = summary.terms or [""]
    pooling = _("The scores also draw on {terms}.") if earlier_terms else _("There is no earlier term to draw on.")
    return f"{pooling.format(terms=join_phrases(earlier_terms))} {_describe_removal(summary.circumstances)}"


def describe_scale_direction(scale: ScaleSummary) -> str:
    return describe_scale_ends([scale.lowest, scale.highest][:: scale.direction])


def build_scale_overview(summary: EvaluationSummary, build_link: Callable[[str], str]) -> TableBlock:
    """Return a row per scale with its reliability, or the reason why it has no scores.

    `build_link` maps a scale's name to the URL of its scores.
    """

    def build_row(scale: ScaleSummary) -> TableRow:
        cells: TableRow = [
            Label(scale.title, describe_scale_direction(scale), link=build_link(scale.name)),
            format_number(scale.offering_count),
            format_number(scale.raw_mean, 2),
        ]
        if scale.fit is None:
            return [*cells, Remark(str(scale.failure))]
        grade = grade_reliability(scale.fit.reliability)
        return [*cells, Label("", grade.advice, badges=[grade.badge])]

    reliability_column = ColumnSpec(_("Reliability of teachers' scores"), "phrase")
    return TableBlock([_("Scale"), _("Offerings"), _("Raw mean"), reliability_column], map(build_row, summary.scales))


def build_scale_section(summary: EvaluationSummary, scale: ScaleSummary) -> Section:
    """Return the reliabilities of `scale`, the effects of its removed circumstances, and its notes."""
    counts = _("With a figure in this term: {offerings} and {teachers}.").format(
        offerings=format_count(scale.offering_count, "offering"), teachers=format_count(scale.teacher_count, "teacher")
    )
    blocks: list[Block] = [Paragraph(f"{describe_scale_direction(scale)} {counts}", "hint")]
    if scale.fit is None:
        blocks.append(Paragraph(str(scale.failure), "notice"))
    else:
        reliabilities = {
            _("Reliability for teachers in this term"): scale.fit.reliability,
            _("For teachers in the long run"): scale.fit.long_run_reliability,
            _("For single offerings"): scale.fit.offering_reliability,
        }
        blocks.append(KeyFigures([_build_reliability_figure(*each) for each in reliabilities.items()]))
        removed = {each.name: each for each in summary.circumstances if each.name in scale.removed_circumstances}
        blocks.append(Paragraph(_describe_removal(removed.values())))
        if effects := scale.fit.circumstance_effects:
            blocks.append(BulletList([_describe_effect(each, removed[each.circumstance], summary) for each in effects]))
    if scale.notes:
        blocks += [Paragraph(_("What to keep in mind"), "lead"), BulletList(list(map(str, scale.notes)))]
    return Section(scale.title, blocks)


def _describe_removal(circumstances: Iterable[Circumstance]) -> str:
    return describe_circumstances([format_circumstance(each.name, each.text) for each in circumstances])


def _build_reliability_figure(label: str, reliability: float | None) -> KeyFigure:
    grade = grade_reliability(reliability)
    share = _("The scores capture about {share} of the true differences.").format(share=format_percent(reliability))
    return KeyFigure(label, grade.badge.text, grade.advice if reliability is None else f"{share} {grade.advice}", True)


def _describe_effect(effect: CircumstanceEffect, circumstance: Circumstance, summary: EvaluationSummary) -> str:
    """Return the sentence on the sign of `effect`, which is unclear if its interval includes zero."""
    level, question = effect.level, summary.questions.get(circumstance.name)
    if level is not None:
        messages = (
            _("{name}: “{level}” is rated better than “{reference}”."),
            _("{name}: “{level}” is rated worse than “{reference}”."),
            _("{name}: no clear difference between “{level}” and “{reference}”."),
        )
    elif circumstance.kind == "class_size":
        messages = (
            _("Larger classes are rated better."),
            _("Larger classes are rated worse."),
            _("Class size makes no clear difference."),
        )
    elif question and (categories := question.options.categories):
        # The highest number may be the weakest agreement, so "higher" would mislead.
        level = categories[max(categories)] or format_number(max(categories))
        messages = (
            _("{name}: answers towards “{level}” go with better ratings."),
            _("{name}: answers towards “{level}” go with worse ratings."),
            _("{name}: no clear effect."),
        )
    else:
        messages = (
            _("{name}: higher numbers go with better ratings."),
            _("{name}: higher numbers go with worse ratings."),
            _("{name}: no clear effect."),
        )
    better, worse, unclear = messages
    message = better if effect.estimate.lower > 0 else worse if effect.estimate.upper < 0 else unclear
    return message.format(name=format_circumstance_title(circumstance), level=level, reference=effect.reference_level)
