"""Summaries of a fit's classes, items and variance components."""

import numpy as np

from raterlens.arrays import Floats
from raterlens.estimates import Estimate
from raterlens.models.parameters import FACTOR_NAMES, POSITION, Parameters
from raterlens.models.posterior import Posterior
from raterlens.reliability.components import compute_variance_components
from raterlens.reliability.information import FisherInformation
from raterlens.results.class_names import name_classes
from raterlens.results.summary import ItemSummary, ResponseClass


def summarize_classes(
    posterior: Posterior, draws: Parameters, memberships: Floats, interval: float
) -> list[ResponseClass]:
    """Summarize each response class. `memberships` are class probabilities, shape (rater, class)."""
    layout = posterior.layout
    by_category = np.stack(
        [(layout.answers == y).sum(axis=1) for y in range(layout.threshold_counts.max() + 1)], axis=1
    )
    counts = memberships[layout.rater].T @ by_category + 1e-12
    return [
        ResponseClass(
            label=label,
            easiness=Estimate.from_draws(draws.easiness[:, c], interval),
            threshold_variance=Estimate.from_draws(draws.threshold_variance[:, c], interval),
            sd_rater=Estimate.from_draws(draws.sd_rater[:, c], interval) if layout.has_rater else None,
            category_shares=(counts[c] / counts[c].sum()).tolist(),
        )
        for c, label in enumerate(name_classes(posterior.model.family, draws))
    ]


def summarize_items(posterior: Posterior, draws: Parameters, interval: float) -> list[ItemSummary]:
    layout = posterior.layout
    factors = {FACTOR_NAMES[f]: f for f in layout.factors} if posterior.model.kind == "mix" else {"all": POSITION}
    thresholds = draws.thresholds + (draws.population_mean[:, None] * draws.loadings[:, POSITION])[:, None, :, None]
    return [
        ItemSummary(
            name=item.name,
            loadings={name: Estimate.from_draws(draws.loadings[:, f, k], interval) for name, f in factors.items()},
            thresholds=[
                [Estimate.from_draws(thresholds[:, c, k, j], interval) for j in range(layout.threshold_counts[k])]
                for c in range(draws.class_count)
            ],
        )
        for k, item in enumerate(posterior.ratings.items)
    ]


def summarize_variances(posterior: Posterior, draws: Parameters, interval: float) -> dict[str, dict[str, Estimate]]:
    """Return the `ModelSummary` fields for standard deviations, variance components and variance shares."""
    components = compute_variance_components(posterior, draws)
    unit = components["target"] if posterior.model.kind == "gt" else 1
    share_components = components
    if not posterior.layout.has_residual:
        # With one item, the item error includes the residual. Without it, the other shares would be far too large.
        share_components = components | {
            "residual": FisherInformation.from_draws(posterior, draws).compute_item_error()
        }
    total = sum(share_components.values())
    return {
        "standard_deviations": {name: Estimate.from_draws(np.sqrt(v), interval) for name, v in components.items()},
        "variance_components": {name: Estimate.from_draws(v / unit, interval) for name, v in components.items()},
        "variance_shares": {name: Estimate.from_draws(v / total, interval) for name, v in share_components.items()},
    }
