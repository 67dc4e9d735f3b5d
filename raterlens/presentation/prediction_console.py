"""Plain English text about a prediction check, for the command line."""

from raterlens.evaluation.prediction_results import Baseline, PredictionCheck, PredictionErrors

BASELINE_LABELS: dict[Baseline, str] = {
    "shrunken": "Shrunken means",
    "raw_teacher": "The teacher's raw mean",
    "raw_course": "The course's raw mean",
}
VERDICTS = {"better": "the model is better", "worse": "the model is worse", "unclear": "no clear difference"}


def format_prediction_check(check: PredictionCheck) -> str:
    """Return each scale's errors and the model's gains on the baselines, or the reason why it has none."""
    lines = ["Prediction check"]
    if check.earlier_terms:
        lines.append(f"The raw course means of {check.term}, predicted from {', '.join(check.earlier_terms)}.")
    if any(scale.errors for scale in check.scales):
        lines.append(
            f"Errors are root mean squares in points. Gains are the model's, with {check.interval:.0%} intervals."
        )
    for scale in check.scales:
        details = _describe_errors(scale.errors) if scale.errors else [str(scale.skip_reason)]
        lines += ["", scale.scale, *(f"  {line}" for line in details)]
    return "\n".join(lines)


def _describe_errors(errors: PredictionErrors) -> list[str]:
    lines = [
        f"Offerings: {errors.offering_count}. Teachers: {errors.teacher_count}. "
        f"Offerings left out for lack of earlier ratings: {errors.excluded_offering_count}.",
        f"{'Model':<24}{errors.error:.3f}  sampling of the term's answers alone gives {errors.sampling_error:.3f}",
    ]
    for name, label in BASELINE_LABELS.items():
        baseline = errors.baselines[name]
        gain = f"{baseline.gain:+.3f} ({baseline.gain_lower:+.3f} to {baseline.gain_upper:+.3f})"
        lines.append(f"{label:<24}{baseline.error:.3f}  gain {gain}: {VERDICTS[baseline.verdict]}")
    return lines
