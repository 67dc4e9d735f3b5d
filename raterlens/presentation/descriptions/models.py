"""Charts and tables that compare the models of an analysis."""

from collections.abc import Callable, Sequence
from itertools import groupby

from raterlens.comparison.hierarchical_stacking import HierarchicalStacking
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number
from raterlens.presentation.findings.score_findings import label_stacks
from raterlens.presentation.findings.stacking_findings import format_covariate_title
from raterlens.presentation.rendering.blocks import Badge, Label, TableBlock, TableRow
from raterlens.presentation.rendering.charts import IntervalChart, IntervalEstimate, StackedBarChart, get_mean_interval
from raterlens.presentation.wording.pareto_k import format_k_threshold
from raterlens.presentation.wording.words import Words, describe_model
from raterlens.results.summary import ModelSummary, Summary


def build_standard_error_label(value: float | None, standard_error: float | None) -> Label:
    """Return the cell "value (standard error)". A `value` of None is a dash; an error of None or 0 is omitted."""
    return Label(format_number(value, 1), f"({format_number(standard_error, 1)})" if standard_error else "")


def build_loo_comparison(summary: Summary, models: Sequence[str]) -> TableBlock:
    """Return the PSIS-LOO table of `models`, which must be of one kind. An unranked model has no differences."""
    differences = {
        row.model: [(row.to_best, row.to_best_se), (row.to_previous, row.to_previous_se)] for row in summary.ranking
    }

    def build_row(name: str) -> TableRow:
        fit = summary.models[name]
        assert fit.loo
        badges = [Badge(_("Recommended"), "good")] * (name == summary.recommended)
        badges += [_build_convergence_badge(fit)] * (not fit.usable or fit.is_usable_for_scores_only)
        pairs = [(fit.loo.elpd, fit.loo.se), *differences.get(name, [(None, None)] * 2)]
        return [
            Label(name, describe_model(name), badges=badges),
            *(build_standard_error_label(*pair) for pair in [*pairs, (fit.loo.p_loo, fit.loo.p_loo_se)]),
            *map(format_number, (fit.loo.p_true, fit.loo.k_above_05, len(fit.loo.flagged))),
        ]

    titles = [_("Model"), "ELPD", _("To the best"), _("To the row above"), "p_loo", "p_true"]
    thresholds = [loo.k_threshold for name in models if (loo := summary.models[name].loo)]
    titles += [f"k\xa0>\xa0{limit}" for limit in (format_number(0.5, 1), format_k_threshold(*thresholds))]
    return TableBlock(titles, map(build_row, models))


def describe_loo_comparison() -> tuple[str, str]:
    """Return the texts before and after the tables of `build_loo_comparison`."""
    return _(
        "A higher ELPD is better. Standard errors are in brackets, and a difference of less than two of them is no "
        "clear difference."
    ), _(
        "p_true counts a model's parameters, and p_loo estimates how many it really uses. The last columns count "
        "those left out by their Pareto k. Above the last column's limit, their part of the ELPD is unreliable."
    )


def build_elpd_chart(summary: Summary, models: Sequence[str]) -> IntervalChart | None:
    """Return the ELPD of each of `models` minus the best one's, ± 2 paired SEs, or None if under two are ranked."""
    ranking = [row for row in summary.ranking if row.model in models]
    differences = [(row.to_best or 0.0, 2 * (row.to_best_se or 0.0)) for row in ranking]
    series = {"": [IntervalEstimate(value, value - margin, value + margin) for value, margin in differences]}
    labels = [row.model.removeprefix("sources-") for row in ranking]  # with the prefix, truncated labels would be equal
    return (
        IntervalChart("", _("ELPD difference"), labels, series, digits=1, has_zero_line=True) if ranking[1:] else None
    )


def build_score_shift_table(summary: Summary) -> TableBlock | None:
    """Return each model's deviation from the recommended model's scores, or None with under two scored models."""
    has_stacks = bool(label_stacks(summary.stacking))
    rows = [
        [
            _("Stacked average") if name == "stacked" else name,
            *(format_number(summary.typical_score_shift[name], 2), format_number(shift, 2)),
            format_number(summary.changed_standings.get(name)),
        ]
        for name, shift in summary.largest_score_shift.items()
        if name != summary.recommended and (has_stacks or name != "stacked")
    ]
    titles = [_("Model"), _("Typical move"), _("Largest move"), _("Changed comparisons with the average")]
    return TableBlock(titles, rows) if len(summary.changed_standings) > 1 else None


def build_stacking_chart(summary: Summary) -> StackedBarChart:
    """Return the stacking weights, with one bar per set of two or more models."""
    return StackedBarChart(_("Set of models"), _("Stacking weight"), label_stacks(summary.stacking))


def build_group_weights(stacking: HierarchicalStacking, words: Words) -> list[tuple[IntervalChart, TableBlock]]:
    """Return the chart and the table of the hierarchical stacking weights for each covariate."""
    unit_title, pairs = capitalize_first_letter(words.format_facets(stacking.unit)), []
    for covariate, members in groupby(stacking.groups, lambda group: group.covariate):
        groups = list(members)
        series = {
            model: [get_mean_interval(group.weights[model]) for group in groups] for model in sorted(groups[0].weights)
        }
        labels = [group.group for group in groups]
        chart = IntervalChart(format_covariate_title(covariate), _("Stacking weight"), labels, series, is_share=True)
        pairs.append((chart, chart.build_table({unit_title: [format_number(group.units) for group in groups]})))
    return pairs


def build_convergence_table(summary: Summary, build_link: Callable[[str], str] = lambda model: "") -> TableBlock:
    """Return each model's convergence diagnostics. `build_link` maps a model name to the URL of its details."""
    rows: list[TableRow] = [
        [
            Label(name, link="" if fit.error else build_link(name), badges=[_build_convergence_badge(fit)]),
            *_build_mixing_cells(fit),
            format_number(fit.divergences),
            *(format_number(fit.min_bfmi, 2), format_number(fit.draws), format_number(fit.cpu_seconds)),
        ]
        for name, fit in summary.models.items()
    ]
    titles = [_("Largest R-hat"), _("Smallest ESS"), _("Divergences"), "E-BFMI", _("Draws"), _("CPU seconds")]
    return TableBlock([_("Model"), *titles], rows)


def describe_usable_fits(summary: Summary) -> str:
    """Return the explanation of the badge "Usable for scores", or "" if no model has that badge."""
    return _(
        "“Usable for scores” means that the chains agree on scores and variances, so the model is ranked and stacked, "
        "but its classes are not interpreted. Where the classes' own parameters miss the limits, the "
        "table gives the figures without them first."
    ) * any(fit.is_usable_for_scores_only for fit in summary.models.values())


def _build_mixing_cells(fit: ModelSummary) -> TableRow:
    """Return the cells of R-hat and ESS. Where only the label-invariant figures pass, those come first."""
    overall = format_number(fit.max_rhat, 3), format_number(fit.min_ess)
    if not fit.has_only_invariant_convergence:
        return [*overall]
    invariant = format_number(fit.invariant_rhat, 3), format_number(fit.invariant_ess)
    asides = [_("(with classes {value})").format(value=value) for value in overall]
    return list(map(Label, invariant, asides))


def _build_convergence_badge(fit: ModelSummary) -> Badge:
    if fit.is_usable_for_scores_only:
        return Badge(_("Usable for scores"), "info")
    if fit.converged:
        return Badge(_("Converged"), "good")
    return Badge(_("Failed") if fit.error else _("Not converged"), "bad")
