"""The tables and charts of a comparison of sources."""

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number
from raterlens.presentation.descriptions.models import build_standard_error_label
from raterlens.presentation.findings.source_findings import SEPARATE_ITEMS_MODEL, SourceResults
from raterlens.presentation.rendering.blocks import ColumnSpec, Label, Paragraph, Section, TableBlock, TableRow
from raterlens.presentation.rendering.charts import ChartAxis, build_median_label, get_median_interval
from raterlens.presentation.wording.words import describe_model
from raterlens.research.answers import ItemAgreement, SourceComparison, SourcePair


def build_source_sections(sources: SourceResults) -> list[Section]:
    """Return the sections on correlations, reliability, item agreement and model fit, from converged models only."""
    sections = []
    if sources.model:
        comparison = sources.converged[sources.model]
        sections += [
            _build_correlations_section(comparison, sources.comparison_without_facets),
            _build_reliability_section(comparison, sources),
        ]
    if SEPARATE_ITEMS_MODEL in sources.converged:
        sections.append(_build_items_section(sources.converged[SEPARATE_ITEMS_MODEL]))
    return sections + ([_build_models_section(sources)] if sources.converged else [])


def _build_correlations_section(comparison: SourceComparison, naive: SourceComparison | None) -> Section:
    """Tabulate the latent correlations and simpler estimates. `naive` is the fit without facets, if any."""
    axis = ChartAxis(-1, 1, 0.5)
    rows: list[TableRow] = [
        [
            _format_pair_name(pair),
            build_median_label(pair.correlation),
            axis.build_mark(
                get_median_interval(pair.correlation) if pair.correlation else None,
                pair.of_sum_scores.median if pair.of_sum_scores else None,
                rule=0,
            ),
        ]
        for pair in comparison.pairs
    ]
    simpler_rows: list[TableRow] = [
        [
            _format_pair_name(pair),
            build_median_label(naive.pairs[index].correlation if naive else None),
            build_median_label(pair.of_sum_scores),
            format_number(pair.of_sum_scores_corrected, 2),
        ]
        for index, pair in enumerate(comparison.pairs)
    ]
    titles = [_("Ignoring the facets"), _("Raw means"), _("Raw means, corrected")]
    hint = _(
        "The ring is the correlation of raw means, which measurement error draws towards zero. The "
        "correction divides it by what the classical reliabilities allow. A model that ignores the facets "
        "takes the quirks of raters and occasions for true differences."
    )
    return Section(
        _("How closely the sources agree"),
        [
            TableBlock([_("Sources"), _("Latent correlation"), axis.build_column()], rows),
            TableBlock([_("What simpler methods give"), *titles], simpler_rows),
            Paragraph(hint, "hint"),
        ],
    )


def _build_reliability_section(comparison: SourceComparison, sources: SourceResults) -> Section:
    axis, naive = ChartAxis(0, 1, 0.5), sources.comparison_without_facets
    rows: list[TableRow] = [
        [
            source.name,
            *(format_number(source.targets), format_number(source.ratings)),
            *(build_median_label(source.reliability), build_median_label(source.agreement)),
            build_median_label(naive.sources[index].reliability if naive else None),
            axis.build_mark(get_median_interval(source.reliability)),
        ]
        for index, source in enumerate(comparison.sources)
    ]
    titles = [capitalize_first_letter(sources.words.targets), _("Ratings"), _("Reliability"), _("Agreement")]
    columns: list[ColumnSpec | str] = [
        _("Source"),
        *titles,
        _("Ignoring the facets"),
        axis.build_column(),
    ]
    hint = _(
        "Each source is taken alone, with the ratings that it gave. The chart shows its reliability, and the "
        "column before it what a model without raters and occasions would have claimed for it."
    )
    return Section(_("How reliable each source is"), [TableBlock(columns, rows), Paragraph(hint, "hint")])


def _build_items_section(comparison: SourceComparison) -> Section:
    def build_cell(agreement: ItemAgreement | None) -> Label:
        if agreement is None or agreement.correlation is None:
            return Label(format_number(None))
        return Label(
            format_number(agreement.correlation, 2), f"({format_number(agreement.if_identical, 2)})", is_strong=True
        )

    rows: list[TableRow] = [
        [_format_pair_name(pair), build_cell(pair.locations), build_cell(pair.loadings)] for pair in comparison.pairs
    ]
    columns = [_("Sources"), _("Difficulty of the items"), _("Loadings")]
    hint = _(
        "Correlations over the items, from {model}; they need four items or more. In brackets is about what "
        "estimation error would leave of a perfect agreement."
    ).format(model=SEPARATE_ITEMS_MODEL)
    return Section(_("Whether the sources use the items alike"), [TableBlock(columns, rows), Paragraph(hint, "hint")])


def _build_models_section(sources: SourceResults) -> Section:
    summary = sources.results.summary
    elpd_differences = {row.model: build_standard_error_label(row.to_best, row.to_best_se) for row in summary.ranking}
    rows: list[TableRow] = []
    for name, comparison in sources.converged.items():
        loo = summary.models[name].loo
        rows.append(
            [
                Label(name, describe_model(name)),
                *(format_number(loo.elpd if loo else None, 1), elpd_differences.get(name, format_number(None))),
                *(format_number(comparison.dic.dic, 1), format_number(comparison.dic.effective_parameters, 1)),
            ]
        )
    columns = [_("Model"), "ELPD", _("To the best (SE)"), "DIC", "pD"]
    hint = _(
        "A higher ELPD (leave-one-out) and a lower DIC predict better. pD is the effective number of "
        "parameters. Only converged models are listed."
    )
    return Section(_("LOO and DIC"), [TableBlock(columns, rows), Paragraph(hint, "hint")])


def _format_pair_name(pair: SourcePair) -> str:
    return f"{pair.first} \N{EN DASH} {pair.second}"
