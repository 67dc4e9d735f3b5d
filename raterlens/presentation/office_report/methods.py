"""The methods section and the run record of the office's report."""

from raterlens.language import _
from raterlens.models.specification import MODELS
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.office_report.document_input import AnalysisContext
from raterlens.presentation.rendering.blocks import ColumnSpec, Paragraph, Section, TableBlock
from raterlens.presentation.wording.words import describe_model, join_phrases
from raterlens.results.summary import RunRecord


def build_methods_section(context: AnalysisContext) -> Section:
    """Describe the model, the sampler, the adjusted scores and, if it was run, the model comparison."""
    summary, words = context.results.summary, context.words
    if MODELS[context.model].kind == "mix":
        model = _(
            "The answers were analysed with Mix-CC-IRT (Bee and Koch), a cross-classified item response "
            "model in which each class of raters has its own thresholds. The model reported here is {model} "
            "({description})."
        )
    else:
        model = _(
            "The answers were analysed with GT-IRT (Glas, Jorgensen and ten Hove), which joins an item "
            "response model with the variance components of generalizability theory. The model reported here "
            "is {model} ({description})."
        )
    paragraphs = [
        model,
        _("It has normally distributed effects for these sources: {terms}. Missing answers contribute nothing."),
        _(
            "The posterior was sampled in four chains with Stan's Hamiltonian Monte Carlo, under weakly "
            "informative priors that do not depend on the data. A fit counts as converged when R-hat is at "
            "most 1.01 and the bulk ESS at least 400 for every structural parameter and every score, fewer "
            "than 0.1% of the transitions diverge, and E-BFMI exceeds 0.2 in every chain. Intervals are "
            "central {level} posterior intervals."
        ),
        _(
            "An adjusted score is the mean answer to be expected at the estimated level, averaged over the "
            "population of raters and over the other random facets, with all items weighted equally. "
            "Reliability concerns comparisons, and agreement the level itself. Both are computed for each "
            "draw, and include the error that comes from a limited number of items."
        ),
    ]
    if context.fit.loo and len(summary.ranking) > 1:
        paragraphs.append(
            _(
                "Models were compared by leave-one-out cross-validation with Pareto smoothed importance "
                "sampling. The recommended model is the simplest within two standard errors of the best."
            )
        )
    if any(fit.is_usable_for_scores_only for fit in summary.models.values()):
        paragraphs.append(
            _(
                "A mixture is usable for scores when the quantities that do not depend on the labelling of its "
                "classes meet those limits: scores, their loadings, variance components and the total marginal "
                "likelihood of a sample of raters. If that likelihood meets them only within each chain, the chains "
                "are stacked for the comparison. The classes are interpreted only if the model has converged, each "
                "class is distinct, and no model with fewer classes predicts as well."
            )
        )
    if context.fit.selection:
        paragraphs.append(_("Unlike in Bee and Koch's model, a rater's expected leniency depends on whom they rated."))
    values = {
        "model": context.model,
        "description": describe_model(context.model),
        "terms": join_phrases([words.format_effect(name) for name in context.fit.variance_components]),
        "level": format_percent(summary.record.interval),
    }
    first, second, *others = (paragraph.format(**values) for paragraph in paragraphs)
    return Section(_("Methods"), [Paragraph(text) for text in (f"{first} {second}", *others)])


def build_record_section(context: AnalysisContext) -> Section:
    rows = build_record_rows(context.results.summary.record).items()
    return Section(_("Record of this run"), [TableBlock(["", ColumnSpec(content_type="prose")], rows)])


def build_record_rows(record: RunRecord) -> dict[str, str]:
    """Return the run's non-empty settings, hashes and versions, by translated label."""
    uses = {"fixed": _("As fixed parameters"), "prior": _("As priors")}
    rows = {
        _("Data (SHA-256)"): record.data_sha256,
        _("Seed"): str(record.seed),
        _("Prior scale"): format_number(record.prior_scale, 2),
        _("Interval level"): format_percent(record.interval),
        _("Allow for lenient raters choosing whom they rate"): _("Where the design permits")
        if record.selection
        else _("No"),
        _("GT-IRT terms asked for"): ", ".join(record.terms or ()),
        _("Fixed facets"): ", ".join(record.fixed_facets),
        _("Covariates"): ", ".join(record.covariates),
        _("Removed from the adjusted scores"): ", ".join(record.removed_covariates),
        _("Pupils (SHA-256)"): record.pupils_sha256 or "",
        _("The slope may vary with"): ", ".join(record.interactions),
        _("Calibration"): uses.get(record.calibration_use or "", ""),
        _("Versions"): ", ".join(map(" ".join, record.versions.items())),
    }
    return {name: text for name, text in rows.items() if text}
