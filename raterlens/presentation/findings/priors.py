"""The priors that applied to one fit, described in the current language."""

from raterlens.language import _
from raterlens.models.priors import Priors
from raterlens.models.specification import MODELS
from raterlens.number_formats import format_compact
from raterlens.results.summary import Summary


def describe_priors(summary: Summary, name: str) -> dict[str, str]:
    """Return the priors of model `name` by kind of parameter. A normal prior is given by its mean and sd."""
    model, record = MODELS[name], summary.record
    priors = Priors.from_family(model.response_family, record.prior_scale)

    def format_normal(mean: float, sd: float) -> str:
        return _("normal({mean}, {sd})").format(mean=format_compact(mean), sd=format_compact(sd))

    def format_half_normal(sd: float) -> str:
        return _("half-normal({sd})").format(sd=format_compact(sd))

    rows = {_("Standard deviations"): format_half_normal(priors.component_sd)}
    if summary.models[name].selection:
        rows[_("Slope of selection on the latent score")] = format_normal(0, priors.selection_slope_sd)
        rows[_("SD of selection")] = format_half_normal(priors.selection_sd)
    if record.covariates:
        rows[_("Effect of a covariate's level, or of one SD of it")] = format_normal(0, priors.coefficient_sd)
    if record.pupils_sha256:
        rows[_("Pupils' regression, in SDs of the outcome")] = format_normal(0, priors.regression_sd)
        rows[_("SDs between and within classes, in SDs of the outcome")] = format_half_normal(priors.regression_sd)
    if model.linkage == "correlated":
        rows[_("Correlations between sources")] = f"LKJ({format_compact(priors.lkj_shape)})"
    if model.shared_items:
        rows[_("A source's mean, from that of all sources")] = format_normal(0, priors.source_mean_sd)
    if model.class_count > 1:
        rows[_("Class shares")] = f"Dirichlet({format_compact(priors.share_concentration)})"
        rows[_("A class's mean threshold, from the overall mean")] = format_normal(0, priors.class_location_sd)
        if summary.format_version >= 3:  # before, each class had independent thresholds
            pooled = {
                _("An item's mean threshold in a class, from that in all classes"): priors.class_item_location_sd,
                _("A class's stretch of all gaps"): priors.class_stretch_sd,
                _("A class's further change of one category's gaps"): priors.class_width_sd,
                _("A class's further change of a single gap"): priors.class_gap_sd,
            }
            rows |= {label: format_normal(0, sd) for label, sd in pooled.items()}
        if summary.models[name].classes[0].sd_rater:
            label = _("Log of a class's SD of leniency, from the classes' mean")
            rows[label] = format_normal(0, priors.class_log_leniency_sd)
    if record.calibration_use:
        is_fixed = record.calibration_use == "fixed"
        return rows | {
            _("Mean on the calibration's scale"): format_normal(0, priors.population_mean_sd),
            _("Item parameters"): _("fixed at the calibration") if is_fixed else _("normal around the calibration"),
        }
    if not model.equal_loadings:
        rows[_("Log loadings")] = format_normal(0, priors.log_loading_sd)
    rows[_("Overall mean threshold")] = format_normal(0, priors.overall_location_sd)
    rows[_("An item's mean threshold, from that of all items")] = format_normal(0, priors.item_location_sd)
    is_ordered = model.response_family.has_ordered_thresholds
    label = _("Log gaps between thresholds") if is_ordered else _("Gaps between thresholds")
    return rows | {label: format_normal(priors.gap_mean, priors.gap_sd)}
