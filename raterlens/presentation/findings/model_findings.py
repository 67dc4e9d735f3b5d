"""Findings on the comparison of models, in the current language."""

from raterlens.comparison.hierarchical_stacking import HierarchicalStacking
from raterlens.language import _, ngettext
from raterlens.models.specification import MODELS
from raterlens.number_formats import format_number, format_percent, format_signed
from raterlens.presentation.findings.class_support_findings import list_class_support_findings
from raterlens.presentation.findings.score_findings import Finding, compute_median_half_width
from raterlens.presentation.findings.stacking_findings import build_unconverged_stacking_finding, format_covariate_title
from raterlens.presentation.wording.words import Words, describe_model, format_span
from raterlens.results.stored_results import Results
from raterlens.results.summary import Summary


def list_compared_models(summary: Summary) -> dict[str, list[str]]:
    """Return the names of the models with LOO results by model kind, in order of rank, with unusable ones last."""
    compared: dict[str, list[str]] = {}
    for name in summary.models_by_rank:
        if summary.models[name].loo:
            compared.setdefault(MODELS[name].kind, []).append(name)
    return compared


def build_model_findings(results: Results, words: Words) -> list[Finding]:
    summary = results.summary
    if summary.recommended is None:
        return []
    recommended = Finding(
        _("The recommended model is {model}.").format(model=summary.recommended),
        str(summary.recommendation),
        describe_model(summary.recommended),
    )
    findings = [recommended, *list_class_support_findings(summary)]
    if len(summary.changed_standings) < 2:
        return findings
    targets = results.targets(summary.recommended)
    largest_shift, changed_count = max(summary.largest_score_shift.values()), max(summary.changed_standings.values())
    half_width = compute_median_half_width(targets)
    standings = _("No comparison with the average (above, below, not distinguishable) changes.")
    if changed_count:
        standings = _(
            "The comparison with the average (above, below, not distinguishable) changes for at most "
            "{count} of {total} {words.targets}."
        )
    return [
        *findings,
        Finding(
            _("The choice of the model moves scores less than their uncertainty.")
            if largest_shift < half_width
            else _("The choice of the model matters for some scores."),
            _(
                "Under another usable model, no adjusted score moves by more than {largest} points. "
                "A typical score is uncertain by {half_width} points either way."
            ).format(largest=format_number(largest_shift, 2), half_width=format_number(half_width, 2)),
            standings.format(count=format_number(changed_count), total=format_number(len(targets)), words=words),
        ),
    ]


def build_stacking_finding(stacking: HierarchicalStacking, words: Words) -> Finding:
    if not stacking.convergence.converged:
        return build_unconverged_stacking_finding(stacking)
    gain = _("Against plain stacking, the ELPD out of sample changes by {gain} (standard error {se}).").format(
        gain=format_signed(stacking.gain, 1), se=format_number(stacking.gain_se, 1)
    )
    missing_note = " ".join(
        ngettext(
            "{covariate} has no value for {counted}, which forms a group of its own.",
            "{covariate} has no value for {counted}, which form a group of their own.",
            count,
        ).format(covariate=format_covariate_title(name), counted=words.format_count(count, stacking.unit))
        for name, count in stacking.missing.items()
        if count
    )
    if not stacking.helps:
        return Finding(_("No group clearly needs another blend of models."), gain, missing_note)
    group, model = max(
        ((group, model) for group in stacking.groups for model in group.weights),
        key=lambda pair: pair[0].against_others[pair[1]].lower,
    )
    weight = group.weights[model]
    group_sentence = _(
        "It is clearest where {covariate} is “{group}”: {model} gets {weight} of the weight there ({span}), "
        "and {other_weight} elsewhere."
    ).format(
        covariate=format_covariate_title(group.covariate),
        group=group.group,
        model=model,
        weight=format_percent(weight.mean),
        span=format_span(format_percent(weight.lower), format_percent(weight.upper)),
        other_weight=format_percent(weight.mean - group.against_others[model].mean),
    )
    return Finding(_("Which model predicts best depends on the group."), f"{group_sentence} {gain}", missing_note)
