"""Nested ratings with known effects, drawn from the reference model."""

import numpy as np

from raterlens.data.ratings import Covariate, Item, Ratings
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import Predictors
from raterlens.models.specification import MODELS
from tests.reference_model import build_facet, compute_category_probabilities


def simulate_posterior(seed, model="gt-grm", categories=(5, 3, 4), offerings=30, sheets=8, level=0.0, prior_scale=1.0):
    """Simulate offerings whose courses change teacher, with one covariate per sheet and one per offering."""
    rng = np.random.default_rng(seed)
    offering = np.repeat(np.arange(offerings), sheets)
    facet_sizes = {"target": max(offerings // 4, 2), "course": max(offerings // 2, 2), "term": 3}
    codes = {name: rng.permutation(np.arange(offerings) % size)[offering] for name, size in facet_sizes.items()}
    covariates = (
        Covariate("interest", rng.normal(size=len(offering)).round(1)),
        Covariate("size", rng.normal(size=offerings)[offering]),
    )
    theta = level + rng.normal(size=len(offering)) + 0.4 * covariates[0].values - 0.3 * covariates[1].values
    for name, sd in (("target", 1.0), ("course", 0.5), ("term", 0.3)):
        theta += rng.normal(0, sd, facet_sizes[name])[codes[name]]
    answers = np.empty((len(offering), len(categories)), dtype=np.int8)
    for k, count in enumerate(categories):
        thresholds = 1.3 * (np.arange(count - 1) - (count - 2) / 2)
        probabilities = compute_category_probabilities(MODELS[model].family, rng.lognormal(0, 0.2) * theta, thresholds)
        answers[:, k] = (rng.random((len(offering), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    answers[:, 1:][rng.random(answers[:, 1:].shape) < 0.1] = -1
    items = tuple(Item(f"q{k}", tuple(map(float, range(count)))) for k, count in enumerate(categories))
    facets = {name: build_facet(values, name) for name, values in codes.items()}
    return Posterior.from_ratings(
        Ratings(answers, items, covariates=covariates, **facets),
        MODELS[model],
        requested_effects=["term", "course", "target:term", "course:term"],
        prior_scale=prior_scale,
        predictors=Predictors.from_covariates(covariates, len(answers)),
    )
