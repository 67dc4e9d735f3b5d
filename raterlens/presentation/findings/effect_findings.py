"""Findings on covariates and pupils' outcomes. They state associations, never causes."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from raterlens.language import _
from raterlens.number_formats import format_percent, format_probability
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.effect_phrases import (
    choose_digit_count,
    describe_difference,
    format_contrast_levels,
    get_covariate_increment,
)
from raterlens.presentation.wording.words import Words, format_span
from raterlens.research.answers import EffectEstimate, PupilRegression, get_interval_sign, scale_estimate

MAX_LISTED_COMPARISONS = 3  # comparisons of one covariate; more are summarized in one finding


def build_covariate_findings(effects: Sequence[EffectEstimate], words: Words, interval: float) -> Iterator[Finding]:
    """Yield a finding per effect; a covariate with over `MAX_LISTED_COMPARISONS` effects gets one in total."""
    for name, group in groupby(effects, lambda effect: effect.quantity.covariate):
        comparisons = list(group)
        if len(comparisons) <= MAX_LISTED_COMPARISONS:
            yield from (_describe_score_effect(effect, words, interval) for effect in comparisons)
            continue
        clear = [effect for effect in comparisons if get_interval_sign(effect.estimate)]
        largest = sorted(clear, key=lambda effect: -abs(effect.estimate.median))[:MAX_LISTED_COMPARISONS]
        headline = _("{name}: clear differences in {count} of {total} comparisons.")
        detail = _("Even without any true difference, up to {share} of comparisons can look clear by chance.")
        sentences = [_describe_mean_answer_difference(effect, interval) for effect in largest]
        yield Finding(
            headline.format(name=name, count=len(clear), total=len(comparisons)),
            " ".join([*sentences, detail.format(share=format_percent(1 - interval))]),
            _get_causality_caveat(),
        )


def build_pupil_findings(regression: PupilRegression, words: Words, interval: float) -> Iterator[Finding]:
    """Yield findings on the latent score's slope, on each interaction and on the intraclass correlation."""
    slope, *others = regression.effects
    yield _describe_slope(slope, words, interval)
    yield from (_describe_interaction(effect, interval) for effect in others if effect.quantity.times_score)
    icc, explained = regression.icc, regression.explained_between
    detail = _(
        "That is the intraclass correlation (ICC), with a {level} interval of {span}. The latent score "
        "accounts for {explained} ({explained_span}) of the differences between classes that the pupils' "
        "covariates leave."
    )
    headline = _("{share} of the unexplained variation in {outcome} lies between classes.")
    yield Finding(
        headline.format(outcome=regression.outcome, share=format_percent(icc.median)),
        detail.format(
            level=format_percent(interval),
            span=format_span(format_percent(icc.lower), format_percent(icc.upper)),
            explained=format_percent(explained.median),
            explained_span=format_span(format_percent(explained.lower), format_percent(explained.upper)),
        ),
    )


def _describe_score_effect(effect: EffectEstimate, words: Words, interval: float) -> Finding:
    if effect.quantity.plus:
        headlines = {
            1: _("{name}: ratings are better for {plus} than for {minus}."),
            0: _("{name}: no clear difference between {plus} and {minus}."),
            -1: _("{name}: ratings are worse for {plus} than for {minus}."),
        }
    else:
        headlines = {
            1: _("Ratings are better where {name} is higher."),
            0: _("Ratings have no clear link with {name}."),
            -1: _("Ratings are worse where {name} is higher."),
        }
    latent = _("In standard deviations between {words.targets}, that is {difference}.").format(
        words=words,
        difference=describe_difference(
            scale_estimate(effect.standardised, get_covariate_increment(effect)), "rating", interval
        ),
    )
    sides = format_contrast_levels(effect)
    if effect.estimate.median >= 0:
        message = _("The chance that ratings are truly better for {plus} than for {minus} is {chance}.")
        probability = effect.p_positive
    else:
        message = _("The chance that ratings are truly worse for {plus} than for {minus} is {chance}.")
        probability = 1 - effect.p_positive
    return Finding(
        headlines[get_interval_sign(effect.estimate)].format(**sides),
        " ".join(
            [
                _describe_mean_answer_difference(effect, interval),
                latent,
                message.format(**sides, chance=format_probability(probability)),
            ]
        ),
        _get_caveat(effect),
    )


def _describe_mean_answer_difference(effect: EffectEstimate, interval: float) -> str:
    assert effect.better_by
    points = describe_difference(scale_estimate(effect.better_by, get_covariate_increment(effect)), "rating", interval)
    message = _("With {name} at {plus} rather than at {minus}, the mean answer is {difference}.")
    return message.format(**format_contrast_levels(effect), difference=points)


def _describe_slope(effect: EffectEstimate, words: Words, interval: float) -> Finding:
    assert effect.from_sum_scores
    headlines = {
        1: _("Pupils of better rated {words.targets} have higher values in {outcome}."),
        0: _("The ratings have no clear link with {outcome}."),
        -1: _("Pupils of better rated {words.targets} have lower values in {outcome}."),
    }
    detail = _(
        "Where {words.targets} are rated better by one standard deviation of the latent score, {outcome} is "
        "{slope}. With raw means, which ignore the error in the ratings, it would seem {naive}."
    )
    digits = choose_digit_count(effect.estimate)
    values = {
        "words": words,
        "outcome": effect.quantity.outcome,
        "slope": describe_difference(effect.estimate, "number", interval, digits),
        "naive": describe_difference(effect.from_sum_scores, "number", interval, digits),
    }
    headline = headlines[get_interval_sign(effect.estimate)]
    return Finding(headline.format(**values), detail.format(**values), _get_caveat(effect))


def _describe_interaction(effect: EffectEstimate, interval: float) -> Finding:
    if effect.quantity.plus:
        headlines = {
            1: _("{name}: the slope is higher for {plus} than for {minus}."),
            0: _("{name}: the slope does not clearly differ between {plus} and {minus}."),
            -1: _("{name}: the slope is lower for {plus} than for {minus}."),
        }
    else:
        headlines = {
            1: _("The slope is higher where {name} is higher."),
            0: _("The slope does not clearly vary with {name}."),
            -1: _("The slope is lower where {name} is higher."),
        }
    detail = _("With {name} at {plus} rather than at {minus}, the slope is {difference}.")
    change = scale_estimate(effect.estimate, get_covariate_increment(effect))
    values = format_contrast_levels(effect) | {
        "difference": describe_difference(change, "number", interval, choose_digit_count(change))
    }
    return Finding(headlines[get_interval_sign(change)].format(**values), detail.format(**values), _get_caveat(effect))


def _get_caveat(effect: EffectEstimate) -> str:
    if get_interval_sign(effect.estimate):
        return _get_causality_caveat()
    return _("This does not show that there is none: any value in the interval is plausible.")


def _get_causality_caveat() -> str:
    return _("This is an association. It does not show a cause.")
