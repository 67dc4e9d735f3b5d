"""The model of hierarchical stacking (Yao, Pirš, Vehtari and Gelman, 2022), sampled by stan/stacking/stacking.stan.

    weights of a unit = softmax(common logits + the logits of each group that it belongs to)
    log posterior = sum over units of log(weights . LOO densities) + log prior

The common logits are normal(0, COMMON_SD). The groups' logits are normal with mean zero and one half-normal(1) standard
deviation, which pools them.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, computed_field
from scipy.linalg import helmert
from scipy.special import softmax

from raterlens.arrays import Floats, Ints
from raterlens.comparison.stacking import compute_relative_density, compute_stacking_weights
from raterlens.errors import FitError
from raterlens.inference.chain_diagnostics import CHAIN_COUNT, compute_bfmi, compute_rhat_and_ess
from raterlens.inference.convergence import MAX_DIVERGENT_SHARE, MAX_RHAT, MIN_BFMI, MIN_ESS
from raterlens.inference.stan.toolchain import compile_program
from raterlens.language import _

STACKING_PROGRAM = "stacking"
COMMON_SD = 2.0
# The settings of each run, per chain. The next run replaces one that has not converged.
SAMPLER_SETTINGS: tuple[dict[str, Any], ...] = (
    {"iter_warmup": 300, "iter_sampling": 750, "adapt_delta": 0.9},
    {"iter_warmup": 600, "iter_sampling": 2000, "adapt_delta": 0.99},
)
BLOCK_SIZE = 1000  # units whose densities are held in memory at once


class StackingConvergence(BaseModel):
    """The worst diagnostics over all parameters. The limits are those of a model's fit."""

    draws: int  # of all chains together
    max_rhat: float
    min_ess: float
    min_bfmi: float
    divergences: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def converged(self) -> bool:
        has_mixed = self.max_rhat <= MAX_RHAT and self.min_ess >= MIN_ESS and self.min_bfmi > MIN_BFMI
        return has_mixed and self.divergences / self.draws < MAX_DIVERGENT_SHARE


class StackingModel:
    """The logits of each cell, which is a set of units that share all their groups.

    Parameters
    ----------
    elpd
        The pointwise leave-one-out ELPD, shape (unit, model).
    groups
        Zero-based group codes without gaps, shape (unit, covariate).
    """

    def __init__(self, elpd: Floats, groups: Ints) -> None:
        cells, self._cell = np.unique(groups, axis=0, return_inverse=True)
        self._density, self._group_counts = compute_relative_density(elpd), cells.max(axis=0) + 1
        # The prior is invariant under rotations of the orthonormal contrasts. Those used here diagonalise the Fisher
        # information at the plain stacking weights, so that the coefficients are nearly uncorrelated.
        columns = zip(self._group_counts, cells.T, strict=True)
        group_contrasts = np.hstack([helmert(count).T[codes] for count, codes in columns])
        group_information, rotation = np.linalg.eigh(group_contrasts.T * np.bincount(self._cell) @ group_contrasts)
        self._group_contrasts = group_contrasts @ rotation
        weights, model_contrasts = compute_stacking_weights(elpd), helmert(elpd.shape[1])
        joint = self._density * weights
        gradients = (joint / joint.sum(axis=1, keepdims=True) - weights) @ model_contrasts.T
        model_information, rotation = np.linalg.eigh(gradients.T @ gradients / len(elpd))
        self._model_contrasts = rotation.T @ model_contrasts
        self._information = np.outer(group_information.clip(0), model_information.clip(0))

    def draw_coefficients(
        self, rng: np.random.Generator, temporary_directory: Path | None = None
    ) -> tuple[Floats, StackingConvergence]:
        """Run NUTS, on one core, with each of SAMPLER_SETTINGS until the chains have converged.

        Return the last run's draws, shape (draw, 1 + group contrast, model contrast), and its diagnostics. Stan's files
        are written below `temporary_directory`, by default the system's.
        """
        for settings in SAMPLER_SETTINGS:
            coefficients, convergence = self._run_chains(settings, int(rng.integers(2**31)), temporary_directory)
            if convergence.converged:
                break
        return coefficients, convergence

    def iterate_weights(self, coefficients: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield the unit indices of each cell, with its model weights for `coefficients`, shape (draw, model)."""
        members = pd.Series(self._cell).groupby(self._cell).indices
        for cell, contrasts in enumerate(self._group_contrasts):
            logits = np.r_[1, contrasts] @ coefficients @ self._model_contrasts
            yield np.asarray(members[cell]), softmax(logits, axis=1)

    def compute_loo_density(self, coefficients: Floats) -> Floats:
        """Return each unit's leave-one-out mixture density, relative to its best model's, shape (unit,).

        Plain importance sampling suffices, because one unit has little influence on the weights.
        """
        density = np.empty(len(self._cell))
        for units, weights in self.iterate_weights(coefficients):
            for block in np.split(units, range(BLOCK_SIZE, len(units), BLOCK_SIZE)):
                density[block] = 1 / np.mean(1 / (self._density[block] @ weights.T), axis=1)
        return density

    def _run_chains(
        self, settings: dict[str, Any], seed: int, temporary_directory: Path | None
    ) -> tuple[Floats, StackingConvergence]:
        # Readers of results import this module, and do not need CmdStanPy.
        from cmdstanpy import CmdStanModel, disable_logging, write_stan_json

        program = CmdStanModel(exe_file=compile_program(STACKING_PROGRAM))
        with tempfile.TemporaryDirectory(dir=temporary_directory) as directory, disable_logging():
            data_path = str(Path(directory, "data.json"))
            write_stan_json(data_path, self._build_stan_data())
            try:
                fit = program.sample(
                    data=data_path,
                    chains=CHAIN_COUNT,
                    parallel_chains=1,
                    seed=seed,
                    output_dir=directory,
                    show_progress=False,
                    **settings,
                )
            except RuntimeError as error:
                raise FitError(_("Stan stopped before the stacking weights were complete.")) from error
            variables, statistics = fit.stan_variables(), fit.method_variables()
        coefficients = np.concatenate([variables["common"][:, None], variables["coefficients"]], axis=1)
        parameters = np.column_stack([coefficients.reshape(len(coefficients), -1), variables["group_sd"]])
        rhat, ess = compute_rhat_and_ess(parameters)
        return coefficients, StackingConvergence(
            draws=len(coefficients),
            max_rhat=rhat.max(),
            min_ess=ess.min(),
            min_bfmi=compute_bfmi(statistics["energy__"].T).min(),
            divergences=int(statistics["divergent__"].sum()),
        )

    def _build_stan_data(self) -> dict[str, Any]:
        return {
            "unit_count": self._density.shape[0],
            "model_count": self._density.shape[1],
            "cell_count": self._group_contrasts.shape[0],
            "contrast_count": self._group_contrasts.shape[1],
            "density": self._density,
            "cell": self._cell + 1,
            "group_contrasts": self._group_contrasts,
            "model_contrasts": self._model_contrasts,
            "information": self._information,
            "common_sd": COMMON_SD,
            "inverse_group_count_sum": np.sum(1 / self._group_counts),
        }
