"""The weights by which a rater's prior mean of leniency depends on the rated targets, and their identifiability."""

import numpy as np
from scipy import sparse

from raterlens.arrays import Ints
from raterlens.data.design import meets_min_linked_rater_count
from raterlens.data.ratings import Ratings

# Below this, the priors determine selection. It then widens intervals by more than a tenth where there is none.
MIN_WITHIN_RATER_SHARE = 0.15


def build_selection_weights(rater: Ints, target: Ints) -> sparse.csr_array:
    """Return the (rater, target) matrix with 1 / (1 + n) at each of a rater's n distinct targets.

    If a rater with standard normal leniency L chooses target t with log odds b[t] * L, and b is standard normal, then
    the mean of L given the n choices is approximately their sum of b, divided by 1 + n.
    """
    weights = sparse.csr_array((np.ones(len(rater)), (rater, target)))
    target_counts = np.diff(weights.indptr)
    weights.data = np.repeat(1 / (1 + target_counts), target_counts)
    return weights


def is_selection_identified(ratings: Ratings) -> bool:
    """Return whether `ratings` have many linked raters, and at least MIN_WITHIN_RATER_SHARE."""
    if ratings.rater is None or not meets_min_linked_rater_count(ratings):
        return False
    return compute_within_rater_share(ratings.rater.codes, ratings.target.codes) >= MIN_WITHIN_RATER_SHARE


def compute_within_rater_share(rater: Ints, target: Ints) -> float:
    """Return the share of information within raters, averaged over the contrasts of targets that differ between raters.

    Selection affects only comparisons between raters, so it is identified by contrasts that both kinds of comparison
    measure. The share is 0 if each rater has one target, or if raters form disjoint cohorts with common targets.
    """
    rated = (build_selection_weights(rater, target) > 0).astype(float)
    scaled = rated * (rated.sum(axis=1) ** -0.5)[:, None] * rated.sum(axis=0) ** -0.5
    # Each eigenvalue is one contrast's share of information between raters. That of the overall mean is 1.
    between = scaled.T @ scaled
    eigenvalue_sum, square_sum = between.trace(), np.sum(between.data**2)
    return float((eigenvalue_sum - square_sum) / max(eigenvalue_sum - 1, 1e-3))
