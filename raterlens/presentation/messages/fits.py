"""The wording of messages about a model's fit."""

from raterlens.inference.convergence_codes import NotConverged
from raterlens.language import _, ngettext
from raterlens.messages import describe_message
from raterlens.number_formats import format_number
from raterlens.presentation.wording.pareto_k import format_k_threshold
from raterlens.results.notes import EmptyClasses, FitFailed, HighParetoK, MultipleModes, SharedBias, StackedChains


@describe_message.register
def describe_nonconvergence(message: NotConverged) -> str:
    kind = {
        "class shares": _("class shares"),
        "thresholds": _("thresholds"),
        "easiness": _("easiness"),
        "loadings": _("loadings"),
        "standard deviations": _("standard deviations"),
        "target scores": _("target scores"),
        "regression coefficients": _("regression coefficients"),
        "correlations": _("correlations"),
    }[message.worst]
    failures = {
        "high_rhat": _("The chains disagree most on this: {kind} (R-hat {rhat})."),
        "low_ess": _("The effective sample size is only {ess}."),
        "divergences": _("{divergences} of {draws} transitions diverged."),
        "low_bfmi": _("E-BFMI is only {bfmi}."),
    }
    sentences = [_("This fit has not converged, so do not use its numbers."), *(failures[f] for f in message.failures)]
    if message.has_weakly_identified_class:
        sentences.append(
            _("One class is small or hard to recognise, as when the data have fewer classes than the model.")
        )
    return " ".join(sentences).format(
        kind=kind,
        rhat=format_number(message.max_rhat, 3),
        ess=format_number(message.min_ess),
        divergences=format_number(message.divergences),
        draws=format_number(message.draws),
        bfmi=format_number(message.min_bfmi, 2),
    )


@describe_message.register
def describe_fit_failure(message: FitFailed) -> str:
    return _("The fit failed. {reason}").format(reason=_(message.reason))


@describe_message.register
def describe_empty_classes(message: EmptyClasses) -> str:
    return ngettext(
        "One class is empty (under 2% of raters), so a model with fewer classes says the same.",
        "{count} classes are empty (under 2% of raters), so a model with fewer classes says the same.",
        message.class_count,
    ).format(count=message.class_count)


@describe_message.register
def describe_multiple_modes(message: MultipleModes) -> str:
    return _(
        "Short runs from different starts sorted the raters into different classes. The chains started "
        "from the best of them, which led by {gap} in log likelihood; other solutions may exist."
    ).format(gap=format_number(message.log_likelihood_gap))


@describe_message.register
def describe_stacked_chains(_message: StackedChains) -> str:
    return _(
        "The sampler's chains divide the raters into classes differently, but agree on the scores. The ELPD "
        "is that of their best combination, and tends to be a few points too good."
    )


@describe_message.register
def describe_high_pareto_k(message: HighParetoK) -> str:
    flagged = {
        "rater": _("Pareto k is above {threshold} for {count} of {units} raters."),
        "rating": _("Pareto k is above {threshold} for {count} of {units} ratings."),
    }[message.unit].format(
        count=format_number(message.flagged_count),
        units=format_number(message.unit_count),
        threshold=format_k_threshold(message.threshold),
    )
    if message.refitted_count == message.flagged_count:
        consequence = _("The model was refitted without each of them, so their part of the ELPD holds.")
    elif message.refitted_count:
        consequence = _("Refits have replaced the ELPD of {count}. That of the others tends to be too good.")
    else:
        consequence = _("Their part of the ELPD is unreliable and tends to be too good.")
    cause = [_("This is expected where a target has a single rating.")] * message.has_single_rating_target
    return " ".join([flagged, consequence.format(count=format_number(message.refitted_count)), *cause])


@describe_message.register
def describe_shared_bias(_message: SharedBias) -> str:
    return _("Adjustment cannot remove a bias that all raters share, such as one against a subject or a group.")
