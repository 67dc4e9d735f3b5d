"""The reliability coefficients and the D-study of one fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.reliability.collected import CollectedDesign, SelectionDraws
from raterlens.reliability.components import compute_variance_components
from raterlens.reliability.dstudy import DStudy, VarianceComponent
from raterlens.reliability.information import FisherInformation
from raterlens.scoring.variance_roles import Coefficients

ITEM_COUNTS = np.array([1.0, 2, 4, 8, 16, 32, 64, 200])
LOCAL_LEVELS = np.linspace(-3, 3, 7)  # in standard deviations of the targets


@dataclass(frozen=True)
class ModelReliability:
    """Draws of a model's coefficients, overall and at each of `local_scores`."""

    headline: Coefficients  # with item error
    latent: Coefficients  # without item error
    local_scores: Floats
    local: list[Coefficients]
    dstudy: DStudy


def compute_reliability(
    posterior: Posterior, draws: Parameters, fixed: Sequence[str], interval: float
) -> ModelReliability:
    """Compute the coefficients of the data as collected, and the D-study, from posterior draws.

    The D-study assumes that raters are assigned regardless of their leniency, also if the model has selection.

    Parameters
    ----------
    posterior
        The fitted model and its data.
    draws
        Posterior draws, with finite-population standard deviations applied.
    fixed
        The facets whose levels are all the levels of interest.
    interval
        The probability of the D-study's central intervals.

    Returns
    -------
    ModelReliability
        Each coefficient has shape (draw,).
    """
    information, item_count = FisherInformation.from_draws(posterior, draws), posterior.layout.item_count
    components = information.apply_effective_residual(compute_variance_components(posterior, draws))
    item_counts = np.union1d(ITEM_COUNTS, [item_count])
    errors = [information.compute_item_error(count / item_count).tolist() for count in item_counts]
    error, design = information.compute_item_error(), CollectedDesign(posterior.effects, set(fixed))
    selection = SelectionDraws.from_draws(posterior.layout, draws)
    headline = design.compute_coefficients(components, error, selection)
    latent = design.compute_coefficients(components, 0 * error, selection)

    scores = LOCAL_LEVELS * np.median(np.sqrt(components["target"]))
    local_errors = [
        local_information.compute_item_error()
        for local_information in FisherInformation.compute_information_at_scores(posterior, draws, scores.tolist())
    ]
    local = [_rescale_item_error(headline, latent, local_error / error) for local_error in local_errors]

    facets = {effect.name: sorted(effect.facets) for effect in posterior.effects} | {"residual": ["target", "rating"]}
    study_components = [
        VarianceComponent(name=name, facets=facets[name], variance=v.tolist()) for name, v in components.items()
    ]
    study_fields = {"interval": interval, "item_counts": item_counts.tolist(), "item_error": errors}
    study = DStudy.from_design(posterior.ratings, study_components, fixed, posterior.design.supported_effects)
    return ModelReliability(headline, latent, scores, local, study.model_copy(update=study_fields))


def _rescale_item_error(headline: Coefficients, latent: Coefficients, factor: Floats) -> Coefficients:
    """Return the coefficients with the item error scaled by `factor`.

    The reciprocal of a coefficient is linear in the item error, exactly so in a balanced design.
    """
    pairs = zip(headline, latent, strict=True)
    return Coefficients(
        *(
            1 / (1 / without_error + factor * (1 / with_error - 1 / without_error))
            for with_error, without_error in pairs
        )
    )
