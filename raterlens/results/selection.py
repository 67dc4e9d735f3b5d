"""The summary of a fit's estimate of how raters selected their targets."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from raterlens.estimates import Estimate
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.reliability.components import compute_variance_components

# Without selection, the posterior mean of its share of the rater variance is a few percent.
MIN_CLEAR_SHARE = 0.05
MIN_CLEAR_PROBABILITY = 0.99


class SelectionSummary(BaseModel):
    """The dependence of raters' leniency on the targets that they rated."""

    slope: Estimate  # of a target's selection on its effect
    sd: Estimate  # of selection, given the target's effect
    leniency_share: Estimate  # of the rater's variance component
    # None unless selection is clearly present. Otherwise the targets of lenient raters, by their latent scores.
    pattern: Literal["some_targets", "better_targets", "worse_targets"] | None


def summarize_selection(posterior: Posterior, draws: Parameters, interval: float) -> SelectionSummary | None:
    """Summarize the selection in `draws`, or return None if the model has none."""
    if not posterior.layout.has_selection:
        return None
    slope, sd = draws.selection_coefficients.T
    variance = posterior.layout.compute_selection_variance(draws.selection)
    share = variance / compute_variance_components(posterior, draws)["rater"]
    is_clear, is_positive, is_negative = (
        np.mean([share > MIN_CLEAR_SHARE, slope > 0, slope < 0], axis=1) >= MIN_CLEAR_PROBABILITY
    )
    pattern = "better_targets" if is_positive else "worse_targets" if is_negative else "some_targets"
    return SelectionSummary(
        slope=Estimate.from_draws(slope, interval),
        sd=Estimate.from_draws(sd, interval),
        leniency_share=Estimate.from_draws(share, interval),
        pattern=pattern if is_clear else None,
    )
