"""Hierarchical stacking: model weights that vary with covariates of the raters.

`unit_groups` turns each covariate into groups, and `stacking_model` states the model. The gain is the ELPD of units
that did not set the weights, less that of plain stacking in ten-fold cross-validation. Intervals and standard errors
take the units as independent and their LOO values as exact, so they are too narrow where the unit is the rating and one
rater gave many.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from raterlens.arrays import Floats
from raterlens.comparison.loo import MIN_ELPD_GAIN, compute_total_and_se
from raterlens.comparison.stacking import (
    compute_cross_fitted_weights,
    compute_relative_density,
    compute_stacking_weights,
)
from raterlens.comparison.stacking_model import StackingConvergence, StackingModel
from raterlens.comparison.unit_covariates import UnitCovariate
from raterlens.comparison.unit_groups import UnitGroup, group_units
from raterlens.estimates import Estimate

MAX_STACKING_COVARIATES = 4


class StackingGroup(BaseModel):
    """The stacking weights of the units in one group of one covariate."""

    covariate: str
    group: str  # the label of `members`
    members: UnitGroup
    units: int
    weights: dict[str, Estimate]  # by model: the mean over the group's units
    against_others: dict[str, Estimate]  # by model: that mean minus the mean over all other units


class HierarchicalStacking(BaseModel):
    """Stacking weights by group, with their gain in ELPD over plain stacking."""

    unit: Literal["rater", "rating"]
    units: int
    missing: dict[str, int]  # units without a value, by covariate; they form a separate group
    plain_weights: dict[str, float]
    groups: list[StackingGroup]
    gain: float  # in ELPD over plain stacking, both evaluated on held-out units
    gain_se: float
    helps: bool  # the chains have converged, and the gain is above 4 and above two standard errors
    convergence: StackingConvergence


def fit_hierarchical_stacking(
    elpd: Mapping[str, Floats],
    covariates: Sequence[UnitCovariate],
    unit: Literal["rater", "rating"],
    interval: float,
    rng: np.random.Generator,
    format_group: Callable[[UnitGroup], str],
    temporary_directory: Path | None = None,
) -> HierarchicalStacking:
    """Fit stacking weights that vary by group, and compare them with plain stacking out of sample.

    Parameters
    ----------
    elpd
        Pointwise leave-one-out ELPD by model, shape (unit,).
    covariates
        The covariates whose groups the weights vary with.
    unit
        The unit that was left out.
    interval
        The probability of the weights' central intervals.
    rng
        The generator for the posterior draws and the cross-validation folds.
    format_group
        Returns the label of a group.
    temporary_directory
        The parent of Stan's files. By default, the system's temporary directory.

    Returns
    -------
    HierarchicalStacking
        The groups are in the order of `covariates`.

    Raises
    ------
    ToolchainError
        If the Stan program cannot be compiled.
    FitError
        If Stan stops early.
    """
    pointwise = np.column_stack(list(elpd.values()))
    codes, unit_groups = zip(*map(group_units, covariates), strict=True)
    model = StackingModel(pointwise, np.column_stack(codes))
    draws, convergence = model.draw_coefficients(rng, temporary_directory)
    gains = np.log(model.compute_loo_density(draws)) - np.log(_cross_validate_stacking(pointwise, rng))
    gain, gain_se = compute_total_and_se(gains)

    def summarize_by_model(values: Floats) -> dict[str, Estimate]:
        return {name: Estimate.from_draws(column, interval) for name, column in zip(elpd, values.T, strict=True)}

    # Sums of the weights over units, by covariate: (group, draw, model).
    sums = [np.zeros((len(each), len(draws), len(elpd))) for each in unit_groups]
    for units, weights in model.iterate_weights(draws):
        for covariate_sums, covariate_codes in zip(sums, codes, strict=True):
            covariate_sums[covariate_codes[units[0]]] += len(units) * weights
    groups = [
        StackingGroup(
            covariate=covariate.name,
            group=format_group(members),
            members=members,
            units=count,
            weights=summarize_by_model(group_sum / count),
            against_others=summarize_by_model(
                group_sum / count - (sums[index].sum(axis=0) - group_sum) / max(len(pointwise) - count, 1)
            ),
        )
        for index, covariate in enumerate(covariates)
        for members, count, group_sum in zip(unit_groups[index], np.bincount(codes[index]), sums[index], strict=True)
    ]
    return HierarchicalStacking(
        unit=unit,
        units=len(pointwise),
        missing={covariate.name: covariate.missing_count for covariate in covariates},
        plain_weights=dict(zip(elpd, compute_stacking_weights(pointwise).tolist(), strict=True)),
        groups=groups,
        gain=gain,
        gain_se=gain_se,
        helps=convergence.converged and gain > max(MIN_ELPD_GAIN, 2 * gain_se),
        convergence=convergence,
    )


def build_weights_table(stacking: HierarchicalStacking) -> pd.DataFrame:
    """Return the weights and their intervals, with one row per group and model."""
    rows = [
        (group.covariate, group.group, group.units, model, weight.mean, weight.lower, weight.upper)
        for group in stacking.groups
        for model, weight in group.weights.items()
    ]
    return pd.DataFrame(rows, columns=["covariate", "group", "units", "model", "weight", "lower", "upper"])


def _cross_validate_stacking(elpd: Floats, rng: np.random.Generator) -> Floats:
    """Return each unit's relative density under plain stacking weights fitted to the other folds."""
    weights = compute_cross_fitted_weights(elpd, rng.permutation(len(elpd)))
    return np.asarray(np.sum(compute_relative_density(elpd) * weights, axis=1))
