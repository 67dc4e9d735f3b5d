"""The summary of an evaluation as plain English text, for the command line."""

from raterlens.evaluation.summary import EvaluationSummary, ScaleSummary


def format_evaluation(summary: EvaluationSummary) -> str:
    """Return the evaluation's settings, and each scale's counts, reliability and findings."""
    lines = [f"Term: {summary.term or 'all ratings count as one term'}"]
    if earlier := summary.terms[:-1]:
        lines.append(f"Earlier terms used: {', '.join(earlier)}")
    lines.append(f"Removed circumstances: {', '.join(each.title for each in summary.circumstances) or 'none'}")
    lines.append(f"Minimum number of raters: {summary.options.effective_minimum}")
    for scale in summary.scales:
        lines += ["", *_describe_scale(scale)]
    return "\n".join(lines)


def _describe_scale(scale: ScaleSummary) -> list[str]:
    best = scale.highest if scale.direction > 0 else scale.lowest
    figures = f"Teachers: {scale.teacher_count}. Offerings: {scale.offering_count}. Withheld: {scale.withheld_count}."
    if scale.fit and scale.fit.reliability is not None:
        figures += f" Reliability of the teachers' scores: {scale.fit.reliability:.2f}."
    messages = [scale.failure] if scale.failure else scale.notes
    return [f"{scale.title} ({best:g} is best)", f"  {figures}", *(f"  {message}" for message in messages)]
