"""Hierarchical stacking of the models in stored results."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from raterlens.comparison.hierarchical_stacking import (
    MAX_STACKING_COVARIATES,
    HierarchicalStacking,
    fit_hierarchical_stacking,
)
from raterlens.comparison.unit_covariates import UnitCovariate
from raterlens.comparison.unit_groups import UnitGroup
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.results.stored_results import Results


def list_stacked_models(results: Results) -> list[str]:
    """Return the converged models of the recommended kind, or an empty list if there are fewer than two."""
    models = list(results.summary.stacking.get("all", ()))
    return models if len(models) > 1 else []


def fit_stored_stacking(
    results: Results,
    names: Sequence[str],
    format_group: Callable[[UnitGroup], str],
    temporary_directory: Path | None = None,
) -> HierarchicalStacking:
    """Fit hierarchical stacking to the stored pointwise ELPD, with the seed of the analysis.

    Parameters
    ----------
    results
        A finished analysis.
    names
        The covariates with which the weights vary. Their order has no effect.
    format_group
        Returns the label of a group of units.
    temporary_directory
        The parent of Stan's files. By default, the system's temporary directory.

    Returns
    -------
    HierarchicalStacking
        The weights by group, and their gain in ELPD over plain stacking.

    Raises
    ------
    InputError
        As `select_stacking_covariates` does.
    ToolchainError, FitError
        If the Stan program cannot be compiled, or stops early.
    """
    covariates, models = select_stacking_covariates(results, names), list_stacked_models(results)
    loo, record = results.summary.models[models[0]].loo, results.summary.record
    assert loo is not None
    return fit_hierarchical_stacking(
        {model: results.load_pointwise_elpd(model) for model in models},
        covariates,
        loo.unit,
        record.interval,
        np.random.default_rng(record.seed),
        format_group,
        temporary_directory,
    )


def select_stacking_covariates(results: Results, names: Sequence[str]) -> list[UnitCovariate]:
    """Return the covariates `names`, in their stored order.

    Raise InputError if fewer than two models were compared, or `names` are not 1 to MAX_STACKING_COVARIATES stored
    covariates.
    """
    if not (models := list_stacked_models(results)):
        raise InputError(_("Hierarchical stacking needs two or more converged models that were compared."))
    covariates = {covariate.name: covariate for covariate in results.load_unit_covariates(models[0]).covariates}
    if unknown := [name for name in names if name not in covariates]:
        message = _("The weights cannot vary with '{name}'. They can with: {choices}.")
        raise InputError(message.format(name=unknown[0], choices=", ".join(covariates) or _("nothing in these data")))
    if not 1 <= len(set(names)) <= MAX_STACKING_COVARIATES:
        raise InputError(_("Choose from 1 to {most} characteristics.").format(most=MAX_STACKING_COVARIATES))
    return [covariate for name, covariate in covariates.items() if name in names]
