"""Plain English text about one model of a running analysis, for the command line."""

from raterlens.presentation.console import format_estimate
from raterlens.results.summary import ModelSummary


def describe_preliminary_model(name: str, fit: ModelSummary) -> str:
    """Return one line with the convergence of `fit` and, if it is usable, its reliability."""
    status = "converged" if fit.converged else "usable for scores" if fit.usable else "NOT converged"
    rhat, ess = fit.decisive_rhat_and_ess
    reliability = f", reliability {format_estimate(fit.reliability)}" if fit.usable and fit.reliability else ""
    return f"{name} is done, but not yet compared: {status} (R-hat {rhat:.3f}, ESS {ess:.0f}){reliability}."
