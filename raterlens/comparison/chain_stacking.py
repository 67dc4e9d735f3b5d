"""Stacking over chains (Yao, Vehtari and Gelman 2022), for a fit whose chains stay in different modes.

The number of chains in a mode then says nothing about its posterior mass, so the pooled draws have arbitrary weights.
"""

from dataclasses import astuple

import numpy as np
from scipy.special import logsumexp, softmax

from raterlens.arrays import Floats
from raterlens.comparison.loo import PointwiseLoo, compute_psis_loo
from raterlens.comparison.stacking import compute_cross_fitted_weights


def compute_chain_stacked_loo(log_likelihood: Floats, relative_efficiency: Floats | None = None) -> PointwiseLoo:
    """Return the PSIS-LOO estimates of the best mixture of chains. The parameters are those of `compute_psis_loo`.

    A unit's weights come from the other folds. Fitted to the unit itself, they would favour this model in a ranking.
    """
    by_chain = [astuple(compute_psis_loo(chain[None], relative_efficiency)) for chain in log_likelihood]
    elpd, p_loo, pareto_k, mcse = np.stack(by_chain, axis=-1)  # each of shape (unit, chain)
    weights = compute_cross_fitted_weights(elpd, np.arange(len(elpd)))
    stacked, contributions = logsumexp(elpd, b=weights, axis=1), softmax(elpd + np.log(weights), axis=1)
    return PointwiseLoo(
        elpd=stacked,
        p_loo=logsumexp(elpd + p_loo, b=weights, axis=1) - stacked,
        pareto_k=np.vecdot(contributions, pareto_k),
        mcse=np.linalg.norm(contributions * mcse, axis=1),
    )
