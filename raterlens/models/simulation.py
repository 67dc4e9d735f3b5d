"""Simulated ratings with known parameters: the bundled example, and the data of the statistical checks."""

from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Facet, Item, Ratings
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import Parameters
from raterlens.models.responses import build_response_table, compute_category_probabilities

EXAMPLE_MODELS = ("mix-grm-1", "mix-grm-2", "mix-gpcm-1", "mix-gpcm-2")
EXAMPLE_ITEMS = ("Clarity", "Structure", "Pace", "Examples", "Feedback", "Support", "Interest", "Overall")


@dataclass(frozen=True)
class SimulatedSurvey:
    ratings: Ratings
    scores: Floats  # the targets' true effects
    classes: Ints  # the raters' true classes, from 0


def example_ratings() -> Ratings:
    """Return a small simulated survey with linked raters, identical on every call.

    Returns
    -------
    Ratings
        Ratings of 60 teachers by 450 students on eight five-point items.
    """
    return simulate_survey(np.random.default_rng(2024), targets=60, raters=450, items=EXAMPLE_ITEMS).ratings


def simulate_survey(
    rng: np.random.Generator,
    *,
    targets: int,
    raters: int,
    items: tuple[str, ...],
    family: str = "grm",
    widths: tuple[float, ...] = (1.0, 2.2),
) -> SimulatedSurvey:
    """Simulate `raters` students who each rate one to five of `targets` teachers on five-point items.

    `widths` scales each class's thresholds; a class of small width favours the extreme categories.
    """
    popularity = rng.lognormal(0, 0.5, targets)
    targets_by_rater = [
        rng.choice(targets, rng.integers(1, 6), replace=False, p=popularity / popularity.sum()) for _ in range(raters)
    ]
    rated, target = np.unique(np.concatenate(targets_by_rater), return_inverse=True)
    rater = np.repeat(np.arange(raters), [len(rated_targets) for rated_targets in targets_by_rater])
    scores, classes = rng.normal(0, 0.9, len(rated)), rng.integers(len(widths), size=raters)
    factors = np.column_stack([scores[target], rng.normal(0, 0.8, raters)[rater], rng.normal(0, 1, len(rater))])
    log_loadings = rng.normal(0, 0.2, (3, len(items)))
    eta = factors @ np.exp(log_loadings - log_loadings.mean(axis=1, keepdims=True))
    location = rng.normal(-1.5, 0.4, (len(items), 1))
    answers = np.empty(eta.shape, dtype=np.int32)
    for c, width in enumerate(widths):
        is_in_class = classes[rater] == c
        answers[is_in_class] = draw_answers(rng, family, location + width * np.linspace(-1.5, 1.5, 4), eta[is_in_class])
    scale = tuple(Item(name, (1.0, 2.0, 3.0, 4.0, 5.0)) for name in items)
    return SimulatedSurvey(
        Ratings(answers, scale, build_numbered_facet("Teacher ", target), build_numbered_facet("S", rater)),
        scores,
        classes,
    )


def draw_ratings(rng: np.random.Generator, layout: RatingLayout, family: str, point: Parameters) -> Ints:
    """Draw answers to every item, in the layout's order, with new classes, leniencies and residuals."""
    classes = rng.choice(point.class_count, layout.rater_count, p=point.shares / point.shares.sum())
    leniency = rng.normal(layout.compute_leniency_means(point.selection), point.sd_rater[classes])
    residual = rng.normal(0, point.sd_residual, layout.size)
    eta = np.column_stack([layout.compute_positions(point.effects), leniency[layout.rater], residual]) @ point.loadings
    answers = np.empty(eta.shape, dtype=np.int32)
    for c, thresholds in enumerate(point.thresholds):
        is_in_class = classes[layout.rater] == c
        answers[is_in_class] = draw_answers(rng, family, thresholds, eta[is_in_class])
    return answers


def draw_answers(rng: np.random.Generator, family: str, thresholds: Floats, eta: Floats) -> Ints:
    """Draw answers, counted from 0, at `eta` of shape (rating, item)."""
    cumulative = compute_category_probabilities(build_response_table(family, thresholds), eta).cumsum(axis=-1)
    return np.asarray(np.sum(rng.random((*eta.shape, 1)) * cumulative[..., -1:] > cumulative, axis=-1))


def build_numbered_facet(prefix: str, codes: Ints) -> Facet:
    """Return a facet whose labels are `prefix` and a zero-padded number from 1."""
    size = int(codes.max()) + 1
    return Facet(codes, tuple(f"{prefix}{number:0{len(str(size))}d}" for number in range(1, size + 1)))
