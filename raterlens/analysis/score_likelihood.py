"""The parts of scoring that compute the marginal likelihood of the draws, and cross-validate it."""

from typing import Any

from raterlens.analysis.cross_validation import build_pointwise_likelihood, cross_validate_model
from raterlens.analysis.notes import list_fit_notes
from raterlens.analysis.score_parts import ScorePart
from raterlens.analysis.step_context import AnalysisContext
from raterlens.diagnostics.draws_file import write_draws
from raterlens.inference.convergence import select_thinned_indices
from raterlens.inference.quadrature.marginals import Marginals, compute_marginals
from raterlens.inference.stan.arrays_file import load_arrays, save_arrays

# Draws per chain. Thinned draws are nearly independent, so more draws would barely reduce the Monte Carlo error.
LOO_DRAWS, CLASS_DRAWS = 250, 50
MARGINALS_FILE = "marginals.npz"


def write_marginals(context: AnalysisContext) -> dict[str, Any]:
    """Write the quadrature's results for `load_marginals`, and return its field of `ModelSummary`."""
    draws = context.load_fit().draws
    draws = draws[select_thinned_indices(draws, LOO_DRAWS if context.workspace.options.loo else CLASS_DRAWS)]
    marginals = compute_marginals(context.posterior, draws, context.on_progress)
    save_arrays(context.output_directory / MARGINALS_FILE, marginals)
    return {"quadrature_error": marginals.error}


def load_marginals(context: AnalysisContext) -> Marginals:
    return load_arrays(context.get_score_directory(ScorePart.MARGINALS) / MARGINALS_FILE, Marginals)


def write_cross_validation(context: AnalysisContext) -> dict[str, Any]:
    """Write draws.nc and, if LOO is requested, its tables. Return the fields of `ModelSummary` for LOO and notes."""
    posterior, pointwise, loo = context.posterior, None, None
    if context.workspace.options.loo:
        pointwise = build_pointwise_likelihood(posterior, load_marginals(context).log_likelihood)
        loo = cross_validate_model(context, pointwise)
    fit = context.load_fit()
    indices = select_thinned_indices(fit.draws, LOO_DRAWS)
    write_draws(posterior, fit.draws, fit.statistics, indices, pointwise, context.output_directory / "draws.nc")
    return {"loo": loo, "notes": list_fit_notes(posterior, fit.mode_gap, loo, context.step.stacks_chains)}
