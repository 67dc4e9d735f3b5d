"""Findings about scores, reliability and raters, each with its uncertainty, in the current language."""

from dataclasses import dataclass, replace

import pandas as pd

from raterlens.estimates import Estimate
from raterlens.language import _, ngettext
from raterlens.models.specification import MODELS
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.wording.adjustment_steps import format_subject_facets
from raterlens.presentation.wording.words import Words, format_family_name, format_span
from raterlens.reliability.limitations import diagnose_reliability
from raterlens.results.summary import ModelSummary

LARGE_VARIANCE_SHARE = 0.2
ERRATIC_FALSE_POSITIVE_RATE = 0.01  # the share of consistent raters who are flagged by chance


@dataclass(frozen=True)
class Finding:
    """One result as text: a headline, its explanation and an optional remark."""

    headline: str
    detail: str
    aside: str = ""


def build_score_findings(fit: ModelSummary, targets: pd.DataFrame, words: Words, interval: float) -> list[Finding]:
    """Return the findings on standings, adjustment, selection, reliability, response styles and a large interaction."""
    findings = [_describe_standings(targets, words, interval), _describe_adjustment(fit, targets, words)]
    findings += _describe_selection(fit, words)
    if fit.reliability:
        findings.append(
            _replace_headline_if_undetermined(_describe_reliability(fit.reliability, words, interval), fit, words)
        )
    if len(fit.classes) > 1 and fit.classes_interpreted:
        findings.append(_describe_response_styles(fit))
    return findings + _describe_large_interaction(fit, words)


def build_reliability_findings(fit: ModelSummary, words: Words, interval: float) -> list[Finding]:
    """Return the findings on reliability and agreement, with their latent values, selection and an interaction."""
    coefficients = [
        (_describe_reliability, fit.reliability, fit.latent_reliability),
        (_describe_agreement, fit.agreement, fit.latent_agreement),
    ]
    findings = [
        replace(describe(headline, words, interval), aside=_describe_latent_coefficient(latent))
        for describe, headline, latent in coefficients
        if headline
    ]
    if describe_undetermined_reliability(fit, words):  # the agreement is then undetermined too, and is omitted
        findings = [_replace_headline_if_undetermined(findings[0], fit, words)]
    plan_remark = _("A plan assumes that {words.raters} are assigned by chance, so it may promise too much here.")
    findings += [replace(each, aside=plan_remark.format(words=words)) for each in _describe_selection(fit, words)]
    return findings + _describe_large_interaction(fit, words)


def build_rater_findings(fit: ModelSummary, raters: pd.DataFrame, words: Words, interval: float) -> list[Finding]:
    """Return the findings on how many `raters` are flagged as `harsh` or `lenient`, and how many as `erratic`."""
    harsh, lenient, erratic = (int(raters[group].sum()) for group in ("harsh", "lenient", "erratic"))
    sds = {name: format_number(sd.median, 2) for name, sd in fit.standard_deviations.items()}
    return [
        Finding(
            ngettext(
                "{count} of {total} {words.raters} is clearly harsher or kinder than a typical one.",
                "{count} of {total} {words.raters} are clearly harsher or kinder than a typical one.",
                harsh + lenient,
            ).format(count=format_number(harsh + lenient), total=format_number(len(raters)), words=words),
            _(
                "Harsher: {harsh}. Kinder: {lenient}. Clearly means that the {level} interval excludes zero. "
                "The adjusted scores already allow for severity."
            ).format(harsh=format_number(harsh), lenient=format_number(lenient), level=format_percent(interval)),
            _("Severity has a standard deviation of {raters}, against {targets} between {words.targets}.").format(
                raters=sds["rater"], targets=sds["target"], words=words
            ),
        ),
        Finding(
            ngettext(
                "{count} of {total} {words.raters} is erratic.",
                "{count} of {total} {words.raters} are erratic.",
                erratic,
            ).format(count=format_number(erratic), total=format_number(len(raters)), words=words),
            _(
                "An erratic {words.rater}'s ratings scatter more than severity and chance explain. "
                "About {share} of sound {words.raters} are marked all the same."
            ).format(share=format_percent(ERRATIC_FALSE_POSITIVE_RATE), words=words),
        ),
    ]


def describe_undetermined_reliability(fit: ModelSummary, words: Words) -> str | None:
    """Return a headline that replaces the posterior median if the reliability is undetermined, else None."""
    if not fit.reliability or not (cause := diagnose_reliability(fit.reliability, fit.variance_shares)):
        return None
    message = _("These data leave the reliability open: {span}.")
    if cause == "confounded":
        message = _("These data can hardly separate {words.target} from {facet}, so the reliability is open: {span}.")
    return message.format(words=words, facet=words.format_facet("course"), span=format_bounds(fit.reliability))


def compute_median_half_width(targets: pd.DataFrame) -> float:
    """Return half the median width of the intervals of the adjusted scores."""
    return float((targets["adjusted_upper"] - targets["adjusted_lower"]).median() / 2)


def label_stacks(stacking: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Return the stacks that have at least two models, keyed by their translated titles."""

    def format_title(name: str, weights: dict[str, float]) -> str:
        model = MODELS[next(iter(weights))]
        if name.startswith("all"):  # of one kind, since the kinds are never stacked together
            return _("All mixture models") if model.kind == "mix" else _("All GT-IRT models")
        if name == model.family:
            return format_family_name(name)
        return _("{count}-class models").format(count=model.class_count)

    return {format_title(name, weights): weights for name, weights in stacking.items() if len(weights) > 1}


def _describe_standings(targets: pd.DataFrame, words: Words, interval: float) -> Finding:
    standing = targets["standing"]
    above, below, unclear = (int((standing == side).sum()) for side in ("above", "below", "unclear"))
    return Finding(
        ngettext(
            "{count} of {total} {words.targets} is not distinguishable from the average.",
            "{count} of {total} {words.targets} cannot be told apart from the average.",
            unclear,
        ).format(count=format_number(unclear), total=format_number(len(targets)), words=words),
        _(
            "Rated better: {above}. Rated worse: {below}. "
            "A score counts as different when the {level} interval of the difference excludes zero."
        ).format(above=format_number(above), below=format_number(below), level=format_percent(interval)),
    )


def _describe_adjustment(fit: ModelSummary, targets: pd.DataFrame, words: Words) -> Finding:
    shift = (targets["adjusted_mean"] - targets["raw_mean"]).abs()
    facets = format_subject_facets(words, fit.facets)
    long_run = _(
        "Adjusted scores are for the long run, which includes other {facets} than those that were rated. "
        "That alone moves a score by up to {largest} points."
    )
    return Finding(
        _("Adjustment moves the typical score by {shift} points.").format(shift=format_number(shift.median(), 2)),
        _(
            "The largest move from a raw mean is {largest}. "
            "A typical adjusted score is uncertain by {half_width} points either way."
        ).format(
            largest=format_number(shift.max(), 2), half_width=format_number(compute_median_half_width(targets), 2)
        ),
        long_run.format(facets=facets, largest=format_number(targets["which_courses"].abs().max(), 2)) * bool(facets),
    )


def _describe_selection(fit: ModelSummary, words: Words) -> list[Finding]:
    """Return a finding on the raters' selection of targets, if it is clearly present."""
    if not (fit.selection and fit.selection.pattern):
        return []
    headline = {
        "some_targets": _("Some {words.targets} drew kinder {words.raters} than others did."),
        "better_targets": _("Better rated {words.targets} also drew kinder {words.raters}."),
        "worse_targets": _("Better rated {words.targets} drew harsher {words.raters}."),
    }[fit.selection.pattern]
    detail = _(
        "This shows in how the same people rated other {words.targets}, and accounts for {share} of the "
        "differences in severity. The adjusted scores allow for it; raw means do not."
    )
    share = _format_share(fit.selection.leniency_share)
    return [Finding(headline.format(words=words), detail.format(words=words, share=share))]


def _describe_reliability(reliability: Estimate, words: Words, interval: float) -> Finding:
    return Finding(
        _("The scores have a reliability of {value}.").format(value=format_number(reliability.median, 2)),
        _(
            "That is the share of the true differences between {words.targets} that the scores capture "
            "({level} interval {span}). It matters when {words.targets} are compared with each other."
        ).format(words=words, level=format_percent(interval), span=format_bounds(reliability)),
    )


def _replace_headline_if_undetermined(reliability: Finding, fit: ModelSummary, words: Words) -> Finding:
    return replace(reliability, headline=describe_undetermined_reliability(fit, words) or reliability.headline)


def _describe_agreement(agreement: Estimate, words: Words, interval: float) -> Finding:
    return Finding(
        _("They have an agreement of {value}.").format(value=format_number(agreement.median, 2)),
        _(
            "This also counts error that moves everyone alike, such as a harsh panel ({level} interval "
            "{span}). It matters when {words.targets} are held against a fixed standard."
        ).format(words=words, level=format_percent(interval), span=format_bounds(agreement)),
    )


def _describe_latent_coefficient(latent: Estimate | None) -> str:
    if latent is None:  # a single item's error is confounded with the residual
        return ""
    message = _("If the items had no error (latent only): {value} ({span}).")
    return message.format(value=format_number(latent.median, 2), span=format_bounds(latent))


def _describe_large_interaction(fit: ModelSummary, words: Words) -> list[Finding]:
    """Return a finding on the largest interaction with the target, or the residual, if any qualifies.

    The lower bound of its variance share must exceed `LARGE_VARIANCE_SHARE`.
    """
    shares = fit.variance_shares
    candidates = [name for name in shares if name.startswith("target:") or name == "residual"]
    large = [name for name in candidates if shares[name].lower > LARGE_VARIANCE_SHARE]
    # Every design has some residual, so it is reported only if its median share exceeds the target's.
    large = [name for name in large if name != "residual" or shares[name].median > shares["target"].median]
    if not large:
        return []
    name = max(large, key=lambda name: shares[name].median)
    if name != "residual":
        source = words.format_effect(name)
    elif len(fit.items) == 1:  # a single item's residual includes the item error
        source = _("one {words.rater}'s own impression and chance").format(words=words)
    else:
        source = _("one {words.rater}'s own impression").format(words=words)
    if shares[name].is_interval_above(shares["target"]):
        headline = _("A single rating says more about {source} than about the {words.target}.")
    else:
        headline = _("Much of a single rating depends on {source}.")
    detail = _(
        "It accounts for {share} of the variation, and the {words.target} for {own}. "
        "No adjustment removes this part, so never judge by one rating."
    )
    return [
        Finding(
            headline.format(source=source, words=words),
            detail.format(share=_format_share(shares[name]), own=_format_share(shares["target"]), words=words),
        )
    ]


def format_bounds(estimate: Estimate) -> str:
    """Return the interval of `estimate` with two decimals, such as "0.71 to 0.84"."""
    return format_span(format_number(estimate.lower, 2), format_number(estimate.upper, 2))


def _format_share(share: Estimate, centre: str = "median") -> str:
    interval = format_span(format_percent(share.lower), format_percent(share.upper))
    return f"{format_percent(getattr(share, centre))} ({interval})"


def _describe_response_styles(fit: ModelSummary) -> Finding:
    shares = [
        f"{each.label}: {_format_share(share, 'mean')}."
        for each, share in zip(fit.classes, fit.class_shares, strict=True)
        if not each.empty
    ]
    headline = ngettext(
        "This model finds {count} way of using the scale.",
        "This model finds {count} ways of using the scale.",
        len(shares),
    )
    return Finding(headline.format(count=len(shares)), " ".join(shares))
