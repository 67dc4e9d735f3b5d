"""Plain English text about results, for the command line."""

from collections.abc import Iterator

from raterlens.estimates import Estimate
from raterlens.presentation.findings.check_findings import build_invariance_finding
from raterlens.presentation.findings.class_support_findings import list_class_support_findings
from raterlens.presentation.findings.question_results import QuestionResults, has_research_question
from raterlens.presentation.wording.pareto_k import format_k_threshold
from raterlens.presentation.wording.scope import describe_scope
from raterlens.presentation.wording.words import Words
from raterlens.results.stored_results import Results
from raterlens.results.summary import Summary


def format_results(results: Results) -> str:
    """Return the model comparison, the recommendation, the notes and the findings, as lines of text."""
    return "\n".join([*_describe_summary(results.summary), *_describe_findings(results)])


def format_estimate(estimate: Estimate) -> str:
    """Return "median (lower to upper)" with two decimals."""
    return f"{estimate.median:.2f} ({estimate.lower:.2f} to {estimate.upper:.2f})"


def _describe_summary(summary: Summary) -> Iterator[str]:
    """Yield the lines of the model comparison table, the recommendation and the notes."""
    width = max(11, *map(len, summary.models))
    thresholds = [model.loo.k_threshold for model in summary.models.values() if model.loo]
    k_title = f"k>{format_k_threshold(*thresholds)}" if thresholds else "k"
    yield f"{'Model':<{width}} Converged  R-hat    ESS        ELPD      SE {k_title:>6} Weight"
    for name, model in summary.models.items():
        if model.error:
            yield f"{name:<{width}} failed: {model.error}"
            continue
        status = "usable" if model.is_usable_for_scores_only else "yes" if model.converged else "NO"
        rhat, ess = model.decisive_rhat_and_ess
        row = f"{name:<{width}} {status:<9} {rhat:6.3f} {ess:6.0f}"
        if model.loo:
            row += f" {model.loo.elpd:11.1f} {model.loo.se:7.1f} {len(model.loo.flagged):6d}"
        if name in summary.stacking.get("all", {}):
            row += f" {summary.stacking['all'][name]:6.2f}"
        yield row
    if any(model.has_only_invariant_convergence for model in summary.models.values()):
        yield "Where a usable model's class parameters miss the limits, its R-hat and ESS leave them out."
    yield f"\n{summary.recommendation}"
    yield from (f"{finding.headline} {finding.detail}" for finding in list_class_support_findings(summary))
    if summary.recommended and len((fit := summary.models[summary.recommended]).classes) > 1:
        shares = (f"{each.label} {share.mean:.0%}" for each, share in zip(fit.classes, fit.class_shares, strict=True))
        yield from [f"Classes: {', '.join(shares)}."] * fit.classes_interpreted
    if summary.recommended and (estimate := summary.models[summary.recommended].reliability):
        yield f"Reliability: {format_estimate(estimate)}."
    yield from describe_scope(summary)
    yield from (f"- {note}" for note in summary.notes)
    yield from (f"- {name}: {note}" for name, model in summary.models.items() for note in model.caveats)


def _describe_findings(results: Results) -> Iterator[str]:
    """Yield the findings of the research question, if any, and of the measurement invariance check."""
    question_results = QuestionResults(results, Words())
    findings = question_results.build_findings()
    if question_results.model and (table := results.table(question_results.model, "invariance")) is not None:
        findings.append(build_invariance_finding(table, question_results.words, question_results.interval))
    for finding in findings:
        yield f"\n{finding.headline}\n  {finding.detail} {finding.aside}".rstrip()
    if has_research_question(results):
        yield f"\n{reason}" if (reason := question_results.describe_missing_findings()) else ""
        yield from (f"- {note}" for note in question_results.list_notes())
