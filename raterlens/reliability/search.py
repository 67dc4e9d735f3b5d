"""Minimise a monotone cost under a monotone constraint over integer vectors, by branch and bound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raterlens.arrays import Flags, Floats

BATCH_SIZE = 512  # boxes per iteration
MAX_BOX_COUNT = 100_000  # bounds the time of one request


class SearchResult(NamedTuple):
    """The minima that `find_minima` found, and whether the search was exhaustive."""

    minima: Floats  # (point, dimension): feasible points that tie for the lowest cost
    is_proven: bool  # False if MAX_BOX_COUNT ended the search


def find_minima(
    lower: Floats,
    upper: Floats,
    start: Floats,
    is_feasible: Callable[[Floats], Flags],
    compute_costs: Callable[[Floats], Floats],
) -> SearchResult:
    """Return the feasible integer points from `lower` to `upper` with the lowest cost.

    Parameters
    ----------
    lower, upper
        Inclusive bounds, at least 1, shape (dimension,). `upper` must be feasible.
    start
        A point within the bounds. If it is feasible, the result never costs more.
    is_feasible
        Maps (point, dimension) to (point,). Raising a coordinate must keep a feasible point feasible.
    compute_costs
        Maps (point, dimension) to (point, 2): the cost, which never falls in a coordinate, and a
        tie-breaker, which rises in each.

    Returns
    -------
    SearchResult
        All points that tie in both the cost and the tie-breaker.
    """

    def select_cheapest_points(points: Floats) -> Floats:
        costs = compute_costs(points)
        return np.unique(points[np.all(costs == costs[np.lexsort(costs.T[::-1])[0]], axis=1)], axis=0)

    # The diagonal gives a first bound, without which nothing could be pruned.
    diagonal = np.clip(np.round(np.geomspace(1, upper.max(), 64))[:, None], lower, upper)
    points = np.vstack([start, diagonal])
    minima = select_cheapest_points(points[is_feasible(points)])
    has_cost = compute_costs(lower + np.eye(len(lower)))[:, 0] > compute_costs(lower)[0, 0]
    boxes, box_count = np.array([[lower, upper]]), 0
    while len(boxes) and box_count < MAX_BOX_COUNT:
        batch, boxes = boxes[-BATCH_SIZE:], boxes[:-BATCH_SIZE]
        box_count += len(batch)
        # A box's lower corner is its cheapest point, and its upper corner the most likely to be feasible.
        batch = batch[is_feasible(batch[:, 1])]
        is_solved = is_feasible(batch[:, 0])
        minima = select_cheapest_points(np.vstack([minima, batch[is_solved, 0], batch[:, 1]]))
        boxes = np.concatenate([boxes, _split_boxes(batch[~is_solved], has_cost)])
        (cost, tie_breaker), bounds = compute_costs(minima)[0], compute_costs(boxes[:, 0])
        boxes = boxes[(bounds[:, 0] < cost) | ((bounds[:, 0] == cost) & (bounds[:, 1] <= tie_breaker))]
    return SearchResult(minima, is_proven=not len(boxes))


def _split_boxes(boxes: Floats, has_cost: Flags) -> Floats:
    """Bisect each of `boxes`, shape (box, corner, dimension), along its widest dimension on a logarithmic scale.

    Dimensions without a cost are split last, because splitting them raises no box's lower bound.
    """
    widths = np.log(boxes[:, 1] / boxes[:, 0]) * np.where(has_cost, 1, 1e-9)
    rows, dimension = np.arange(len(boxes)), np.argmax(widths, axis=1)
    middle = np.floor(np.sqrt(boxes[rows, 0, dimension] * boxes[rows, 1, dimension]))
    below, above = boxes.copy(), boxes.copy()
    below[rows, 1, dimension], above[rows, 0, dimension] = middle, middle + 1
    return np.concatenate([above, below])
