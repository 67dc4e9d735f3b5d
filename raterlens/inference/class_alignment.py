"""Label switching: align the latent classes across draws and chains, and detect unsupported ones."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.modes import split_batches
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

EMPTY_SHARE = 0.02
MERGED_DRAW_COUNT, ELPD_DRAW_COUNT = 16, 64
# A sample of raters distinguishes the classes as well as all raters do, at a fraction of the cost.
SAMPLED_RATER_COUNT, ANSWERS_PER_RATER = 120, 48


def compute_sample_marginals(posterior: Posterior, draws: Parameters) -> tuple[Floats, Floats]:
    """Return the class probabilities, shape (draw, rater, class), of a fixed sample of raters, and its log likelihood.

    A one-class model needs neither, and gets those of one rater without answers.
    """
    layout = posterior.layout
    if posterior.model.class_count == 1:
        return np.ones((len(draws), 1, 1)), np.zeros(len(draws))
    raters = np.linspace(0, layout.rater_count - 1, SAMPLED_RATER_COUNT).astype(int)
    is_early = np.arange(layout.size) - layout.rater_start[layout.rater] < max(
        ANSWERS_PER_RATER // layout.item_count, 4
    )
    sample = layout.select_ratings(np.flatnonzero(np.isin(layout.rater, raters) & is_early))
    quadrature = Quadrature(sample, posterior.model, nodes=(3, 3))
    batches = [quadrature(batch) for batch in split_batches(sample, draws)]
    return (
        np.concatenate([batch.class_probabilities for batch in batches]),
        np.concatenate([batch.by_rater.sum(axis=1) for batch in batches]),
    )


def align_classes(draws: Parameters, memberships: Floats) -> Parameters:
    """Relabel classes to match `memberships` across draws, and order them by threshold variance, empty ones last."""
    draws = draws.permute_classes(_find_permutations(memberships))
    is_empty = draws.shares.mean(axis=0) < EMPTY_SHARE
    numbering = np.lexsort((draws.threshold_variance.mean(axis=0), is_empty))
    return draws.permute_classes(np.broadcast_to(numbering, draws.shares.shape))


def compute_reassigned_shares(posterior: Posterior, points: Parameters) -> Floats:
    """Return, for each of `points`, the fraction of raters that it assigns to another class than the first does."""
    matched = _align_memberships(compute_sample_marginals(posterior, points)[0])
    return np.asarray(np.abs(matched - matched[0]).sum(axis=2).mean(axis=1) / 2)


def has_unsupported_class(posterior: Posterior, draws: Parameters) -> bool:
    """Return whether merging two classes lowers the log likelihood by no more than chance would; False for one class.

    If two classes are the same, the loss has a mean of about zero, and a variance of at most half a class's
    parameter count. The limit is three such standard deviations.
    """
    if posterior.model.class_count == 1:
        return False
    thinned = draws.thin_draws(MERGED_DRAW_COUNT)
    class_parameter_count = posterior.layout.is_threshold.sum() + 1 + posterior.layout.has_rater
    return bool(compute_merge_losses(posterior, thinned).min(axis=1).mean() < 3 * np.sqrt(class_parameter_count / 2))


def compute_merge_losses(posterior: Posterior, draws: Parameters) -> Floats:
    """Return the drop in marginal log likelihood when two classes are merged, shape (draw, pair of classes)."""
    merged = [_merge_classes(posterior, draws, list(pair)) for pair in combinations(range(draws.class_count), 2)]
    full, *reduced = (_compute_log_likelihoods(posterior, each).sum(axis=1) for each in (draws, *merged))
    return np.asarray(full[:, None] - np.column_stack(reduced))


def estimate_elpd(posterior: Posterior, draws: Parameters) -> float | None:
    """Return WAIC's second-order estimate of the ELPD, with a Monte Carlo error of about 2; None if not finite."""
    log_likelihoods = _compute_log_likelihoods(posterior, draws.thin_draws(ELPD_DRAW_COUNT))
    if not np.isfinite(log_likelihoods).all():
        return None
    return float(np.sum(log_likelihoods.mean(axis=0) - log_likelihoods.var(axis=0, ddof=1) / 2))


def _compute_log_likelihoods(posterior: Posterior, draws: Parameters) -> Floats:
    """Return the marginal log likelihoods by a coarse quadrature rule, shape (draw, rater)."""
    quadrature = Quadrature(posterior.layout, replace(posterior.model, class_count=draws.class_count), nodes=(3, 5))
    return np.concatenate([quadrature(batch).by_rater for batch in split_batches(posterior.layout, draws)])


def _merge_classes(posterior: Posterior, draws: Parameters, pair: list[int]) -> Parameters:
    """Replace the classes in `pair` by one with their mean thresholds, and with their total variance of leniency."""
    share = draws.shares[:, pair].sum(axis=1)
    weights = draws.shares[:, pair] / share[:, None]
    offsets = posterior.layout.compute_class_offsets(draws)[:, pair]
    offset_variance = weights.prod(axis=1) * np.diff(offsets)[:, 0] ** 2
    merged = {
        "shares": share,
        "thresholds": np.sum(weights[..., None, None] * draws.thresholds[:, pair], axis=1),
        "sd_rater": np.sqrt(np.vecdot(weights, draws.sd_rater[:, pair] ** 2) + offset_variance),
    }
    fields = {
        name: np.concatenate([np.delete(getattr(draws, name), pair, axis=1), values[:, None]], axis=1)
        for name, values in merged.items()
    }
    if not posterior.layout.has_rater and posterior.layout.has_residual:  # a class then belongs to one rating
        fields["sd_residual"] = np.sqrt(draws.sd_residual**2 + share * offset_variance)
    return replace(draws, **fields)


def _align_memberships(memberships: Floats) -> Floats:
    return np.take_along_axis(memberships, _find_permutations(memberships)[:, None, :], axis=2)


def _find_permutations(memberships: Floats) -> Ints:
    """Return each draw's class order, shape (draw, class), from `memberships` of shape (draw, rater, class).

    As in k-means, it alternates between matching each draw to a reference and averaging the matched draws.
    """
    draw_count, _, class_count = memberships.shape
    candidates = np.array(list(permutations(range(class_count))))
    reference, orders = memberships[0], np.zeros((draw_count, class_count), dtype=np.int64)
    for _ in range(50):
        overlap = np.einsum("rc,dro->dco", reference, memberships)
        nearest = candidates[overlap[:, np.arange(class_count), candidates].sum(axis=2).argmax(axis=1)]
        if np.array_equal(nearest, orders):
            break
        orders = nearest
        reference = np.take_along_axis(memberships, orders[:, None, :], axis=2).mean(axis=0)
    return orders
