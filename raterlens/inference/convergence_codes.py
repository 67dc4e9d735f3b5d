"""The typed codes of a convergence check. Readers of results import them without loading ArviZ."""

from typing import Literal

from raterlens.messages import Message

ConvergenceFailure = Literal["high_rhat", "low_ess", "divergences", "low_bfmi"]
ParameterKind = Literal[
    "class shares",
    "thresholds",
    "easiness",
    "loadings",
    "standard deviations",
    "target scores",
    "regression coefficients",
    "correlations",
]


class NotConverged(Message):
    """The failed checks of a fit, with the fields of its `ConvergenceResult` that they refer to."""

    code: Literal["not_converged"] = "not_converged"
    failures: list[ConvergenceFailure]
    worst: ParameterKind
    max_rhat: float
    min_ess: float
    min_bfmi: float | None
    divergences: int
    draws: int
    has_weakly_identified_class: bool
