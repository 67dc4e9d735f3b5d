"""Statistical test of whether a scale's endpoint is a category or a "don't know" code.

Raters who select a true top category score higher on other items than those who select the adjacent category, and
their targets score higher in other ratings. Raters who select "don't know" resemble the average rater, and
therefore score lower than that adjacent group.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Flags, Floats, Ints

MAX_SAMPLED_ANSWERS = 200_000
MIN_CONTRAST_RATING_COUNT = 5
MIN_NEIGHBOUR_COUNT = 100
MIN_UNIFORM_ITEM_COUNT = 3
# A true end category exceeds its neighbour by at least this fraction of the mean step between categories.
MIN_END_STEP = 0.5
# Below this correlation between answers and context, a small bias in a large file would appear significant.
MIN_CORRELATION = 0.1


@dataclass(frozen=True)
class EndCategoryContrast:
    """The contrast of an endpoint with its neighbour in one evidence source. Both fields are 0 for too few data."""

    z_value: float = 0.0  # standard errors by which the endpoint is more extreme than its neighbour
    log_odds: float = 0.0  # the log likelihood ratio of "no answer" to "category"


@dataclass(frozen=True)
class EndCategoryEvidence:
    from_other_items: EndCategoryContrast
    from_other_ratings: EndCategoryContrast
    uniform_count: int  # ratings with the endpoint on every item; excluded from the contrasts
    mixed_count: int  # other ratings that contain the endpoint

    @property
    def log_odds(self) -> float:
        return self.from_other_items.log_odds + self.from_other_ratings.log_odds


def compute_end_evidence(
    numbers: Ints, targets: Ints, end: int, neighbour: int, scale: Collection[int]
) -> EndCategoryEvidence:
    """Contrast the number `end` with `neighbour` in `numbers`, shape (rating, item).

    `targets` holds the target code of each rating. Only numbers in `scale` count as answers.
    """
    step = numbers.size // MAX_SAMPLED_ANSWERS + 1
    # Sums over a rating's few items are several times faster in column-major order.
    numbers, targets = np.asfortranarray(numbers[::step]), targets[::step]
    other_numbers = [number for number in scale if number != end]
    is_category, end_counts = np.asfortranarray(np.isin(numbers, other_numbers)), (numbers == end).sum(axis=1)
    is_uniform = (end_counts >= min(MIN_UNIFORM_ITEM_COUNT, max(numbers.shape[1], 2))) & ~is_category.any(axis=1)
    centred = _centre_items(numbers, is_category)
    # Align the item directions by the first principal component, independently of the mapping's reversals.
    signs = compute_principal_signs(centred)
    # A uniform rating has no other answer to compare with. To avoid a bias against the endpoint, ratings that are
    # uniform in another number are excluded too, except with reverse-coded items, where that would cause a bias.
    is_balanced = is_uniform.sum() >= MIN_CONTRAST_RATING_COUNT and (signs == signs[0]).all()
    is_skipped = is_uniform | (is_balanced & (numbers == numbers[:, :1]).all(axis=1))
    towards_end = np.sign(end - neighbour)
    is_neighbour, distance = _select_neighbours(numbers, is_category, neighbour)

    def compute_rest_score_contrast(total: Floats, count: Floats | Ints) -> EndCategoryContrast:
        context = np.multiply(total / np.maximum(count, 1), signs * towards_end, order="F")
        has_context = (count > 0) & ~is_skipped[:, None]
        is_usable = is_category & has_context
        values, paired = centred * towards_end * is_usable, context * is_usable
        # A BLAS dot product would spend most of its time starting threads.
        product, value_squares = (values * paired).sum(), np.square(values).sum()
        if product <= MIN_CORRELATION * np.sqrt(value_squares * np.square(paired).sum()):
            return EndCategoryContrast()
        slope = product / value_squares
        selections = (numbers == end, is_neighbour, is_category)
        at_end, at_neighbour, overall = (
            _average_context_by_rating(context, selection & has_context) for selection in selections
        )
        return _compute_contrast(at_end, at_neighbour, overall, (distance + MIN_END_STEP) * slope)

    def sum_other_ratings(values: Floats | Ints) -> Floats:
        sums: Floats = np.bincount(targets, values)[targets] - values.astype(float)
        return sums[:, None]

    # An extreme response style favours both endpoints, so the opposite endpoint is excluded from the context.
    is_inner = is_category & (numbers != (min(other_numbers) if towards_end > 0 else max(other_numbers)))
    inner = _centre_items(numbers, is_inner) * signs
    return EndCategoryEvidence(
        compute_rest_score_contrast(
            inner.sum(axis=1, keepdims=True) - inner, is_inner.sum(axis=1, keepdims=True) - is_inner
        ),
        compute_rest_score_contrast(sum_other_ratings(centred @ signs), sum_other_ratings(is_category.sum(axis=1))),
        uniform_count=int(is_uniform.sum()),
        mixed_count=int(np.count_nonzero(end_counts[~is_uniform])),
    )


def compute_principal_signs(centred: Floats) -> Ints:
    """Return each item's sign in the first principal component of `centred`, shape (rating, item)."""
    return np.where(np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1] < 0, -1, 1)


def _select_neighbours(numbers: Ints, is_category: Flags, neighbour: int) -> tuple[Flags, float]:
    """Return a mask of the cells equal to `neighbour`, widened if it is rare, and their mean distance from it."""
    distances = np.abs(numbers.astype(np.int32) - neighbour)
    cumulative = np.bincount(distances[is_category], minlength=1).cumsum()
    max_distance = np.searchsorted(cumulative, min(MIN_NEIGHBOUR_COUNT, cumulative[-1] / 5))
    is_selected = is_category & (distances <= max_distance)
    return is_selected, distances[is_selected].sum() / max(is_selected.sum(), 1)


def _centre_items(numbers: Ints, is_included: Flags) -> Floats:
    values = np.where(is_included, numbers, 0)
    return np.where(is_included, values - values.sum(axis=0) / np.maximum(is_included.sum(axis=0), 1), 0)


def _average_context_by_rating(context: Floats, is_selected: Flags) -> Floats:
    """Return the mean `context` of each rating's selected cells, since answers within a rating are dependent."""
    count = is_selected.sum(axis=1)
    means: Floats = (context * is_selected).sum(axis=1)[count > 0] / count[count > 0]
    return means


def _compute_contrast(at_end: Floats, at_neighbour: Floats, overall: Floats, end_step: float) -> EndCategoryContrast:
    if min(len(at_end), len(at_neighbour)) < MIN_CONTRAST_RATING_COUNT:
        return EndCategoryContrast()
    # Use the larger variance for both groups, because a small group can have a low variance by chance.
    variance = max(at_end.var(ddof=1), at_neighbour.var(ddof=1))
    if variance < 1e-12:
        return EndCategoryContrast()
    standard_error = np.sqrt(variance * (1 / len(at_end) + 1 / len(at_neighbour)))
    below_category = max(at_neighbour.mean() + end_step - at_end.mean(), 0) / standard_error
    from_average = (at_end.mean() - overall.mean()) / standard_error
    return EndCategoryContrast(
        z_value=float((at_end.mean() - at_neighbour.mean()) / standard_error),
        log_odds=float(below_category**2 - from_average**2) / 2,
    )
