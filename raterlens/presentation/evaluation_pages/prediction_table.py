"""The table of a prediction check."""

from raterlens.evaluation.prediction_results import BaselineComparison, PredictionCheck, ScalePrediction
from raterlens.evaluation.summary import EvaluationSummary
from raterlens.language import _
from raterlens.nouns import format_count
from raterlens.number_formats import format_number
from raterlens.presentation.rendering.blocks import Badge, ColumnSpec, Label, Remark, TableBlock, TableRow
from raterlens.presentation.wording.differences import format_difference, format_difference_interval


def build_prediction_table(check: PredictionCheck, summary: EvaluationSummary) -> TableBlock:
    """Return a row per scale with the prediction errors, and the verdict against shrunken means."""
    titles = {scale.name: scale.title for scale in summary.scales}

    def build_row(scale: ScalePrediction) -> TableRow:
        title = titles.get(scale.scale, scale.scale)
        if (errors := scale.errors) is None:
            return [title, Remark(str(scale.skip_reason))]
        baselines = errors.baselines
        return [
            Label(title, format_count(errors.offering_count, "offering")),
            Label(format_number(errors.error, 2), is_strong=True),
            format_number(baselines["shrunken"].error, 2),
            format_number(baselines["raw_teacher"].error, 2),
            format_number(baselines["raw_course"].error, 2),
            format_number(errors.sampling_error, 2),
            _build_verdict(baselines["shrunken"]),
        ]

    methods = [_("Adjusted scores"), _("Shrunken means"), _("Teacher's raw mean"), _("Course's raw mean")]
    verdict_column = ColumnSpec(_("Against shrunken means"), "phrase")
    return TableBlock([_("Scale"), *methods, _("Chance alone"), verdict_column], map(build_row, check.scales))


def _build_verdict(comparison: BaselineComparison) -> Label:
    badges = {
        "better": Badge(_("Predicts better"), "good"),
        "unclear": Badge(_("Not distinguishable")),
        "worse": Badge(_("Predicts worse"), "warn"),
    }
    interval = format_difference_interval(comparison.gain_lower, comparison.gain_upper, 1)
    return Label("", f"{format_difference(comparison.gain, 1)} ({interval})", badges=[badges[comparison.verdict]])
