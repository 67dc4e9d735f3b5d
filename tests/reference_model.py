"""A reference implementation of the models that shares no code with the library, and random inputs for it."""

from statistics import harmonic_mean

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import norm

from raterlens.data.ratings import Facet, Item, Ratings
from raterlens.models.parameters import Parameters


def compute_grm_probabilities(x):
    infinity = np.full_like(x[..., :1], np.inf)
    low, high = np.concatenate([infinity, x], -1), np.concatenate([x, -infinity], -1)
    # Both branches are the same difference; each is used where its operands do not round to 1.
    return np.where(low + high < 0, expit(low) - expit(high), expit(-high) - expit(-low))


def compute_gpcm_probabilities(x):
    return softmax(np.concatenate([np.zeros_like(x[..., :1]), x.cumsum(-1)], -1), axis=-1)


# By family: the category probabilities at x = eta - thresholds, whether the prior is on the logs of the gaps between
# thresholds, and that prior's mean and sd. The tests require an entry for every family of the library.
REFERENCE_FAMILIES = {
    "grm": (compute_grm_probabilities, True, 0.5, 1),
    "gpcm": (compute_gpcm_probabilities, False, 1, 2),
}


def compute_category_probabilities(family, eta, thresholds):
    """Return the probability of each category along a new last axis."""
    return REFERENCE_FAMILIES[family][0](np.asarray(eta)[..., None] - thresholds[np.isfinite(thresholds)])


def compute_rating_likelihood(family, answers, thresholds, loadings, position, leniency, residual):
    likelihood = 1.0
    for k, answer in enumerate(answers):
        if answer >= 0:
            eta = loadings[0, k] * position + loadings[1, k] * leniency + loadings[2, k] * residual
            likelihood = likelihood * compute_category_probabilities(family, eta, thresholds[k])[..., answer]
    return likelihood


def compute_thresholds_log_prior(thresholds, family, scale):
    """Return the log density of a shared profile and of the classes' centred differences from it."""
    items = [[item[np.isfinite(item)] for item in class_thresholds] for class_thresholds in thresholds]
    _, is_logarithmic, gap_mean, gap_sd = REFERENCE_FAMILIES[family]
    gaps = np.array([np.concatenate([np.diff(item) for item in class_thresholds]) for class_thresholds in items])
    gaps = np.log(gaps) if is_logarithmic else gaps
    total = norm.logpdf(gaps.mean(axis=0), gap_mean, gap_sd * scale).sum() - is_logarithmic * gaps.sum()
    categories = [f"{index} of {len(item)}" for item in items[0] for index in range(len(item) - 1)]
    for difference in gaps - gaps.mean(axis=0) if categories else ():
        by_category = pd.Series(difference).groupby(categories)
        stretch = by_category.mean().mean()
        total += norm.logpdf(stretch, 0, 0.5 * gap_sd * scale)
        total += norm.logpdf(by_category.mean(), stretch, 0.25 * gap_sd * scale).sum()
        total += norm.logpdf(difference, by_category.transform("mean"), 0.15 * gap_sd * scale).sum()
    location = np.array([[item.mean() for item in class_thresholds] for class_thresholds in items])
    by_class, by_item, overall = location.mean(axis=1), location.mean(axis=0), location.mean()
    total += norm.logpdf(overall, 0, 5 * scale) + norm.logpdf(by_item, overall, 2 * scale).sum()
    total += norm.logpdf(by_class, overall, scale).sum()
    return total + norm.logpdf(location, by_class[:, None] + by_item - overall, 0.3 * scale).sum()


def build_facet(codes, prefix="L"):
    labels, codes = np.unique(codes, return_inverse=True)
    return Facet(codes, tuple(f"{prefix}{label}" for label in labels))


def draw_random_ratings(rng, categories, size=40, raters=12, missing=0.0, **levels):
    """Draw uniform answers. `categories` has each item's category count, and `levels` each facet's level count."""
    answers = rng.integers(categories, size=(size, len(categories)))
    is_missing = rng.random(answers.shape) < missing
    is_missing[is_missing.all(axis=1), 0] = False
    items = tuple(Item(f"q{k}", tuple(map(float, range(1, count + 1)))) for k, count in enumerate(categories))
    levels = {"target": 6} | ({"rater": raters} if raters else {}) | levels
    facets = {name: build_facet(rng.integers(count, size=size), name[0].upper()) for name, count in levels.items()}
    return Ratings(np.where(is_missing, -1, answers), items, **facets)


def draw_random_parameters(rng, posterior, sd=1.0):
    layout, class_count = posterior.layout, posterior.model.class_count
    gaps = rng.uniform(0.3, 1.5, (class_count, *layout.is_threshold.shape))
    loadings = np.zeros((3, layout.item_count))
    loadings[layout.factors] = rng.lognormal(0, 0.25, (len(layout.factors), layout.item_count))
    return Parameters(
        shares=rng.dirichlet(np.full(class_count, 4)),
        thresholds=np.where(layout.is_threshold, gaps.cumsum(-1) - layout.threshold_counts[:, None] * 0.6, np.inf),
        loadings=loadings,
        sd_effects=rng.uniform(0.5, 1, len(layout.effect_names)),
        sd_rater=rng.uniform(0.6, 1.2, class_count) if layout.has_rater else np.ones(class_count),
        sd_residual=np.array(sd if layout.has_residual else 1.0),
        effects=rng.normal(0, 0.7, layout.effect_start[-1]),
        population_mean=np.array(0.0),
        selection=rng.normal(0, 0.7, layout.selection_weights.shape[1]),
        selection_coefficients=np.array([0.4, 0.6] * layout.has_selection),
    )


def compute_class_offsets(answers, draw):
    """Return each class's offset as docs/methods.md defines it, with half an answer added to each category."""
    totals, weight_sum = np.zeros(draw.class_count), 0
    for item, step in np.argwhere(np.isfinite(draw.thresholds[0])):
        weight = harmonic_mean([np.count_nonzero(answers[:, item] == step + side) + 0.5 for side in (0, 1)])
        totals, weight_sum = totals - weight * draw.thresholds[:, item, step], weight_sum + weight
    return (totals - draw.shares @ totals) / weight_sum
