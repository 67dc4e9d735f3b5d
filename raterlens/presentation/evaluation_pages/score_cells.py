"""The columns and cells in which the office's tables show an evaluation's scores."""

from raterlens.evaluation.summary import EvaluationSummary, ScaleSummary
from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.descriptions.scores import ScoreRow, get_adjusted_score
from raterlens.presentation.rendering.blocks import ColumnSpec, Label, Remark, TableRow
from raterlens.presentation.rendering.charts import ChartAxis, build_interval_label
from raterlens.presentation.wording.evaluation_sentences import describe_score_marks


def build_scale_axis(scale: ScaleSummary) -> ChartAxis:
    return ChartAxis.from_scale([scale.lowest, scale.highest], scale.direction)


def build_score_columns(scale: ScaleSummary) -> list[ColumnSpec | str]:
    """Return the headers of the cells of `build_score_cells`."""
    return [_("Ratings"), _("Raw mean"), _("Adjusted score"), build_scale_axis(scale).build_column()]


def build_score_cells(scale: ScaleSummary, row: ScoreRow | None) -> TableRow:
    """Return the last cells of a table row, for a row of `offering_scores` or `teacher_scores`, or None without one."""
    if row is None:
        return [Remark(_("No figure on this scale in this term"))]
    if row.get("withheld"):
        return [Remark(_("Too few answers"))]
    average = scale.fit.adjusted_mean if scale.fit else None
    mark = build_scale_axis(scale).build_mark(get_adjusted_score(row), row["raw_mean"], average)
    return [format_number(row["ratings"]), format_number(row["raw_mean"], 2), build_adjusted_label(row), mark]


def build_adjusted_label(row: ScoreRow | None) -> Label:
    """Return the adjusted score of `row` with its interval, or a dash if there is none."""
    return build_interval_label(get_adjusted_score(row) if row else None)


def describe_score_legend(summary: EvaluationSummary) -> str:
    """Return the legend of the marks in `build_score_cells`."""
    details = _("The dashed line is the average of the term's offerings. Intervals have a probability of {level}.")
    return f"{describe_score_marks(False)} {details.format(level=format_percent(summary.options.interval))}"
