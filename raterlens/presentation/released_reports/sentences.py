"""Sentences that several documents share."""

from collections.abc import Iterable
from datetime import datetime

from babel.dates import format_date

from raterlens.data.facet_nouns import FacetNouns
from raterlens.language import _, get_locale
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.descriptions.scores import get_standing_badges
from raterlens.presentation.wording.scope import describe_scale_ends
from raterlens.publication.contents import Bounds, RawMean, ReleaseMetadata, Standing, WithholdingReason
from raterlens.publication.groups import MIN_TARGET_COUNT


def describe_withholding(reason: WithholdingReason, minimum: int, words: FacetNouns) -> str:
    """Return the sentence for a withholding `reason`. `minimum` is the minimum rater count of the release."""
    message = {
        "few_raters": _("Withheld: fewer than {minimum} {words.raters}."),
        "subtraction": _("Withheld, so that a smaller group cannot be worked out."),
        "earlier_release": _(
            "Withheld: together with an earlier report that was opened, it would reveal a few ratings."
        ),
        "later_release": _("Withheld: a later release has replaced this report."),
        "few_targets": _("Withheld: fewer than {fewest} {words.targets} with a result."),
        "closed_term": _("Withheld: the reports of that term were withdrawn, or are not open to you yet."),
    }[reason]
    return message.format(minimum=format_number(minimum), fewest=MIN_TARGET_COUNT, words=words)


def format_standing(standing: Standing) -> str:
    return get_standing_badges()[standing].text


def format_long_date(time: datetime) -> str:
    return format_date(time, "long", locale=get_locale())


def format_raw_mean(mean: RawMean | None) -> str:
    if isinstance(mean, Bounds):
        return _("between {lower} and {upper}").format(
            lower=format_number(mean.lower, 2), upper=format_number(mean.upper, 2)
        )
    return format_number(mean, 2)


def join_notes(notes: Iterable[str | None]) -> str:
    return " · ".join(filter(None, notes))


def get_scale_ends(metadata: ReleaseMetadata) -> tuple[float, float]:
    """Return the worst and the best score of any item."""
    scores = sorted((score for item in metadata.questions for score in item.scores), reverse=metadata.low_is_best)
    return scores[0], scores[-1]


def describe_scale(metadata: ReleaseMetadata) -> str:
    return describe_scale_ends(get_scale_ends(metadata))


def describe_reversed_items() -> str:
    return _(
        "Worded the other way round: shown in the questionnaire's own numbers, and mirrored in the overall figures."
    )


def describe_bounds(has_charts: bool = True) -> str:
    reason = _(
        "Some means are given as bounds. They include a group in which all, or all but one, answered worse "
        "than the midpoint, and exact figures could show how each person in it answered."
    )
    return " ".join([reason, *[_("Charts show such a mean as a box.")] * has_charts])


def list_caveats(metadata: ReleaseMetadata) -> list[str]:
    """Return the limitations that apply to the release, one paragraph each."""
    caveats = [
        _(
            "According to the model, the true score lies within its interval with a probability of {level}. "
            "The verdict is better or worse only if the whole interval of the difference says so. "
            "It is no basis for a ranking."
        ),
        _("Adjustment cannot remove a bias that all raters share, such as one against a subject or a group."),
    ]
    if not metadata.corrects_leniency:
        caveats.append(_("Leniency was not corrected: the analysis could not tell harsh raters from kind ones."))
    if metadata.removed_covariates:
        caveats.append(_("Adjusted scores remove the effect of: {names}."))
    if metadata.minimum_raters > 1:
        caveats.append(
            _(
                "To protect those who answered, a figure from fewer than {minimum} {words.raters_dative} is "
                "withheld, and so is any figure from which it could be worked out."
            )
        )
    if metadata.simulated:
        caveats.append(_("These data are simulated. They describe no real person."))
    values = {
        "level": format_percent(metadata.interval),
        "minimum": format_number(metadata.minimum_raters),
        "words": metadata.words,
    }
    return [caveat.format(**values, names=", ".join(metadata.removed_covariates)) for caveat in caveats]
