"""The office report's sections on research questions, item invariance and hierarchical stacking."""

from collections.abc import Iterator

from raterlens.language import _
from raterlens.presentation.descriptions.fits import build_invariance_table
from raterlens.presentation.descriptions.models import build_group_weights
from raterlens.presentation.findings.check_findings import build_invariance_finding
from raterlens.presentation.findings.model_findings import build_stacking_finding
from raterlens.presentation.findings.question_results import QuestionResults, has_research_question
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.office_report.document_input import AnalysisContext
from raterlens.presentation.office_report.research_sections import build_research_sections
from raterlens.presentation.rendering.blocks import Block, BulletList, Paragraph, Section

MAX_FLAGGED_ROWS = 20  # the spreadsheet export has all rows


def build_finding_blocks(findings: list[Finding]) -> list[Block]:
    """Return a headline paragraph and a detail paragraph for each finding."""
    return [
        paragraph
        for finding in findings
        for paragraph in (Paragraph(finding.headline, "lead"), Paragraph(f"{finding.detail} {finding.aside}".strip()))
    ]


def build_question_sections(context: AnalysisContext) -> list[Section]:
    """Return the findings and tables of the research question, or no sections if the analysis has none."""
    if not has_research_question(context.results):
        return []
    research = QuestionResults(context.results, context.words, context.model)
    warnings = [_("These data are simulated. They describe no real person.")] * context.origin.simulated
    blocks: list[Block] = [
        Paragraph(text, "notice") for text in (*warnings, research.describe_missing_findings()) if text
    ]
    blocks += build_finding_blocks(research.build_findings())
    blocks += [BulletList(notes)] if (notes := research.list_notes()) else []
    blocks += [Paragraph(text, "hint") for text in _describe_methods(research)]
    return [Section(_("Research question"), blocks), *build_research_sections(research)]


def _describe_methods(research: QuestionResults) -> Iterator[str]:
    record = research.results.summary.record
    if record.covariates:
        yield _("The covariates' effects were estimated within the item response model, on its latent scale.")
    if record.pupils_sha256:
        yield _(
            "The pupils' outcome was regressed on the latent score with a random intercept for each class, "
            "jointly with the item response model."
        )
    if research.sources:
        yield _(
            "All sources were fitted jointly with GT-IRT (Glas, Jorgensen and ten Hove), each with the "
            "variance components of its own design."
        )


def build_invariance_section(context: AnalysisContext) -> Section | None:
    """Return the invariance finding with the most significant flagged tests, or None if untested or unusable."""
    table, words = context.results.table(context.model, "invariance"), context.words
    if table is None or not context.fit.usable:
        return None
    blocks = build_finding_blocks([build_invariance_finding(table, words, context.interval)])
    if len(flagged := table[table["flagged"]].nsmallest(MAX_FLAGGED_ROWS, "p_adjusted")):
        blocks.append(build_invariance_table(flagged, words, has_marks=True))
    return Section(_("Do the items work alike for everyone?"), blocks)


def build_stacking_section(context: AnalysisContext) -> Section | None:
    """Return the hierarchical stacking weights by covariate, or None without `context.stacking_covariates`."""
    if not context.stacking_covariates:
        return None
    stacking, words = context.stacking, context.words
    if stacking is None:
        blocks: list[Block] = [Paragraph(_("The weights by group were not available when this report was made."))]
    else:
        blocks = build_finding_blocks([build_stacking_finding(stacking, words)])
        if stacking.convergence.converged:
            blocks += [table for _chart, table in build_group_weights(stacking, words)]
    return Section(_("Does the best model differ between groups?"), blocks)
