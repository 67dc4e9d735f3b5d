"""The tables and charts of a research question, for the Research tab and the full report."""

from collections.abc import Sequence

from raterlens.estimates import Estimate
from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.findings.power_findings import REQUIRED_POWER, PowerCurve
from raterlens.presentation.findings.question_results import QuestionResults
from raterlens.presentation.office_report.source_sections import build_source_sections
from raterlens.presentation.rendering.blocks import Block, ColumnSpec, Label, Paragraph, Section, TableBlock, TableRow
from raterlens.presentation.rendering.charts import (
    SHARE_AXIS,
    ChartAxis,
    IntervalEstimate,
    build_interval_label,
    build_median_label,
    get_median_interval,
)
from raterlens.presentation.wording.effect_phrases import (
    DifferenceScale,
    choose_digit_count,
    format_effect_name,
    format_effect_size,
    get_covariate_increment,
)
from raterlens.research.answers import EffectEstimate, PupilRegression, scale_estimate


def build_research_sections(research: QuestionResults) -> list[Section]:
    """Return the sections on power, covariates, pupils and sources for which `research` has results."""
    sections = [_build_power_section(curve, research) for curve in research.curves]
    answers = research.answers
    if answers and answers.covariates:
        sections.append(_build_covariates_section(answers.covariates, research))
    if answers and answers.pupils:
        sections.append(_build_pupils_section(answers.pupils, research))
    return sections + (build_source_sections(research.sources) if research.sources else [])


def _build_effect_cell(estimate: Estimate, scale: DifferenceScale, digits: int = 2) -> Label:
    """Return the cell of an effect size with its interval, worded for `scale`."""
    value, bounds = format_effect_size(estimate, scale, digits)
    return Label(value, f"({bounds})", is_strong=True)


def _build_covariates_section(effects: Sequence[EffectEstimate], research: QuestionResults) -> Section:
    latent = [scale_estimate(effect.standardised, get_covariate_increment(effect)) for effect in effects]
    # The axis is symmetric, so that its two end labels are on opposite sides of zero.
    limit = max(abs(end) for estimate in latent for end in (estimate.lower, estimate.upper))
    axis = ChartAxis.from_values([-limit, limit], min_step=limit / 2, direction=1)
    rows: list[TableRow] = []
    for effect, standardised in zip(effects, latent, strict=True):
        assert effect.better_by
        points = scale_estimate(effect.better_by, get_covariate_increment(effect))
        cells = [_build_effect_cell(estimate, "rating") for estimate in (points, standardised)]
        rows.append([format_effect_name(effect), *cells, axis.build_mark(get_median_interval(standardised), rule=0)])
    columns = [_("Comparison"), _("Points"), _("Standard deviations")]
    hint = _(
        "Points are on the questionnaire's scale. The chart is in standard deviations between "
        "{words.targets}, and better lies to the right. Each comparison holds the other covariates equal. "
        "Intervals are {level} intervals."
    ).format(words=research.words, level=format_percent(research.interval))
    table = TableBlock([*columns, axis.build_column()], rows)
    return Section(_("Differences in the latent score"), [table, Paragraph(hint, "hint")])


def _build_pupils_section(regression: PupilRegression, research: QuestionResults) -> Section:
    """Compare the joint model's regression with that on raw means, and list the residual variation."""
    slope = regression.effects[0]
    assert slope.from_sum_scores
    slopes = {_("Joint model"): slope.estimate, _("Raw means"): slope.from_sum_scores}
    axis = ChartAxis.from_values(
        [0, *(end for estimate in slopes.values() for end in (estimate.lower, estimate.upper))]
    )
    chart: list[TableRow] = [
        [
            name,
            _build_effect_cell(estimate, "number", choose_digit_count(slope.estimate)),
            axis.build_mark(get_median_interval(estimate), rule=0),
        ]
        for name, estimate in slopes.items()
    ]
    rows: list[TableRow] = []
    for effect in regression.effects:
        assert effect.from_sum_scores
        joint, naive, standardised = (
            scale_estimate(estimate, get_covariate_increment(effect))
            for estimate in (effect.estimate, effect.from_sum_scores, effect.standardised)
        )
        cells = [_build_effect_cell(estimate, "number", choose_digit_count(joint)) for estimate in (joint, naive)]
        # A third interval as text would exceed the page width.
        rows.append([format_effect_name(effect), *cells, format_effect_size(standardised, "number")[0]])
    dispersions = {
        _("Standard deviation between classes"): regression.sd_between,
        _("Standard deviation within classes"): regression.sd_within,
        _("Intraclass correlation (ICC)"): regression.icc,
    }
    variation: list[TableRow] = [
        [name, build_median_label(estimate, choose_digit_count(estimate))] for name, estimate in dispersions.items()
    ]
    hint = _(
        "The first two columns of numbers are in the units of {outcome}. The last is the joint model's, in "
        "standard deviations of {outcome}. A class is all pupils of one {words.target}. Intervals are "
        "{level} intervals."
    ).format(words=research.words, outcome=regression.outcome, level=format_percent(research.interval))
    titles = [*slopes, _("Standardised")]
    blocks: list[Block] = [
        TableBlock([format_effect_name(slope), regression.outcome, axis.build_column()], chart),
        TableBlock([_("Predictor"), *titles], rows),
        Paragraph(hint, "hint"),
        TableBlock([_("Unexplained variation"), _("Estimate")], variation),
    ]
    return Section(_("What goes with {outcome}").format(outcome=regression.outcome), blocks)


def _build_power_section(curve: PowerCurve, research: QuestionResults) -> Section:
    rows: list[TableRow] = []
    for scenario, result in curve.points:
        power = IntervalEstimate(result.power, result.lower, result.upper)
        rows.append(
            [
                research.words.format_count(scenario.targets, "target"),
                *(format_number(scenario.reliability, 2), format_number(scenario.replications)),
                *(build_interval_label(power, format_percent, 0), SHARE_AXIS.build_mark(power, rule=REQUIRED_POWER)),
            ]
        )
    columns: list[ColumnSpec | str] = [_("Size"), _("Reliability"), _("Studies"), _("Power"), SHARE_AXIS.build_column()]
    hint = _(
        "Power is the share of simulated studies whose {level} interval excludes zero, on the side of the "
        "fitted effect. Its own interval shows the Monte Carlo error. The dashed line marks {enough}."
    ).format(level=format_percent(research.interval), enough=format_percent(REQUIRED_POWER))
    heading = _("Power ({effect})").format(effect=curve.name)
    return Section(heading, [TableBlock(columns, rows), Paragraph(hint, "hint")])
