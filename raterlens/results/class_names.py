"""Descriptive names of response classes, from the answers that the model implies for each class.

Thresholds themselves would mislead: they mean different things in each family, and on a skewed scale a lenient class
gives more top answers without being more extreme. So styles are compared where each class's own mean answer is the
centre of the scale, and under the same latent noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from raterlens.arrays import Floats, Ints
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters
from raterlens.models.responses import build_response_table, compute_category_probabilities
from raterlens.results.notes import ClassLabel, ClassLabelCode, ClassQualifier

MIN_LABEL_PROBABILITY = 0.99  # the posterior probability that each part of a name requires
LABEL_DRAW_COUNT = 300
# By trait, the smallest difference from the average rater that merits a name on a scale of five categories.
# In a large sample, any difference is certain.
MIN_DIFFERENCES = {"ends": 0.05, "middle": 0.05, "middle_width": 0.05, "leniency": 0.03, "leniency_sd": 0.25}
# Between classes of the same name, this fraction of those differences is enough for a qualifier.
QUALIFIER_FRACTION = 0.2
# By trait, the qualifiers of the lowest and of the highest class.
QUALIFIERS: dict[str, tuple[ClassQualifier, ClassQualifier]] = {
    "ends": ("fewer_ends", "more_ends"),
    "leniency": ("harsher", "more_lenient"),
    "middle": ("fewer_middle", "more_middle"),
    "leniency_sd": ("uniform_leniency", "varied_leniency"),
}
ETA_STEP = 0.4
ETA_GRID = ETA_STEP * np.arange(-60, 61)
LEVELS = np.linspace(-12, 12, 49)


@dataclass(frozen=True)
class ClassTraits:
    """Draws of each class's answering behaviour. All arrays have shape (draw, class)."""

    shares: Floats
    # "ends", "middle": the probability of the two end categories and of the middle one, at the class's neutral level.
    # "middle_width": the middle category's part of the width of the three central ones; a stretch preserves it.
    # "leniency": the mean answer, from 0 (worst) to 1 (best), at the neutral level of all raters.
    # "mean_answer": the same at the targets' mean level. "leniency_sd": the log of the class's `sd_rater`.
    values: Mapping[str, Floats]
    uniform_ends: float  # the value of "ends" if all categories were equally likely

    def compute_deviations(self, trait: str) -> Floats:
        """Return each class's difference from the average rater in `trait`."""
        return np.asarray(self.values[trait] - np.vecdot(self.shares, self.values[trait])[:, None])

    def get_min_difference(self, trait: str) -> float:
        """Return the entry of MIN_DIFFERENCES, or 0. That of "middle" falls with more categories, as its share does."""
        return MIN_DIFFERENCES.get(trait, 0) * (self.uniform_ends / (2 / 5) if trait == "middle" else 1)

    def compute_signs(self, trait: str) -> Ints:
        """Return, by class, 1 or -1 if `trait` is clearly above or below that of the average rater, and else 0."""
        return _compute_clear_signs(self.compute_deviations(trait), self.get_min_difference(trait))


def name_classes(family: str, draws: Parameters) -> list[ClassLabel]:
    """Return a distinct label for each class of `draws`, whose classes must be aligned."""
    if draws.class_count == 1:
        return [ClassLabel(code="all_raters", number=1)]
    traits = compute_class_traits(family, draws.thin_draws(min(len(draws), LABEL_DRAW_COUNT)))
    codes = _choose_codes(traits)
    labels = []
    for index, code in enumerate(codes):
        others = [other for other, other_code in enumerate(codes) if other_code == code and other != index]
        qualifier = _choose_qualifier(traits, index, others) if others else None
        labels.append(ClassLabel(code=code, number=index + 1, qualifier=qualifier))
    return labels


def compute_class_traits(family: str, draws: Parameters) -> ClassTraits:
    """Compute the traits of each class in each of `draws`, averaged over the items for which they are defined."""
    category_counts = np.isfinite(draws.thresholds[0, 0]).sum(axis=1) + 1
    by_draw = [_compute_draw_traits(family, draws[index], category_counts) for index in range(len(draws))]
    values = {trait: np.array([each[trait] for each in by_draw]) for trait in by_draw[0]}
    uniform_ends = _average_items(2 / category_counts[category_counts > 2])
    return ClassTraits(draws.shares, values | {"leniency_sd": np.log(draws.sd_rater)}, float(uniform_ends))


def _compute_draw_traits(family: str, draw: Parameters, category_counts: Ints) -> dict[str, Floats]:
    probabilities = _compute_marginal_probabilities(family, draw)
    scores = np.arange(probabilities.shape[-1]) / np.maximum(category_counts - 1, 1)[:, None]
    means = _average_items(np.vecdot(probabilities, scores)[..., category_counts > 1])  # (class, level)
    neutral = np.array([_interpolate_levels(*pair) for pair in zip(means, probabilities, strict=True)])
    graded = np.flatnonzero(category_counts > 2)
    odd = graded[category_counts[graded] % 2 == 1]
    wide = odd[category_counts[odd] > 3]
    boundaries = ndtri(np.clip(neutral.cumsum(axis=2), 1e-9, 1 - 1e-9))
    outer_low, low, high, outer_high = (boundaries[:, wide, category_counts[wide] // 2 + step] for step in range(-2, 2))
    return {
        "ends": _average_items(neutral[:, graded, 0] + neutral[:, graded, category_counts[graded] - 1]),
        "middle": _average_items(neutral[:, odd, category_counts[odd] // 2]),
        "middle_width": _average_items((high - low) / np.maximum(outer_high - outer_low, 1e-9)),
        "leniency": _interpolate_levels(draw.shares @ means, means.T),
        "mean_answer": means[:, len(LEVELS) // 2],
    }


def _compute_marginal_probabilities(family: str, draw: Parameters) -> Floats:
    """Return category probabilities, shape (class, level, item, category), for ratings spread around each of LEVELS."""
    variance = (
        draw.loadings[POSITION] ** 2 * np.sum(draw.sd_effects**2)
        + draw.loadings[RATER] ** 2 * (draw.shares @ draw.sd_rater**2)
        + draw.loadings[RESIDUAL] ** 2 * draw.sd_residual**2
    )
    centres = np.clip(np.outer(draw.loadings[POSITION], LEVELS), ETA_GRID[0], ETA_GRID[-1])
    # The grid cannot represent a narrower distribution than its step.
    weights = np.exp(-0.5 * (ETA_GRID - centres[..., None]) ** 2 / np.maximum(variance, ETA_STEP**2)[:, None, None])
    weights /= weights.sum(axis=2, keepdims=True)  # (item, level, eta)
    eta = np.outer(ETA_GRID, np.ones(len(variance)))
    curves = np.array([compute_category_probabilities(build_response_table(family, t), eta) for t in draw.thresholds])
    return np.asarray(weights @ curves.swapaxes(1, 2)).swapaxes(1, 2)


def _interpolate_levels(mean_answers: Floats, values: Floats) -> Floats:
    """Return `values`, whose first axis is the level, where the increasing `mean_answers` equal 0.5."""
    position = np.interp(0.5, mean_answers, np.arange(len(LEVELS)))
    below = min(int(position), len(LEVELS) - 2)
    return np.asarray(values[below] + (position - below) * (values[below + 1] - values[below]))


def _average_items(values: Floats) -> Floats:
    """Return the mean over the last axis, or 0 if it is empty."""
    return np.asarray(values.sum(axis=-1) / max(values.shape[-1], 1))


def _compute_clear_signs(differences: Floats, min_difference: float) -> Ints:
    """Return the sign of each column's mean, or 0 if that sign is uncertain or the mean is within `min_difference`."""
    means = differences.mean(axis=0)
    is_certain = np.mean(differences * means > 0, axis=0) > MIN_LABEL_PROBABILITY
    return np.asarray(np.sign(means) * (is_certain & (np.abs(means) > max(min_difference, 1e-9))), dtype=np.int64)


def _choose_codes(traits: ClassTraits) -> list[ClassLabelCode]:
    # On a skewed scale, extreme responders have a higher mean answer without being lenient, so both must agree.
    leniency = traits.compute_signs("leniency")
    leniency *= leniency == traits.compute_signs("mean_answer")
    named_traits = ("ends", "middle", "leniency")
    is_close = [np.abs(traits.compute_deviations(trait)) < 2 * MIN_DIFFERENCES[trait] for trait in named_traits]
    is_typical = np.all(is_close, axis=0).mean(axis=0) > MIN_LABEL_PROBABILITY
    codes = []
    for index, style in enumerate(_choose_styles(traits)):
        prefix = {1: "lenient_", -1: "harsh_", 0: ""}[leniency[index]]
        fallback = "typical_raters" if is_typical[index] else "raters_without_clear_style"
        codes.append(prefix + (style or "raters") if style or prefix else fallback)
    return codes  # type: ignore[return-value]  # ClassLabel validates the composed codes


def _choose_styles(traits: ClassTraits) -> list[str]:
    """Return the style of each class as the suffix of a ClassLabelCode, or "" if it has none."""
    ends, middle, width = map(traits.compute_signs, ("ends", "middle", "middle_width"))
    # A stretch alone also fills the middle category. That counts only if most answers then fall into it.
    has_middle_majority = _compute_clear_signs(traits.values["middle"] - 0.5, 0) > 0
    has_three_categories = not traits.values["middle_width"].any()
    is_midpoint = (middle > 0) & ((width > 0) | has_middle_majority | has_three_categories)
    # Beside midpoint responders, ordinary raters use the ends more than average without favouring them.
    end_shares, weights = traits.values["ends"], traits.shares * ~is_midpoint
    ordinary_ends = np.vecdot(weights, end_shares) / weights.sum(axis=1)
    reference = np.minimum(ordinary_ends + MIN_DIFFERENCES["ends"], traits.uniform_ends)[:, None]
    is_ordinary = is_midpoint.any() & (np.mean(end_shares - reference, axis=0) <= 0)
    styles = []
    for index in range(len(ends)):
        if ends[index] > 0 and is_midpoint[index]:
            styles.append("extreme_midpoint_responders")
        elif is_midpoint[index]:
            styles.append("midpoint_responders")
        elif ends[index] > 0:
            styles.append("full_range_responders" if is_ordinary[index] else "extreme_responders")
        elif ends[index] < 0:
            styles.append("moderate_responders")
        else:
            styles.append("decided_responders" if middle[index] < 0 and width[index] < 0 else "")
    return styles


def _choose_qualifier(traits: ClassTraits, index: int, others: list[int]) -> ClassQualifier:
    """Return a trait in which the class `index` clearly differs from all `others`, or else its rank in size."""
    for trait, qualifiers in QUALIFIERS.items():
        values = traits.values[trait]
        signs = _compute_clear_signs(
            values[:, [index]] - values[:, others], QUALIFIER_FRACTION * MIN_DIFFERENCES[trait]
        )
        if abs(signs.sum()) == len(others):
            return qualifiers[int(signs[0] > 0)]
    shares = traits.shares.mean(axis=0)
    rank = sorted([index, *others], key=lambda each: (shares[each], each)).index(index)
    return "smaller_share" if rank == 0 else "larger_share" if rank == len(others) else "medium_share"
