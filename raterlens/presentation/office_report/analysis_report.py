"""The office's full report. To add a section, write a builder function and list it in SECTION_BUILDERS."""

from collections.abc import Callable

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.descriptions.fits import build_class_share_chart, build_variance_table
from raterlens.presentation.descriptions.models import (
    build_convergence_table,
    build_loo_comparison,
    build_score_shift_table,
    build_stacking_chart,
    describe_loo_comparison,
    describe_usable_fits,
)
from raterlens.presentation.findings.class_findings import describe_class_style
from raterlens.presentation.findings.class_support_findings import list_class_support_findings
from raterlens.presentation.findings.model_findings import list_compared_models
from raterlens.presentation.findings.score_findings import build_reliability_findings, build_score_findings
from raterlens.presentation.office_report.document_input import AnalysisContext
from raterlens.presentation.office_report.methods import build_methods_section, build_record_section
from raterlens.presentation.office_report.question_report import (
    build_finding_blocks,
    build_invariance_section,
    build_question_sections,
    build_stacking_section,
)
from raterlens.presentation.rendering.blocks import Block, BulletList, Document, Paragraph, Section
from raterlens.presentation.wording.scope import describe_scope


def build_analysis_document(context: AnalysisContext) -> Document:
    """Build the office's report in the current language.

    Parameters
    ----------
    context
        The analysis and the model to report.

    Returns
    -------
    Document
        The research sections, if any, then the sections on scores, or only diagnostics if there are no scores.
    """
    builders = SECTION_BUILDERS if context.results.has_scores else [_build_diagnostics_section, build_record_section]
    sections = build_question_sections(context) + [
        section for build_section in builders if (section := build_section(context))
    ]
    sections[0].blocks.insert(0, Paragraph(" ".join(context.describe_scope()), "notice"))
    subtitle = _("Analysis report · {model}").format(model=context.model)
    if not context.results.has_scores:
        subtitle = _("Comparison of sources")
    footer = _("For the evaluation office only. It includes figures that a release withholds.")
    return Document(context.origin.title, subtitle, sections, footer)


def _build_findings_section(context: AnalysisContext) -> Section:
    fit, words, ratings = context.fit, context.words, context.ratings
    warnings = [_("These data are simulated. They describe no real person.")] * context.origin.simulated
    if not fit.usable:
        warnings.append(_("This model has not converged. Do not judge anyone by these numbers."))
    counts = [words.format_count(ratings.size, "rating"), words.format_count(len(ratings.items), "item")]
    counts += [words.format_count(facet.size, role) for role, facet in ratings.facets.items()]
    blocks: list[Block] = [Paragraph(warning, "notice") for warning in warnings]
    blocks.append(Paragraph(" · ".join(counts), "hint"))
    blocks += build_finding_blocks(build_score_findings(fit, context.targets, words, context.interval))
    return Section(_("Findings"), blocks)


def _build_limitations_section(context: AnalysisContext) -> Section:
    notes = [*context.results.summary.notes, *context.fit.caveats]
    return Section(_("What to keep in mind"), [BulletList(list(map(str, notes)))])


def _build_reliability_section(context: AnalysisContext) -> Section:
    words = context.words
    findings = build_finding_blocks(build_reliability_findings(context.fit, words, context.interval))
    return Section(_("Reliability"), [*findings, build_variance_table(context.results.summary, context.model, words)])


def _build_classes_section(context: AnalysisContext) -> Section | None:
    fit, blocks = context.fit, build_finding_blocks(list_class_support_findings(context.results.summary))
    if fit.uninterpreted_reason:
        blocks.append(Paragraph(str(fit.uninterpreted_reason), "notice"))
    elif len(fit.classes) > 1:
        blocks.append(build_class_share_chart(fit).build_table(has_marks=True))
        styles = [(each.label, describe_class_style(each.label)) for each in fit.classes]
        if lines := [f"{label}: {description}" for label, description in styles if description]:
            blocks.append(BulletList(lines))
    return Section(_("Response styles"), blocks) if blocks else None


def _build_comparison_section(context: AnalysisContext) -> Section:
    summary = context.results.summary
    blocks: list[Block] = [Paragraph(str(summary.recommendation))]
    if compared := list_compared_models(summary):
        hints = list(describe_loo_comparison())
        if len(compared) > 1:
            hints.append(
                _(
                    "Mixture and GT-IRT models predict under different conditions, so each kind is ranked and stacked "
                    "on its own. Do not compare an ELPD from one table with the other."
                )
            )
        blocks += [build_loo_comparison(summary, names) for names in compared.values()]
        blocks.append(Paragraph(" ".join(hints), "hint"))
    if shifts := build_score_shift_table(summary):
        caption = _("How far the adjusted scores move from those of %(model)s, in points of the questionnaire's scale.")
        blocks += [Paragraph(caption % {"model": summary.recommended}, "caption"), shifts]
    return Section(_("Comparison of the models"), [*blocks, *build_stacking_chart(summary).build_bar_tables()])


def _build_diagnostics_section(context: AnalysisContext) -> Section:
    summary = context.results.summary
    blocks: list[Block] = [build_convergence_table(summary)]
    if hint := describe_usable_fits(summary):
        blocks.append(Paragraph(hint, "hint"))
    others = {name: fit for name, fit in summary.models.items() if name != context.model}
    if notes := [f"{name}: {note}" for name, fit in others.items() for note in (fit.error, *fit.caveats) if note]:
        blocks.append(BulletList(notes))
    return Section(_("Diagnostics"), blocks)


def _build_departments_section(context: AnalysisContext) -> Section | None:
    departments = context.results.departments(context.model)
    if departments is None or len(departments) < 2:
        return None
    legend = [
        _("The dot is the adjusted score, the bar its interval, the ring the raw mean."),
        _("The dashed line is the institution's mean, {mean}.").format(mean=format_number(context.scores.average, 2)),
        _(
            "Whoever teaches in several departments counts in the one with most of their ratings. These figures "
            "include those whom a release withholds, so pass on only released ones."
        ),
    ]
    withheld_counts = context.targets["withheld"].ne("").groupby(context.targets["department"]).sum()
    rows = departments.assign(withheld_targets=departments["department"].map(withheld_counts)).to_dict("records")
    table = context.scores.build_department_table(rows)
    return Section(_("Departments"), [table, Paragraph(" ".join(legend), "hint")])


def _build_scores_section(context: AnalysisContext) -> Section:
    scores = context.scores
    rows = sorted(context.targets.to_dict("records"), key=lambda row: get_natural_sort_key(row["name"]))
    hint = _(
        "The dot is the adjusted score, the bar its interval, the ring the raw mean. The comparison is with "
        "the average of all {words.targets}, the dashed line at {average}. A release withholds the marked "
        "rows."
    ).format(words=scores.words, average=format_number(scores.average, 2))
    introduction = Paragraph(" ".join([*describe_scope(scores.summary), hint]), "hint")
    return Section(_("Scores"), [introduction, scores.build_target_table(rows)])


# The scores come last, since they may take 100 pages.
SECTION_BUILDERS: list[Callable[[AnalysisContext], Section | None]] = [
    *(
        _build_findings_section,
        _build_limitations_section,
        _build_departments_section,
        _build_reliability_section,
        _build_classes_section,
        build_invariance_section,
        _build_comparison_section,
    ),
    *(build_stacking_section, _build_diagnostics_section),
    *(build_methods_section, build_record_section, _build_scores_section),
]
