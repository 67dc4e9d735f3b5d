"""Blocks and sections that the reports of targets and of groups share."""

from collections.abc import Iterable, Sequence

from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.released_reports.sentences import (
    describe_withholding,
    format_long_date,
    format_raw_mean,
    format_standing,
    list_caveats,
)
from raterlens.presentation.rendering.blocks import (
    Block,
    BulletList,
    ColumnSpec,
    ContentType,
    IntervalMark,
    KeyFigure,
    KeyFigures,
    Paragraph,
    Remark,
    Section,
    TableBlock,
)
from raterlens.presentation.rendering.charts import ChartAxis, RingValue
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.words import format_span
from raterlens.publication.contents import (
    Bounds,
    GroupComparison,
    GroupReport,
    PartScore,
    RawMean,
    ReleaseMetadata,
    Score,
    TargetReport,
    Withheld,
)


def build_score_axis(metadata: ReleaseMetadata) -> ChartAxis:
    """Return the axis of the questionnaire's full scale range, which does not exaggerate small differences."""
    scores = (score for item in metadata.questions for score in item.scores)
    return ChartAxis.from_scale(scores, metadata.direction)


def get_raw_mean_marker_value(mean: RawMean) -> RingValue:
    """Return an exact raw mean unchanged, and a bounded one as (lower, upper)."""
    return (mean.lower, mean.upper) if isinstance(mean, Bounds) else mean


def build_score_mark(axis: ChartAxis, score: Score | PartScore) -> IntervalMark:
    """Return the mark of the adjusted score, with the raw mean as `ring` and the group mean as `rule`."""
    comparison = score.comparison if isinstance(score, Score) else None
    return axis.build_mark(
        score.adjusted, get_raw_mean_marker_value(score.raw_mean), comparison.mean if comparison else None
    )


def build_mean_column(title: str, means: Iterable[RawMean | None], content_type: ContentType = "number") -> ColumnSpec:
    """Return a column of `content_type`, or one that wraps if any of `means` is given as bounds."""
    return ColumnSpec(title, "range" if any(isinstance(mean, Bounds) for mean in means) else content_type)


def has_bounds(report: TargetReport | GroupReport) -> bool:
    """Return whether any raw mean, item mean or item's group mean in `report` is a `Bounds`."""
    parts = [*report.courses, *report.terms] if isinstance(report, TargetReport) else []
    scores = [report.result, *(part.result for part in parts)]
    items = [item.result for item in report.items if not isinstance(item.result, Withheld)]
    means = [score.raw_mean for score in scores if not isinstance(score, Withheld)]
    return any(
        isinstance(mean, Bounds)
        for mean in [*means, *(item.mean for item in items), *(item.group_mean for item in items)]
    )


def format_footer(metadata: ReleaseMetadata) -> str:
    message = _("Released on {day}. Made with Raterlens, model {model}.")
    return message.format(day=format_long_date(metadata.released_at), model=metadata.model)


def build_withheld_remark(metadata: ReleaseMetadata, withheld: Withheld) -> Remark:
    return Remark(describe_withholding(withheld.withheld, metadata.minimum_raters, metadata.words))


def format_group_name(comparison: GroupComparison) -> str:
    return _("Department") if comparison.group == "department" else _("Institution")


def build_result_blocks(metadata: ReleaseMetadata, score: Score | Withheld, introduction: Sequence[str]) -> list[Block]:
    """Return the `introduction`, followed by the key figures of `score` and their chart.

    For a withheld `score`, return its notice followed by the `introduction`.
    """
    blocks: list[Block] = [Paragraph(" ".join(introduction))] if introduction else []
    if isinstance(score, Withheld):
        return [Paragraph(build_withheld_remark(metadata, score).text, "notice"), *blocks]
    adjusted, comparison, axis = score.adjusted, score.comparison, build_score_axis(metadata)
    bounds = format_span(format_number(adjusted.lower, 2), format_number(adjusted.upper, 2))
    count_text = metadata.words.format_count(score.ratings, "rating")
    if score.response_rate is not None:
        count_text = _("{ratings}, response rate {rate}").format(
            ratings=count_text, rate=format_percent(score.response_rate)
        )
    is_bounded = isinstance(score.raw_mean, Bounds)
    figures = [
        KeyFigure(_("Adjusted score"), format_number(adjusted.value, 2), _format_interval_note(metadata, bounds)),
        KeyFigure(_("Raw mean"), format_raw_mean(score.raw_mean), count_text, is_text=is_bounded),
    ]
    legend = [
        _("The dot is the adjusted score, and the bar its interval.")
        if is_bounded
        else _("The dot is the adjusted score, the bar its interval, the ring the raw mean.")
    ]
    if comparison:
        figures.append(_build_comparison_figure(metadata, comparison))
        legend.append(_describe_reference_line(comparison))
    chart = TableBlock(
        [_("On the scale"), axis.build_column()],
        [[_("Adjusted score"), build_score_mark(axis, score)]],
    )
    return [*blocks, KeyFigures(figures), chart, Paragraph(" ".join(legend), "hint")]


def build_caveats_section(metadata: ReleaseMetadata) -> Section:
    return Section(_("What to keep in mind"), [BulletList(list_caveats(metadata))])


def _describe_reference_line(comparison: GroupComparison) -> str:
    if comparison.group == "department":
        message = _("The dashed line is the department's mean, {mean}.")
    else:
        message = _("The dashed line is the institution's mean, {mean}.")
    return message.format(mean=format_number(comparison.mean, 2))


def _format_interval_note(metadata: ReleaseMetadata, bounds: str) -> str:
    return _("{level} interval: {span}").format(level=format_percent(metadata.interval), span=bounds)


def _build_comparison_figure(metadata: ReleaseMetadata, comparison: GroupComparison) -> KeyFigure:
    is_department, difference = comparison.group == "department", comparison.difference
    estimate = _("Estimate: {difference}").format(difference=format_difference(difference.value, metadata.direction))
    bounds = format_difference_interval(difference.lower, difference.upper, metadata.direction)
    return KeyFigure(
        _("Compared with the department") if is_department else _("Compared with the institution"),
        format_standing(comparison.standing),
        f"{estimate}. {_format_interval_note(metadata, bounds)}",
        is_text=True,
    )
