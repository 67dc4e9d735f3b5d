"""Screen items for differential functioning by observer, occasion, source, department or term.

An item's residual is conditioned on those of the same rating's other items, so that a severe observer or a high-scoring
department is not flagged. The conditional residuals are compared between each group and all other groups.

The standard error of that gap includes how much targets differ on the item, so that a department is not flagged for one
teacher's strong point. The p-values are Bonferroni-corrected over all facets, but the intervals are not. The clearest
flagged item leaves the set that items are compared with, and the screen repeats while a majority of items is left.
So it assumes that most items work alike, and it finds differences in difficulty, not in discrimination.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.design import meets_min_linked_rater_count
from raterlens.data.effects import compute_joint_codes
from raterlens.data.ratings import Facet, Item, Ratings
from raterlens.models.posterior import Posterior

INVARIANCE_FACETS = ("rater", "occasion", "source", "department", "term")
FAMILYWISE_ALPHA = 0.05  # the probability of any flag in a table of invariant items
MIN_CATEGORY_GAP = 0.1  # in categories; a smaller gap is not flagged, however significant
MIN_GROUP_ANSWERS = 10  # of a group and of the rest, for the normal approximation
MIN_INVARIANCE_ITEMS = 3  # with two items, the one that differs is not identified
MAX_GROUP_COUNT = 200  # of a facet; the largest are screened


@dataclass(frozen=True)
class _FacetGroups:
    facet: Facet  # with codes in the layout's order
    cell: Ints  # per rating: its pair of group and target
    group_of_cell: Ints
    tested: Flags  # (group, item)


def build_invariance_table(
    posterior: Posterior, score: Floats, information: Floats, slope: Floats, interval: float
) -> pd.DataFrame:
    """Return the gap, its interval and its adjusted p-value, with one row per facet, item and group.

    `score`, `information` and `slope` are posterior means, shape (rating, item). `score / information` is the shift of
    the rating's latent level that would explain the answer, and `slope` converts it to categories.
    """
    items, screened = posterior.ratings.items, _select_testable_groups(posterior)
    # With exactly two groups, both contrasts are the same test.
    test_count = sum(
        facet_groups.tested.sum() / (2 if facet_groups.facet.size == 2 else 1) for facet_groups in screened.values()
    )
    tables = []
    for name, groups in screened.items():
        gap, se, p, flagged = _estimate_purified_gaps(
            groups, score, information, slope, posterior.layout.answers >= 0, test_count
        )
        k, g = np.nonzero(groups.tested.T)
        step, half_width = np.abs(compute_points_per_step(items))[k], ndtri((1 + interval) / 2) * se[g, k]
        table = {
            "facet": name,
            "item": [items[index].name for index in k],
            "group": [groups.facet.labels[index] for index in g],
            "ratings": groups.facet.counts[g],
            "gap": gap[g, k] * step,
            "lower": (gap[g, k] - half_width) * step,
            "upper": (gap[g, k] + half_width) * step,
            "p_adjusted": p[g, k],
            "flagged": flagged[g, k],
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def compute_points_per_step(items: Sequence[Item]) -> Floats:
    """Return, by item, the mean signed difference in score from one category to the next better one."""
    return np.array([(item.scores[-1] - item.scores[0]) / (len(item.scores) - 1) for item in items])


def _select_testable_groups(posterior: Posterior) -> dict[str, _FacetGroups]:
    """Return the groups of each screened facet that has a testable pair of group and item.

    A pair needs MIN_GROUP_ANSWERS answers in the group and as many outside it. Only the MAX_GROUP_COUNT largest groups
    are tested.
    """
    ratings, layout, screened = posterior.ratings, posterior.layout, {}
    for name in _list_screened_facets(ratings):
        facet = Facet(ratings.facets[name].codes[layout.row], ratings.facets[name].labels)
        answers = _sum_by_group(facet.codes, layout.answers >= 0)
        tested = np.minimum(answers, answers.sum(axis=0) - answers) >= MIN_GROUP_ANSWERS
        tested[np.argsort(-facet.counts, kind="stable")[MAX_GROUP_COUNT:]] = False
        if tested.any():
            cell = compute_joint_codes([facet.codes, ratings.target.codes[layout.row]])
            screened[name] = _FacetGroups(facet, cell, facet.codes[np.unique(cell, return_index=True)[1]], tested)
    return screened


def _list_screened_facets(ratings: Ratings) -> list[str]:
    """Return the INVARIANCE_FACETS that `ratings` has; none with fewer than MIN_INVARIANCE_ITEMS items.

    The rater facet is excluded if `meets_min_linked_rater_count`, since each such rater gives few ratings and is
    confidential.
    """
    names = [
        name for name in INVARIANCE_FACETS if name in ratings.facets and len(ratings.items) >= MIN_INVARIANCE_ITEMS
    ]
    return [name for name in names if name != "rater" or not meets_min_linked_rater_count(ratings)]


def _estimate_purified_gaps(
    groups: _FacetGroups, score: Floats, information: Floats, slope: Floats, answered: Flags, test_count: float
) -> tuple[Floats, Floats, Floats, Flags]:
    """Return gaps in categories, standard errors, Bonferroni p-values and flags, shape (group, item).

    A non-invariant item biases the other items' gaps in the opposite direction. So the most significant item is removed
    from the anchor items, until no anchor is flagged or only a bare majority remains.
    """
    item_count = score.shape[1]
    anchors = np.ones(item_count, dtype=bool)
    categories_per_unit = slope.sum(axis=0) / answered.sum(axis=0).clip(1)
    while True:
        difference, se = _estimate_group_differences(groups, *_condition_on_anchors(score, information, anchors))
        z = np.where(groups.tested, np.abs(difference) / se, 0)
        p = np.minimum(2 * ndtr(-z) * test_count, 1)
        flagged = (p < FAMILYWISE_ALPHA) & (np.abs(difference) * categories_per_unit >= MIN_CATEGORY_GAP)
        if not flagged[:, anchors].any() or anchors.sum() - 1 <= item_count / 2:
            return difference * categories_per_unit, se * categories_per_unit, p, flagged
        anchors[np.argmax(np.max(z * flagged, axis=0) * anchors)] = False


def _condition_on_anchors(score: Floats, information: Floats, anchors: Flags) -> tuple[Floats, Floats]:
    """Return each answer's score and information, with the rating's level estimated from its other `anchors`."""
    anchor_score, anchor_information = (
        (values @ anchors)[:, None] - values * anchors for values in (score, information)
    )
    total = information + anchor_information + 1e-12
    return (score * anchor_information - anchor_score * information) / total, information * anchor_information.clip(
        0
    ) / total


def _estimate_group_differences(groups: _FacetGroups, score: Floats, information: Floats) -> tuple[Floats, Floats]:
    """Return each group's latent difference from all others and its standard error, shape (group, item)."""
    cell_score, cell_information = (_sum_by_group(groups.cell, values) for values in (score, information))
    cell_information += 1e-12
    group_sums = np.array(
        [_sum_by_group(groups.group_of_cell, v) for v in (cell_score, cell_information, cell_information**2)]
    )
    # The model omits target-by-item interactions. Adding their variance, estimated by the method of DerSimonian
    # and Laird, prevents false flags for a department with few targets.
    q_statistic = np.sum(cell_score**2 / cell_information, axis=0) - np.sum(group_sums[0] ** 2 / group_sums[1], axis=0)
    degrees_of_freedom = np.sum(cell_information > 1e-9, axis=0) - np.sum(group_sums[1] > 1e-9, axis=0)
    target_variance = np.maximum(q_statistic - degrees_of_freedom, 0) / np.maximum(
        np.sum(group_sums[1] - group_sums[2] / group_sums[1], axis=0), 1e-3
    )
    other_sums = group_sums.sum(axis=1, keepdims=True) - group_sums
    other_sums[1:] = other_sums[1:].clip(1e-12)
    variance = sum(1 / side[1] + target_variance * side[2] / side[1] ** 2 for side in (group_sums, other_sums))
    return group_sums[0] / group_sums[1] - other_sums[0] / other_sums[1], np.sqrt(variance)


def _sum_by_group(groups: Ints, values: Floats | Flags) -> Floats:
    return np.column_stack([np.bincount(groups, column) for column in values.T]).astype(float)
