"""The scores of one teacher: in the evaluated term, in the long run, and as a trend."""

from collections.abc import Mapping, Sequence

from raterlens.evaluation.summary import EvaluationSummary, ScaleSummary
from raterlens.language import _
from raterlens.nouns import format_count
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.descriptions.scores import ScoreRow, get_adjusted_score
from raterlens.presentation.evaluation_pages.scale_sections import describe_scale_direction
from raterlens.presentation.evaluation_pages.score_cells import (
    build_adjusted_label,
    build_scale_axis,
    build_score_cells,
    build_score_columns,
)
from raterlens.presentation.rendering.blocks import Block, KeyFigure, KeyFigures, Label, Paragraph, Section, TableBlock
from raterlens.presentation.rendering.charts import TrendChart
from raterlens.presentation.wording.evaluation_sentences import describe_inseparable_scores
from raterlens.presentation.wording.words import format_span


def build_teacher_score_section(
    summary: EvaluationSummary,
    scale: ScaleSummary,
    rows: Sequence[ScoreRow],
    offerings: Sequence[tuple[Label, ScoreRow]],
) -> Section:
    """Describe one teacher's scores on one scale.

    Parameters
    ----------
    summary, scale
        The evaluation and its scale.
    rows
        The teacher's rows of `Evaluation.teacher_scores` for the scale; possibly none.
    offerings
        The name and the row of `Evaluation.offering_scores` of each of the teacher's offerings that have the scale.

    Returns
    -------
    Section
        The key figures, the offerings and, with figures of several terms, the trend.
    """
    by_term = {row["term"]: row for row in rows}
    current, long_run = by_term.get(summary.term), by_term.get(None)
    blocks: list[Block] = []
    if scale.failure:
        blocks.append(Paragraph(str(scale.failure), "notice"))
    if rows:
        raw_note = format_count(current["ratings"], "rating") if current else ""
        figures = [
            _build_figure(_("Adjusted score in this term"), current, summary),
            KeyFigure(_("Raw mean in this term"), format_number(current["raw_mean"] if current else None, 2), raw_note),
            _build_figure(_("Long-run score"), long_run, summary),
        ]
        blocks.append(KeyFigures(figures))
    hints = [describe_scale_direction(scale)]
    if scale.fit:
        average = format_number(scale.fit.adjusted_mean, 2)
        hints.append(_("The average of the term's offerings is {average}.").format(average=average))
    blocks.append(Paragraph(" ".join(hints), "hint"))
    if any(row["is_inseparable"] for row in rows):
        blocks.append(Paragraph(describe_inseparable_scores(), "hint"))
    if offerings:
        cells = [[label, *build_score_cells(scale, row)] for label, row in offerings]
        blocks.append(TableBlock([_("Offerings in this term"), *build_score_columns(scale)], cells))
    if any(row["team_part"] in ("course", "block_and_course") for _label, row in offerings):
        text = _(
            "In a team-taught offering, the questions about the course count for the team. "
            "The teacher's own figures leave them out."
        )
        blocks.append(Paragraph(text, "hint"))
    if by_term.keys() - {None, summary.term}:
        blocks += _build_trend_blocks(summary, scale, by_term)
    return Section(scale.title, blocks)


def _build_figure(label: str, row: ScoreRow | None, summary: EvaluationSummary) -> KeyFigure:
    if (score := get_adjusted_score(row) if row else None) is None:
        return KeyFigure(label, format_number(None))
    span = format_span(format_number(score.lower, 2), format_number(score.upper, 2))
    note = _("{level} interval: {span}").format(level=format_percent(summary.options.interval), span=span)
    return KeyFigure(label, format_number(score.value, 2), note)


def _build_trend_blocks(
    summary: EvaluationSummary, scale: ScaleSummary, by_term: Mapping[str | None, ScoreRow]
) -> list[Block]:
    rows = [by_term.get(term) for term in summary.terms]
    adjusted = [get_adjusted_score(row) if row else None for row in rows]
    chart = TrendChart(
        build_scale_axis(scale), summary.terms, adjusted, [row["raw_mean"] if row else None for row in rows]
    )
    cells = [
        [row["term"], format_number(row["ratings"]), format_number(row["raw_mean"], 2), build_adjusted_label(row)]
        for row in rows
        if row
    ]
    return [
        Paragraph(_("Trend"), "lead"),
        chart.build_block(_("The adjusted score and the raw mean in each term. The table below has the numbers.")),
        TableBlock([_("Term"), _("Ratings"), _("Raw mean"), _("Adjusted score")], cells),
    ]
