"""Charts and tables of one fitted model: variance components, class shares and item invariance."""

from collections.abc import Sequence

import pandas as pd

from raterlens.language import _
from raterlens.models.specification import MODELS
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.findings.class_findings import ClassProfile
from raterlens.presentation.rendering.blocks import Badge, Bar, ColumnSpec, Label, TableBlock, TableRow
from raterlens.presentation.rendering.charts import (
    ChartAxis,
    IntervalChart,
    IntervalEstimate,
    build_interval_label,
    build_median_label,
    get_mean_interval,
    get_median_interval,
)
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.words import Words
from raterlens.results.summary import ModelSummary, Summary

MIN_DISPLAYED_P_VALUE = 0.001


def build_variance_table(summary: Summary, model: str, words: Words) -> TableBlock:
    """Return each effect's variance and share of the total. GT-IRT variances are relative to the target's."""
    fit, is_relative = summary.models[model], MODELS[model].kind == "gt"
    rows: list[TableRow] = [
        [
            capitalize_first_letter(words.format_effect(name)),
            Bar(share.median),
            build_interval_label(get_median_interval(share), format_percent, 0),
            "1" if is_relative and name == "target" else build_median_label(fit.variance_components.get(name)),
        ]
        for name, share in fit.variance_shares.items()
    ]
    variance_title = _("Relative variance") if is_relative else _("Variance")
    return TableBlock([_("Source of variation"), ColumnSpec(content_type="chart"), _("Share"), variance_title], rows)


def build_class_share_chart(fit: ModelSummary) -> IntervalChart:
    """Return the posterior mean and interval of each response-style class's share."""
    labels = [str(response_class.label) for response_class in fit.classes]
    series = {_("Share"): list(map(get_mean_interval, fit.class_shares))}
    return IntervalChart(_("Class"), _("Share"), labels, series, is_share=True, has_row_colours=True)


def build_class_table(fit: ModelSummary, profiles: Sequence[ClassProfile]) -> TableBlock:
    """Return the table of `build_class_share_chart`, extended by each class's response style and parameters."""
    columns: dict[str, TableRow] = {
        _("Answers at the ends"): [format_percent(profile.at_ends) for profile in profiles],
        _("Easiness"): [build_median_label(row.easiness) for row in fit.classes],
        _("Threshold variance"): [build_median_label(row.threshold_variance) for row in fit.classes],
        _("SD of leniency"): [build_median_label(row.sd_rater) for row in fit.classes],
    }
    return build_class_share_chart(fit).build_table(columns)


def build_invariance_table(tests: pd.DataFrame, words: Words, has_marks: bool = False) -> TableBlock:
    """Tabulate `tests`, one or more rows of the invariance table. `has_marks` adds marks for the differences."""
    axis = ChartAxis.from_values([0, *tests["lower"], *tests["upper"]], direction=1)
    end = None if has_marks else -1
    rows: list[TableRow] = [
        [
            Label(test["item"], badges=[Badge(_("Flagged"), "warn")] * test["flagged"]),
            Label(test["group"], capitalize_first_letter(words.format_facet(test["facet"]))),
            format_number(test["ratings"]),
            Label(format_difference(test["gap"], 1), format_difference_interval(test["lower"], test["upper"], 1)),
            format_p_value(test["p_adjusted"]),
            axis.build_mark(IntervalEstimate(test["gap"], test["lower"], test["upper"]), rule=0),
        ]
        for test in tests.to_dict("records")
    ]
    columns: list[ColumnSpec | str] = [_("Item"), ColumnSpec(_("Group"), "text"), _("Ratings")]
    columns += [ColumnSpec(_("Difference in points"), "phrase"), "p", axis.build_column()]
    return TableBlock(columns[:end], [row[:end] for row in rows])


def format_p_value(value: float) -> str:
    """Format `value` with three decimals, or as an upper bound below `MIN_DISPLAYED_P_VALUE`."""
    return f"< {format_number(MIN_DISPLAYED_P_VALUE, 3)}" if value < MIN_DISPLAYED_P_VALUE else format_number(value, 3)
