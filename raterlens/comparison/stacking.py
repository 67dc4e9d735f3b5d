"""Stacking: the weights with which a mixture of models best predicts held-out units."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize

from raterlens.arrays import Floats, Ints
from raterlens.models.specification import MODELS

FOLD_COUNT = 10


def compute_stacks(elpd: Mapping[str, Floats]) -> dict[str, dict[str, float]]:
    """Return stacking weights by model for each stack: all models, each class count and each family.

    `elpd` has the pointwise ELPD of models of one kind.
    """
    members: dict[str, list[str]] = {"all": list(elpd)}
    mixtures = [MODELS[name] for name in elpd if MODELS[name].kind == "mix"]
    for model in sorted(mixtures, key=lambda model: model.class_count):
        members.setdefault(f"{model.class_count}-class", []).append(model.name)
    for model in mixtures:
        members.setdefault(model.family, []).append(model.name)
    return {
        stack: dict(
            zip(names, compute_stacking_weights(np.column_stack([elpd[n] for n in names])).tolist(), strict=True)
        )
        for stack, names in members.items()
    }


def compute_relative_density(elpd: Floats) -> Floats:
    """Return exp(`elpd`), shape (unit, model), scaled to a maximum of 1 for each unit.

    Unscaled, the density of a rater with many answers would underflow under every model.
    """
    return np.asarray(np.exp(elpd - elpd.max(axis=1, keepdims=True)))


def compute_cross_fitted_weights(elpd: Floats, unit_order: Ints) -> Floats:
    """Return each unit's weights, fitted to the other folds, in the shape (unit, model) of `elpd`.

    `unit_order` is a permutation of the units' indices, which assigns them to folds in turn.
    """
    folds = unit_order % FOLD_COUNT
    return np.array([compute_stacking_weights(elpd[folds != fold]) for fold in range(FOLD_COUNT)])[folds]


def compute_stacking_weights(elpd: Floats) -> Floats:
    """Return the weights that maximise the log score, from pointwise `elpd` of shape (unit, model)."""
    density = compute_relative_density(elpd)

    def compute_loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        mixture = density @ weights + 1e-300
        # The minimum over weights >= 0 sums to one, so the optimiser needs no equality constraint.
        return weights.sum() - np.log(mixture).mean(), 1 - (density / mixture[:, None]).mean(axis=0)

    model_count = elpd.shape[1]
    optimum = minimize(
        compute_loss_and_gradient,
        np.full(model_count, 1 / model_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-12, None)] * model_count,
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    return np.asarray(optimum.x / optimum.x.sum())
