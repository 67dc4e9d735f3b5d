"""The variance components of a fitted model."""

from dataclasses import replace

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.effects import FIXED_FACETS
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior


def apply_finite_population_sds(posterior: Posterior, draws: Parameters) -> Parameters:
    """Return `draws` with finite-population standard deviations for the effects of terms and sources.

    Their levels are not a random sample, so their spread is that of the drawn effects over the ratings.
    """
    layout, sds = posterior.layout, draws.sd_effects.copy()
    for effect in posterior.effects:
        if effect.facets <= FIXED_FACETS:
            effects = draws.effects[:, layout.get_level_slice(effect.name)]
            weights = np.bincount(effect.codes) / layout.size
            variance = (effects - (effects @ weights)[:, None]) ** 2 @ weights
            sds[:, layout.effect_names.index(effect.name)] = np.sqrt(variance + 1e-12)
    return replace(draws, sd_effects=sds)


def compute_variance_components(posterior: Posterior, draws: Parameters) -> dict[str, Floats]:
    """Return the draws of each variance component by name, the target's first and the residual's, if any, last.

    The rater's component includes the variance of the response classes' offsets, and that due to selection.
    """
    layout = posterior.layout
    components = dict(zip(layout.effect_names, draws.sd_effects.T**2, strict=True))
    between_classes = np.vecdot(draws.shares, layout.compute_class_offsets(draws) ** 2)
    if layout.has_rater:
        within_classes = np.sum(draws.shares * draws.sd_rater**2, axis=1)
        components["rater"] = within_classes + between_classes + layout.compute_selection_variance(draws.selection)
    names = sorted(components, key=lambda name: (name.count(":"), not name.startswith("target"), name))
    components = {name: components[name] for name in names}
    if layout.has_residual:
        # Without linked raters a class belongs to one rating.
        components["residual"] = draws.sd_residual**2 + (0 if layout.has_rater else between_classes)
    return components
