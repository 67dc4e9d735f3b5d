"""A single-chain fit, for tasks that need a few quantities from many fits."""

from dataclasses import replace

from raterlens.arrays import Floats
from raterlens.errors import FitError
from raterlens.inference.engine import QuantityFunction
from raterlens.inference.stan.tuning import Tuner, count_pilots, select_best_pilot

MAX_REFIT_ATTEMPTS = 4


def refit_model(tuner: Tuner, compute_quantities: QuantityFunction, draw_count: int, min_ess: int) -> Floats | None:
    """Return `compute_quantities` of one chain with `draw_count` draws, shape (quantity, draw).

    Return None on a FitError, or if some ESS is below `min_ess` in each of MAX_REFIT_ATTEMPTS attempts.
    """
    from arviz_stats.base import array_stats  # slow to import, and no other step needs it

    try:
        pilots = [tuner.run_pilot(start, lambda _: None) for start in range(count_pilots(tuner.posterior.model))]
        tuning, state = tuner.tune_single_chain(select_best_pilot(pilots))
        # Slow mixing correlates with uninformative data, so discarding such fits without a retry would bias the
        # results.
        for extra_depth in range(MAX_REFIT_ATTEMPTS):
            scaled_tuning = replace(tuning, step_size=tuning.step_size * 0.7**extra_depth)
            run = tuner.draw_samples(scaled_tuning, state, draw_count, extra_depth)
            quantities, state = compute_quantities(run.draws), run.last
            if array_stats.ess(quantities[:, None]).min() >= min_ess:
                return quantities
    except FitError:
        return None
    return None
