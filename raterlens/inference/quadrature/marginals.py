"""The quadrature over many draws: each unit's log likelihood, and each rater's posterior class and leniency."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.design import meets_min_linked_rater_count
from raterlens.errors import FitError
from raterlens.inference.quadrature.adaptive import MAX_RULE_INDEX, TOLERANCE, BatchMarginals, Quadrature
from raterlens.inference.quadrature.modes import split_batches
from raterlens.models.parameters import RATER, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior

PROBE_CELL_COUNT = 32_000  # ratings times draws, in one check
MIN_PROBE_COUNT = 16  # with fewer draws, the compiled loops do not vectorise
MAX_CHECK_COUNT = 15


@dataclass(frozen=True)
class Marginals:
    log_likelihood: Floats  # (draw, unit), with ratings in the layout's order
    class_probabilities: Floats  # (rater, class)
    class_leniency: Floats  # (rater, class): the posterior mean within each class
    class_leniency_sd: Floats
    leniency: Floats  # (rater,), with the offset of the rater's class
    leniency_sd: Floats
    at_mean: float  # the log likelihood of all ratings at the posterior mean
    error: float  # the largest quadrature error in the last check of the node counts


def get_loo_unit(posterior: Posterior) -> Literal["rater", "rating"]:
    """Return the leave-one-out unit: "rater" for a mixture model with many raters, else "rating".

    With few raters, leaving one out would change the posterior too much for importance sampling.
    """
    return "rater" if posterior.model.kind == "mix" and meets_min_linked_rater_count(posterior.ratings) else "rating"


def compute_marginals(posterior: Posterior, draws: Parameters, on_progress: Callable[[float], None]) -> Marginals:
    """Integrate out classes, leniencies and residuals at every draw.

    Parameters
    ----------
    posterior, draws
        The model with its data, and the draws of its parameters.
    on_progress
        Called with the completed fraction after each batch.

    Returns
    -------
    Marginals
        Pointwise log likelihoods, and the raters' moments averaged over draws.

    Raises
    ------
    FitError
        If a log likelihood is not finite, or no rule reaches TOLERANCE.
    """
    layout = posterior.layout
    by_rating = get_loo_unit(posterior) == "rating" and layout.has_rater
    quadrature = Quadrature(layout, posterior.model, by_rating=by_rating, nodes=(3, 5))
    error = _refine_quadrature(quadrature, draws)
    log_likelihood = np.empty((len(draws), layout.size if by_rating else layout.rater_count), dtype=np.float32)
    sums, done_count = np.zeros((5, layout.rater_count, posterior.model.class_count)), 0
    for batch in split_batches(layout, draws):
        marginal = quadrature(batch)
        log_likelihood[done_count : done_count + len(batch)] = marginal.by_rating if by_rating else marginal.by_rater
        done_count += len(batch)
        sums += _sum_moments(marginal, layout.compute_class_offsets(batch))
        on_progress(done_count / len(draws))
    if not np.isfinite(log_likelihood).all():
        raise FitError("The marginal likelihood could not be computed for every draw.")
    class_mean, class_square = sums[1:3] / np.maximum(sums[0], 1e-300)
    mean, square = sums[3:].sum(axis=2) / len(draws)
    return Marginals(
        log_likelihood=log_likelihood,
        class_probabilities=sums[0] / len(draws),
        class_leniency=class_mean,
        class_leniency_sd=np.sqrt(np.maximum(class_square - class_mean**2, 0)),
        leniency=mean,
        leniency_sd=np.sqrt(np.maximum(square - mean**2, 0)),
        at_mean=float(quadrature.evaluate_point(draws.average_draws()).by_rater.sum()),
        error=error,
    )


def _sum_moments(marginal: BatchMarginals, offsets: Floats) -> Floats:
    """Sum over draws the class probabilities, and their products with leniency and its square.

    The result has shape (5, rater, class); its last two rows include the classes' `offsets` in leniency.
    """
    # Transposing puts draws last, which is their order in memory.
    weight, within, sd = (each.T for each in (marginal.class_probabilities, marginal.leniency, marginal.leniency_sd))
    weighted, shift = weight * within, offsets.T[..., None]
    mean, square = weighted.sum(axis=2), np.vecdot(weighted, within) + np.vecdot(weight * sd, sd)
    with_offsets = (mean + (weight @ shift)[..., 0], square + (2 * (weighted @ shift) + weight @ shift**2)[..., 0])
    return np.array([weight.sum(axis=2), mean, square, *with_offsets]).transpose(0, 2, 1)


def _refine_quadrature(quadrature: Quadrature, draws: Parameters) -> float:
    """Refine `quadrature` on some of `draws` until its error on others is below TOLERANCE, and return that error.

    Raise FitError if no check passes.
    """
    # Small data sets have a wide posterior, and so need more probe draws, each of which costs less.
    probe_count = int(np.clip(PROBE_CELL_COUNT // quadrature.layout.size // 8 * 8, MIN_PROBE_COUNT, 128))
    probe_count = min(probe_count, max(len(draws) // 2, 4))
    # The wider an effect's prior relative to the item response curves, the more skewed the integrand.
    sds = np.column_stack([draws.sd_rater.max(axis=1), draws.sd_residual])
    widths = sds * draws.loadings[:, [RATER, RESIDUAL]].max(axis=2)
    widest = np.unique(np.argsort(-widths, axis=0)[: probe_count // 4])
    others = np.setdiff1d(np.arange(len(draws)), widest)
    # Disjoint groups of draws, each spread over all chains. A group is reused only if there are few draws.
    group_count = max(len(others) // probe_count, 2)
    others = others[np.linspace(0, len(others) - 1, min(group_count * probe_count, len(others))).astype(int)]
    groups = cycle([others[start::group_count] for start in range(min(group_count, len(others)))] or [widest])
    quadrature.refine_rules(draws[np.append(widest, next(groups)[len(widest) - probe_count :])])
    finest_failure_count = 0
    for checked in islice(groups, MAX_CHECK_COUNT):
        if (error := quadrature.check_rules(draws[checked])) < TOLERANCE:
            return error
        # The finest rules take minutes, so a check that they fail twice is not repeated.
        if (finest_failure_count := finest_failure_count + int(quadrature.rules.max() == MAX_RULE_INDEX)) == 2:
            break
        quadrature.refine_rules(draws[checked])
    raise FitError(f"The marginal likelihood could not be computed to within {TOLERANCE} (the error is {error:.2g}).")
