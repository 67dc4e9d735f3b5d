"""The scores of one offering and teacher, with their comparisons."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import pandas as pd

from raterlens.evaluation.summary import EvaluationSummary, ScaleSummary
from raterlens.language import _
from raterlens.nouns import format_count
from raterlens.number_formats import format_number
from raterlens.presentation.descriptions.scores import ScoreRow, get_standing_badges
from raterlens.presentation.evaluation_pages.scale_sections import describe_scale_direction
from raterlens.presentation.evaluation_pages.score_cells import (
    build_scale_axis,
    build_score_cells,
    build_score_columns,
    describe_score_legend,
)
from raterlens.presentation.rendering.blocks import (
    Block,
    BulletList,
    ColumnSpec,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.evaluation_sentences import (
    describe_adjustment,
    describe_inseparable_scores,
    describe_similar_offerings,
    format_circumstance,
    merge_sentences,
)
from raterlens.presentation.wording.words import join_phrases
from raterlens.scoring.standing import classify_standing

ScaleRows = Sequence[tuple[ScaleSummary, ScoreRow]]


def build_offering_score_section(
    heading: str,
    summary: EvaluationSummary,
    rows: Sequence[ScoreRow],
    parts: Sequence[ScoreRow],
    names: Mapping[str, str],
) -> Section:
    """Describe the scores of one offering and teacher on all scales.

    Parameters
    ----------
    heading
        The section's heading.
    summary
        The evaluation.
    rows
        At most one row of `Evaluation.offering_scores` per scale.
    parts
        The offering's rows of `Evaluation.circumstance_parts`.
    names
        The display name of each label in the rows' `previous_targets`.

    Returns
    -------
    Section
        It shows the figures of colleagues who taught the last run, so it is for the office only.
    """
    by_scale = {row["scale"]: row for row in rows}
    scale_rows = [(scale, by_scale[scale.name]) for scale in summary.scales if scale.name in by_scale]
    blocks: list[Block] = []
    # The scales of a table share its axis.
    for _axis, group in groupby(scale_rows, lambda pair: build_scale_axis(pair[0])):
        pairs = list(group)
        cells = [
            [
                Label(scale.title, _("whole team") if row["team_part"] == "course" else ""),
                *build_score_cells(scale, row),
            ]
            for scale, row in pairs
        ]
        blocks.append(TableBlock([_("Scale"), *build_score_columns(pairs[0][0])], cells))
        blocks.append(Paragraph(f"{describe_scale_direction(pairs[0][0])} {describe_score_legend(summary)}", "hint"))
    blocks += [Paragraph(f"{scale.title}: {scale.failure}", "hint") for scale, _row in scale_rows if scale.failure]
    if scored := [(scale, row) for scale, row in scale_rows if pd.notna(row["adjusted_mean"])]:
        blocks += _build_comparison_blocks(scored, names)
        if reasons := merge_sentences([(scale.title, _describe_reason(summary, row, parts)) for scale, row in scored]):
            blocks += [Paragraph(_("From the raw mean to the adjusted score"), "lead"), BulletList(reasons)]
        limits = [
            (scale.title, describe_inseparable_scores() if row["is_inseparable"] else "") for scale, row in scored
        ]
        blocks += [Paragraph(text, "hint") for text in merge_sentences(limits)]
    return Section(heading, blocks)


def _build_comparison_blocks(scale_rows: ScaleRows, names: Mapping[str, str]) -> list[Block]:
    def build_row(scale: ScaleSummary, row: ScoreRow) -> TableRow:
        similar, previous = Remark(_("Too few to compare"), 2), Remark(_("No earlier run with a score"), 2)
        cells: list[Label | Remark] = [Label(scale.title)]
        if row["similar_group"]:
            group = format_count(row["similar_offerings"], "offering")
            cells += [
                Label(format_number(row["similar_mean"], 2), f"({group})"),
                _build_difference(scale, row, "similar"),
            ]
        else:
            cells.append(similar)
        if not row["previous_term"]:
            return [*cells, previous]
        teachers = join_phrases([names.get(label, label) for label in row["previous_targets"]])
        run = row["previous_term"] if row["previous_is_own"] else f"{row['previous_term']}, {teachers}"
        return [
            *cells,
            Label(format_number(row["previous_mean"], 2), f"({run})"),
            _build_difference(scale, row, "previous"),
        ]

    columns = [
        ColumnSpec(title, "phrase")
        for title in (_("Similar offerings"), _("Against those"), _("Last run"), _("Against the last run"))
    ]
    groups = [
        (scale.title, describe_similar_offerings(row["similar_group"], row["similar_is_widened"]))
        for scale, row in scale_rows
        if row["similar_group"]
    ]
    return [
        Paragraph(_("Comparisons of the adjusted scores"), "lead"),
        TableBlock([_("Scale"), *columns], [build_row(*pair) for pair in scale_rows]),
        *(Paragraph(text, "hint") for text in merge_sentences(groups)),
    ]


def _build_difference(scale: ScaleSummary, row: ScoreRow, comparison: str) -> Label:
    """Return the standing against `comparison`, "similar" or "previous", with the difference and its interval."""
    value, lower, upper = (row[f"{comparison}_difference{suffix}"] for suffix in ("", "_lower", "_upper"))
    interval = format_difference_interval(lower, upper, scale.direction)
    badge = get_standing_badges()[classify_standing(lower, upper, scale.direction)]
    return Label("", f"{format_difference(value, scale.direction)} ({interval})", badges=[badge])


def _describe_reason(summary: EvaluationSummary, row: ScoreRow, parts: Sequence[ScoreRow]) -> str:
    phrases = {each.name: format_circumstance(each.name, each.text) for each in summary.circumstances}
    own_parts = (part for part in parts if (part["target"], part["scale"]) == (row["target"], row["scale"]))
    return describe_adjustment(
        row["adjusted_mean"] - row["raw_mean"],
        summary.get_scale(row["scale"]).direction,
        row["circumstances"],
        row["which_questions"],
        row["pooling"],
        {phrases[part["circumstance"]]: part["part"] for part in own_parts},
    )
