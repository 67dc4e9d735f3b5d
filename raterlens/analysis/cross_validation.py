"""Measures of predictive accuracy for the score step: leave-one-out cross-validation and DIC."""

import numpy as np
import pandas as pd

from raterlens.analysis.step_context import AnalysisContext
from raterlens.arrays import Flags, Floats
from raterlens.comparison.chain_stacking import compute_chain_stacked_loo
from raterlens.comparison.exact_loo import compute_exact_elpd
from raterlens.comparison.loo import (
    MAX_K_THRESHOLD,
    WARNING_K,
    PointwiseLoo,
    compute_k_threshold,
    compute_psis_loo,
    compute_total_and_se,
)
from raterlens.comparison.unit_covariates import write_unit_covariates
from raterlens.diagnostics.draws_file import PointwiseLikelihood
from raterlens.inference.chain_diagnostics import CHAIN_COUNT, compute_mean_ess
from raterlens.inference.quadrature.marginals import Marginals, get_loo_unit
from raterlens.models.posterior import Posterior
from raterlens.research.answers import Dic
from raterlens.results.summary import LooSummary
from raterlens.tables import write_table


def cross_validate_model(context: AnalysisContext, pointwise: PointwiseLikelihood) -> LooSummary:
    """Run PSIS-LOO, write its pointwise table and the units' covariates, and return the summary."""
    log_likelihood, order = pointwise.log_likelihood, pointwise.order
    efficiency = compute_mean_ess(np.exp(log_likelihood - log_likelihood.max(axis=0))) / len(log_likelihood)
    by_chain = log_likelihood.reshape(CHAIN_COUNT, -1, log_likelihood.shape[1])
    if context.step.stacks_chains:
        loo, k_threshold = compute_chain_stacked_loo(by_chain, efficiency), compute_k_threshold(by_chain.shape[1])
    else:
        loo, k_threshold = compute_psis_loo(by_chain, efficiency), compute_k_threshold(len(log_likelihood))
    columns = {
        "elpd": loo.elpd,
        "p_loo": loo.p_loo,
        "pareto_k": loo.pareto_k,
        "refitted": _refit_unreliable_units(context, loo, k_threshold),
    }
    table = pd.DataFrame({"unit": pointwise.units} | {name: values[order] for name, values in columns.items()})
    write_table(table, context.output_directory / "pointwise_loo.table")
    write_unit_covariates(context.posterior, context.output_directory / "unit_covariates.json")
    (elpd, se), (p_loo, p_loo_se) = compute_total_and_se(loo.elpd), compute_total_and_se(loo.p_loo)
    flagged = table[table["pareto_k"] > k_threshold].sort_values("pareto_k", ascending=False)
    return LooSummary(
        unit=get_loo_unit(context.posterior),
        units=len(table),
        draws=len(log_likelihood),
        elpd=elpd,
        se=se,
        mcse=np.sqrt(np.sum(loo.mcse**2)),
        p_loo=p_loo,
        p_loo_se=p_loo_se,
        p_true=context.posterior.free_parameter_count,
        k_above_05=int(np.sum(loo.pareto_k > WARNING_K)),
        k_above_07=int(np.sum(loo.pareto_k > MAX_K_THRESHOLD)),
        k_threshold=k_threshold,
        flagged=flagged["unit"].tolist(),
        refitted=flagged.loc[flagged["refitted"], "unit"].tolist(),
    )


def _refit_unreliable_units(context: AnalysisContext, loo: PointwiseLoo, k_threshold: float) -> Flags:
    """Replace the values in `loo` by exact ones where Pareto k exceeds `k_threshold`, and return those units' mask.

    At most `options.refits` units are refitted, highest k first. A refit that does not mix is discarded.
    """
    is_refitted = np.zeros(len(loo.elpd), dtype=bool)
    for unit in np.argsort(-loo.pareto_k)[: context.workspace.options.refits]:
        if loo.pareto_k[unit] > k_threshold and (
            exact := compute_exact_elpd(context.engine, context.posterior, unit, context.rng, context.output_directory)
        ):
            loo.p_loo[unit] += loo.elpd[unit] - exact.elpd
            loo.elpd[unit], loo.mcse[unit], is_refitted[unit] = exact.elpd, exact.mcse, True
    return is_refitted


def build_pointwise_likelihood(posterior: Posterior, log_likelihood: Floats) -> PointwiseLikelihood:
    """Label and order the columns of `log_likelihood`, shape (draw, unit)."""
    target, rater = posterior.ratings.target, posterior.ratings.rater
    if rater and get_loo_unit(posterior) == "rater":
        return PointwiseLikelihood(log_likelihood, np.arange(rater.size), list(rater.labels))
    # Ratings are restored to the file's order, which is the same for all models.
    names = [f"rating {row + 1} ({target.labels[code]})" for row, code in enumerate(target.codes)]
    return PointwiseLikelihood(log_likelihood, np.argsort(posterior.layout.row), names)


def compute_dic(marginals: Marginals) -> Dic:
    mean_deviance = -2 * marginals.log_likelihood.sum(axis=1, dtype=float).mean()
    effective_count = mean_deviance + 2 * marginals.at_mean
    return Dic(dic=mean_deviance + effective_count, effective_parameters=effective_count)
