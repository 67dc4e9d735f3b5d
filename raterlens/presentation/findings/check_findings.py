"""Findings on the checks of a fit and of its items, in the current language."""

import numpy as np
import pandas as pd

from raterlens.diagnostics.invariance import FAMILYWISE_ALPHA
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.convergence import MAX_RHAT, MIN_ESS
from raterlens.language import _, ngettext
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.words import Words, format_span, join_phrases
from raterlens.results.summary import ModelSummary

MAX_LISTED_ITEMS = 5  # items in a sentence


def build_convergence_finding(fit: ModelSummary) -> Finding:
    """Return the largest R-hat and smallest ESS with their limits, or the reasons for non-convergence."""
    if not fit.usable:
        return Finding(_("The fit has not converged."), " ".join(map(str, fit.notes)))
    rhat, ess = fit.decisive_rhat_and_ess
    if fit.converged:
        detail = _(
            "{chains} independent runs of the sampler agree on every parameter and score: the largest R-hat "
            "is {rhat} (at most {most}), and the smallest effective sample size {ess} (at least {least})."
        )
    else:
        detail = _(
            "{chains} independent runs of the sampler agree on the scores and variances: their largest "
            "R-hat is {rhat} (at most {most}), and their smallest effective sample size {ess} (at least {least}). "
            "The parameters of single classes do not meet these limits."
        )
    return Finding(
        _("The fit is usable for scores.") if fit.is_usable_for_scores_only else _("The fit has converged."),
        detail.format(
            chains=CHAIN_COUNT,
            rhat=format_number(rhat, 3),
            most=format_number(MAX_RHAT, 2),
            ess=format_number(ess),
            least=format_number(MIN_ESS),
        ),
        _("Chance in the sampler moves a latent score by about {mcse} at most.").format(
            mcse=format_number(fit.max_mcse, 3)
        )
        * (fit.max_mcse is not None),
    )


def build_frequency_finding(frequencies: pd.DataFrame) -> Finding:
    """Return the finding on flagged categories and the largest gap in `frequencies` ("category_frequencies")."""
    gaps = (frequencies["observed"] - frequencies["expected"]).abs()
    flagged = frequencies[frequencies["flagged"]]
    if flagged.empty:
        return Finding(
            _("The model reproduces how often each answer is given."),
            _("The largest gap is {gap} percentage points, and none is both clear and large.").format(
                gap=format_number(100 * gaps.max(), 1)
            ),
            _("Unless the items were fixed at a calibration, this is easy to pass. Item fit is the stricter check."),
        )
    return Finding(
        _("The model misses how often some answers are given."),
        _("This concerns {items}, by up to {gap} percentage points.").format(
            items=_format_item_names(flagged), gap=format_number(100 * gaps[flagged.index].max(), 1)
        ),
    )


def build_loading_finding(fit: ModelSummary, equal_loadings: bool, words: Words) -> Finding:
    """Return the finding on whether any item's interval of the target loading lies above another item's.

    With `equal_loadings`, it only states that assumption.
    """
    loadings = {item.name: next(iter(item.loadings.values())) for item in fit.items}  # loadings on the target
    # The two items whose intervals are furthest apart. Either interval may overlap that of a third item.
    strongest = max(loadings, key=lambda name: loadings[name].lower)
    weakest = min(loadings, key=lambda name: loadings[name].upper)
    if equal_loadings:
        headline = _("This model assumes that all items tell {words.targets} apart equally well.")
    elif loadings[strongest].is_interval_above(loadings[weakest]):
        headline = _("“{strongest}” tells {words.targets} apart better than “{weakest}” does.")
    else:
        headline = _("No item clearly tells {words.targets} apart better than another.")
    detail = _("The loadings, which say how closely an item follows the latent level, run from {span}.")
    medians = [loading.median for loading in loadings.values()]
    span = format_span(format_number(min(medians), 2), format_number(max(medians), 2))
    return Finding(
        headline.format(strongest=strongest, weakest=weakest, words=words),
        "" if equal_loadings else detail.format(span=span),
    )


def build_item_fit_finding(fit: pd.DataFrame) -> Finding:
    """Return the finding on the table "item_fit", with flagged items by descending gap."""
    flagged = fit[fit["flagged"]].sort_values("largest_gap", ascending=False)
    if flagged.empty:
        return Finding(
            _("No item clearly departs from the model."),
            _("Answers improve from weak to strong ratings, and scatter, about as the model expects."),
        )
    headline = ngettext(
        "{count} of {total} items does not follow the model.",
        "{count} of {total} items do not follow the model.",
        len(flagged),
    )
    return Finding(
        headline.format(count=len(flagged), total=len(fit)),
        _(
            "For {items}, answers improve or scatter otherwise than expected. Mean answers lie up to {gap} points off."
        ).format(items=_format_item_names(flagged), gap=format_number(flagged["largest_gap"].max(), 2)),
        _("Check the wording, and whether the scores change when you analyse without them."),
    )


def build_invariance_finding(invariance: pd.DataFrame, words: Words, interval: float) -> Finding:
    """Return the finding on the table "invariance", with the most significant gap as the example."""
    flagged = invariance[invariance["flagged"]]
    facets = join_phrases(
        [words.format_facets(name) for name in (invariance if flagged.empty else flagged)["facet"].unique()]
    )
    if flagged.empty:
        return Finding(
            _("No item clearly works differently for some {facets}.").format(facets=facets),
            _(
                "Each item was held against the other items of the same rating, in every group with enough "
                "answers. Small differences, and those of small groups, can go unnoticed."
            ),
        )
    count = flagged["item"].nunique()
    flagged = flagged.iloc[(-flagged["gap"].abs() / (flagged["upper"] - flagged["lower"])).argsort()]
    top_row = flagged.iloc[0]
    headline = ngettext(
        "{count} item works differently for some {facets}: {items}.",
        "{count} items work differently for some {facets}: {items}.",
        count,
    )
    if top_row["gap"] > 0:
        detail = _(
            "For “{group}”, “{item}” is rated {gap} points better than the other items would suggest "
            "({level} interval {span})."
        )
    else:
        detail = _(
            "For “{group}”, “{item}” is rated {gap} points worse than the other items would suggest "
            "({level} interval {span})."
        )
    bounds = np.sort(np.sign(top_row["gap"]) * top_row[["lower", "upper"]].to_numpy(dtype=float))
    return Finding(
        headline.format(count=count, facets=facets, items=_format_item_names(flagged)),
        detail.format(
            group=top_row["group"],
            item=top_row["item"],
            gap=format_number(abs(top_row["gap"]), 2),
            level=format_percent(interval),
            span=format_span(*(format_number(bound, 2) for bound in bounds)),
        ),
        _(
            "The group may read the item differently, or truly differ on it. With sound items, a flag "
            "appears in at most about {share} of analyses."
        ).format(share=format_percent(FAMILYWISE_ALPHA)),
    )


def _format_item_names(table: pd.DataFrame) -> str:
    """Return the quoted names of the first MAX_LISTED_ITEMS items in `table`, and the number of further ones."""
    names = [_("“{name}”").format(name=name) for name in table["item"].unique()]
    more = [_("{count} more").format(count=len(names) - MAX_LISTED_ITEMS)] * (len(names) > MAX_LISTED_ITEMS)
    return join_phrases(names[:MAX_LISTED_ITEMS] + more)
