"""Findings on response-style classes, in the current language."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from raterlens.estimates import Estimate
from raterlens.language import _
from raterlens.messages import StoredMessage
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.words import Words, format_span
from raterlens.results.notes import ClassLabel
from raterlens.results.summary import ModelSummary

MIN_ASSIGNMENT_PROBABILITY = 0.8  # the minimum class probability for a rater to count as `certain`


class ClassProfile(BaseModel):
    number: int
    label: str
    description: str  # what the label means; empty if it needs no explanation
    empty: bool
    share: Estimate
    at_ends: float | None  # the share of answers in an item's first or last category; None for binary items
    raters: int | None  # raters whose most probable class it is; None without linked raters
    certain: int | None  # those of `raters` with a class probability of at least 0.8


def build_class_profiles(
    fit: ModelSummary, frequencies: pd.DataFrame, raters: pd.DataFrame | None
) -> list[ClassProfile]:
    last = frequencies.groupby("item")["position"].transform("max")
    ends = frequencies[(last > 2) & ((frequencies["position"] == 1) | (frequencies["position"] == last))]
    at_ends = (2 * ends.groupby("class")["observed"].mean()).dropna()
    profiles = []
    for c, (response_class, share) in enumerate(zip(fit.classes, fit.class_shares, strict=True), start=1):
        certainty = None if raters is None else raters.loc[raters["class"] == c, f"p_class_{c}"]
        profiles.append(
            ClassProfile(
                number=c,
                label=str(response_class.label),
                description=describe_class_style(response_class.label),
                empty=response_class.empty,
                share=share,
                at_ends=at_ends.get(c),
                raters=None if certainty is None else len(certainty),
                certain=None if certainty is None else int(np.sum(certainty >= MIN_ASSIGNMENT_PROBABILITY)),
            )
        )
    return profiles


def build_class_findings(profiles: list[ClassProfile], words: Words, interval: float) -> list[Finding]:
    """Return a finding per non-empty class and, with linked raters, one on their assignment; none for one class."""
    if len(profiles) < 2:
        return []
    findings = [_describe_class(profile, words, interval) for profile in profiles if not profile.empty]
    if profiles[0].raters is None:
        return findings
    certain_count, rater_count = (
        sum(profile.certain or 0 for profile in profiles),
        sum(profile.raters or 0 for profile in profiles),
    )
    assignment = Finding(
        _("The class is clear for {count} of {total} {words.raters}.").format(
            count=format_number(certain_count), total=format_number(rater_count), words=words
        ),
        _(
            "Clear means a probability of at least {level}. The scores do not depend on a hard assignment: "
            "everyone counts in each class by their probability."
        ).format(level=format_percent(MIN_ASSIGNMENT_PROBABILITY)),
    )
    return [*findings, assignment]


def _describe_class(profile: ClassProfile, words: Words, interval: float) -> Finding:
    has_linked_raters = profile.raters is not None
    headline = _("{label}: {share} of {words.raters}.") if has_linked_raters else _("{label}: {share} of the ratings.")
    share = profile.share
    uncertainty = _("The {level} interval of that share is {span}.").format(
        level=format_percent(interval), span=format_span(format_percent(share.lower), format_percent(share.upper))
    )
    ends = _("{share} of their answers are the best or the worst category.").format(
        share=format_percent(profile.at_ends)
    )
    return Finding(
        headline.format(label=profile.label, share=format_percent(share.mean), words=words),
        uncertainty if profile.at_ends is None else f"{uncertainty} {ends}",
        profile.description,
    )


def describe_class_style(label: StoredMessage) -> str:
    """Return sentences on the behaviour that `label` stands for, or "" if it has no code or needs no explanation."""
    if not isinstance(label, ClassLabel):
        return ""
    level, _separator, rest = label.code.partition("_")
    levels = {
        "lenient": _("They give better marks than the average rater."),
        "harsh": _("They give worse marks than the average rater."),
    }
    styles = {
        "extreme_responders": _("At the same mean answer, they choose the ends of the scale more often than others."),
        "full_range_responders": _("They spread their answers over the scale more than the midpoint responders do."),
        "moderate_responders": _("At the same mean answer, they choose the ends of the scale less often than others."),
        "midpoint_responders": _("At the same mean answer, they choose the middle category more often than others."),
        "decided_responders": _("At the same mean answer, they choose the middle category less often than others."),
        "extreme_midpoint_responders": _("They choose both the ends and the middle category more often than others."),
        "typical_raters": _("They use the scale much as the average rater does."),
        "raters_without_clear_style": _("They do not clearly differ from the average rater in how they use the scale."),
    }
    return f"{styles.get(rest if level in levels else label.code, '')} {levels.get(level, '')}".strip()
