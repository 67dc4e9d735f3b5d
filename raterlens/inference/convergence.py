"""Convergence diagnostics of a fit: R-hat, effective sample size, divergences and E-BFMI."""

from typing import NamedTuple

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from raterlens.arrays import Flags, Floats, Ints
from raterlens.inference.chain_diagnostics import (
    CHAIN_COUNT,
    UNDEFINED_ESS,
    UNDEFINED_RHAT,
    compute_bfmi,
    compute_rhat_and_ess,
    compute_within_chain_rhat_and_ess,
)
from raterlens.inference.convergence_codes import ConvergenceFailure, NotConverged, ParameterKind
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
MIN_BFMI = 0.2


class ConvergenceResult(BaseModel):
    """The worst diagnostics of a fit.

    A class that the data do not support has no stable identity, so its parameters may never converge. Predictions
    need only the *label-invariant* quantities, whose diagnostics are stated separately.
    """

    draws: int  # of all chains together
    max_rhat: float  # this and `min_ess` are over all structural parameters and target scores
    min_ess: float
    # Stored job outcomes may lack these two.
    invariant_rhat: float = UNDEFINED_RHAT
    invariant_ess: float = UNDEFINED_ESS
    # If true, the log likelihood meets the limits only within each chain, if at all, and counts so in the two above.
    has_unequal_likelihoods: bool = False
    min_bfmi: float | None  # None if the engine reports no sampler statistics
    divergences: int
    worst: ParameterKind  # the kind of parameter with the largest R-hat
    # The following fields control further sampling and do not affect `converged` or `is_usable`.
    min_acceptance: float | None  # the lowest mean acceptance rate of any chain
    # Stored job outcomes may use the later aliases.
    has_unsupported_class: bool = Field(
        validation_alias=AliasChoices("has_unsupported_class", "has_weakly_identified_class", "has_hazy_class")
    )

    @property
    def divergent_share(self) -> float:
        return self.divergences / self.draws

    @property
    def has_excess_divergences(self) -> bool:
        return self.divergent_share >= MAX_DIVERGENT_SHARE

    @property
    def required_draw_ratio(self) -> float:
        """The estimated ratio of required to present draws, given that R-hat - 1 and 1 / ESS fall as 1 / draws."""
        return max((self.max_rhat - 1) / (MAX_RHAT - 1), MIN_ESS / self.min_ess)

    @property
    def failures(self) -> list[ConvergenceFailure]:
        has_passed: dict[ConvergenceFailure, bool] = {
            "high_rhat": self.max_rhat <= MAX_RHAT,
            "low_ess": self.min_ess >= MIN_ESS,
            "divergences": not self.has_excess_divergences,
            "low_bfmi": self.min_bfmi is None or self.min_bfmi > MIN_BFMI,
        }
        return [failure for failure in has_passed if not has_passed[failure]]

    @property
    def converged(self) -> bool:
        return not self.failures

    @property
    def is_usable(self) -> bool:
        """Whether the fit may be ranked, stacked and scored: it has converged, or its invariant quantities have."""
        return self.converged or self.select_invariant_diagnostics().converged

    @property
    def needs_chain_stacking(self) -> bool:
        """Whether the fit is usable only because each chain may predict from a mode of its own."""
        return self.has_unequal_likelihoods and self.is_usable and not self.converged

    def select_invariant_diagnostics(self) -> "ConvergenceResult":
        """Return a copy whose R-hat and ESS are those of the label-invariant quantities."""
        return self.model_copy(update={"max_rhat": self.invariant_rhat, "min_ess": self.invariant_ess})

    def list_warnings(self) -> list[NotConverged]:
        """Return one message with all failures, or none if the fit is usable."""
        if self.is_usable:
            return []
        diagnostics = self.model_dump(include=set(NotConverged.model_fields))
        # The message's parameter names are part of the stored format.
        return [
            NotConverged(failures=self.failures, has_weakly_identified_class=self.has_unsupported_class, **diagnostics)
        ]


def check_convergence(
    layout: RatingLayout,
    draws: Parameters,
    statistics: dict[str, Floats],
    scores: Floats | None = None,
    log_likelihood: Floats | None = None,
    has_unsupported_class: bool = False,
) -> ConvergenceResult:
    """Compute the convergence diagnostics of `CHAIN_COUNT` concatenated chains.

    Parameters
    ----------
    layout
        The index arrays of the fitted model.
    draws
        The draws of one chain after another, with aligned classes.
    statistics
        The sampler statistics per draw, by Stan's column names. Empty if the engine has none.
    scores
        The target scores, shape (draw, target). Defaults to the targets' random effects.
    log_likelihood
        A sum of raters' marginal log likelihoods per draw, which stands in for the class parameters among the
        label-invariant quantities. It may differ between chains, since it is used only to predict, and chains can be
        stacked for that. If None, the invariant diagnostics include the class parameters.
    has_unsupported_class
        Copied to the result.

    Returns
    -------
    ConvergenceResult
        The diagnostics, whose `failures` are empty if the fit has converged.
    """
    if scores is None:
        scores = np.hstack([draws.effects[:, layout.get_level_slice(int(m))] for m in layout.target_effect_indices])
    by_class = _find_worst_diagnostics(
        ("class shares", draws.shares),
        ("thresholds", draws.thresholds[:, :, layout.is_threshold] + draws.easiness[..., None]),
        ("easiness", np.column_stack([draws.easiness, draws.population_mean])),
        ("standard deviations", draws.sd_rater),
        # Leniency's loadings trade off against the classes' item locations, so they depend on how a class is split.
        ("loadings", draws.loadings[:, RATER]),
    )
    shared = _find_worst_diagnostics(
        ("loadings", draws.loadings[:, [POSITION, RESIDUAL]]),
        ("standard deviations", np.column_stack([draws.sd_effects, draws.sd_residual])),
        ("target scores", scores),
        ("regression coefficients", np.hstack([draws.effects[:, layout.coefficients], draws.regression])),
        ("regression coefficients", draws.selection_coefficients[:, :1]),
        ("standard deviations", draws.selection_coefficients[:, 1:]),
        ("correlations", draws.correlations),
    )
    over_classes, has_unequal_likelihoods = by_class, False
    if log_likelihood is not None:
        easiness = np.vecdot(draws.shares, layout.compute_weighted_easiness(draws))
        rater_variance = np.vecdot(draws.shares, draws.sd_rater**2 + layout.compute_class_offsets(draws) ** 2)
        likelihood = _find_worst_diagnostics(("easiness", log_likelihood))
        if has_unequal_likelihoods := any(each.rhat > MAX_RHAT or each.ess < MIN_ESS for each in likelihood):
            likelihood = [_WorstDiagnostics("easiness", *compute_within_chain_rhat_and_ess(log_likelihood))]
        over_classes = likelihood + _find_worst_diagnostics(("easiness", np.column_stack([easiness, rater_variance])))
    by_chain = {name: values.reshape(CHAIN_COUNT, -1) for name, values in statistics.items()}
    worst = max(shared + by_class, key=lambda each: each.rhat)
    return ConvergenceResult(
        draws=len(draws),
        max_rhat=worst.rhat,
        min_ess=min(each.ess for each in shared + by_class),
        invariant_rhat=max(each.rhat for each in shared + over_classes),
        invariant_ess=min(each.ess for each in shared + over_classes),
        has_unequal_likelihoods=has_unequal_likelihoods,
        min_bfmi=compute_bfmi(by_chain["energy__"]).min() if statistics else None,
        min_acceptance=by_chain["accept_stat__"].mean(axis=1).min() if statistics else None,
        has_unsupported_class=has_unsupported_class,
        divergences=int(statistics["divergent__"].sum()) if statistics else 0,
        worst=worst.kind,
    )


class _WorstDiagnostics(NamedTuple):
    kind: ParameterKind
    rhat: float
    ess: float


def _find_worst_diagnostics(*quantities: tuple[ParameterKind, Floats]) -> list[_WorstDiagnostics]:
    """Return the worst diagnostics of each of `quantities`, which have draws on the first axis, unless it is fixed."""
    worst = []
    for kind, values in quantities:
        flat = values.reshape(len(values), -1)
        if (is_varying := find_varying_columns(flat)).any():
            rhat, ess = (each[is_varying] for each in compute_rhat_and_ess(flat))
            worst.append(_WorstDiagnostics(kind, rhat.max(), ess.min()))
    return worst


def select_thinned_indices(draws: Parameters, per_chain: int) -> Ints:
    """Return the indices of at most `per_chain` evenly spaced draws from each chain."""
    length = len(draws) // CHAIN_COUNT
    offsets = np.linspace(0, length - 1, min(per_chain, length)).astype(int)
    return np.ravel(length * np.arange(CHAIN_COUNT)[:, None] + offsets)


def find_varying_columns(values: Floats) -> Flags:
    """Return a mask of the columns of `values`, shape (draw, column), whose range exceeds 1e-6.

    This excludes fixed parameters. A column that is constant only within each chain is still included.
    """
    return np.asarray(np.ptp(values, axis=0) > 1e-6)
