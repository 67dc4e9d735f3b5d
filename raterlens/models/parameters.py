"""The parameters of a model, for one draw or, along a leading axis, for many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from raterlens.arrays import Floats, Ints

POSITION, RATER, RESIDUAL = range(3)


@dataclass(frozen=True)
class Parameters:
    """The parameters of the linear predictor and the response function.

    eta = loadings[POSITION] * position + loadings[RATER] * leniency + loadings[RESIDUAL] * residual.
    A factor that the design lacks has loadings of 0 and a standard deviation of 1. Differences between the sources'
    residual standard deviations are part of the residual's loadings. `sd_rater` is that of leniency around its prior
    mean, which is 0 without selection.
    """

    shares: Floats  # (class,)
    thresholds: Floats  # (class, item, threshold), uncentred; infinite past an item's last
    loadings: Floats  # (factor, item); each factor's product is 1
    sd_effects: Floats  # (effect,)
    sd_rater: Floats  # (class,)
    sd_residual: Floats  # ()
    effects: Floats  # (level,): the covariates' coefficients, then the levels of all random effects
    population_mean: Floats  # (), on a calibration's scale; 0 without one
    correlations: Floats = field(default_factory=lambda: np.empty(0))  # (pair of sources,), of target effects
    regression: Floats = field(default_factory=lambda: np.empty(0))  # of pupils' outcomes; see PupilDesign
    # Both are empty without selection. selection = slope * target effect + N(0, sd); see `RatingLayout`.
    selection: Floats = field(default_factory=lambda: np.empty(0))  # (target,)
    selection_coefficients: Floats = field(default_factory=lambda: np.empty(0))  # (2,): slope and sd

    def __post_init__(self) -> None:
        # The empty defaults need the axis of draws, if there is one.
        for name in ("correlations", "regression", "selection", "selection_coefficients"):
            if not getattr(self, name).size:
                object.__setattr__(self, name, np.empty((*self.shares.shape[:-1], 0)))

    @property
    def class_count(self) -> int:
        return int(self.shares.shape[-1])

    @property
    def easiness(self) -> Floats:
        """Minus the mean of each class's thresholds."""
        return np.asarray(-np.mean(self.thresholds, axis=(-2, -1), where=np.isfinite(self.thresholds)))

    @property
    def threshold_variance(self) -> Floats:
        """The sample variance of each class's thresholds."""
        is_threshold = np.isfinite(self.thresholds)
        squares = np.sum((self.thresholds + self.easiness[..., None, None]) ** 2, axis=(-2, -1), where=is_threshold)
        return np.asarray(squares / np.maximum(is_threshold.sum(axis=(-2, -1)) - 1, 1))

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, draws: int | slice | Ints) -> "Parameters":
        return self._map_arrays(lambda values: values[draws])

    def average_draws(self) -> "Parameters":
        return self._map_arrays(lambda values: values.mean(axis=0))

    def to_dict(self) -> dict[str, Floats]:
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}

    def thin_draws(self, count: int) -> "Parameters":
        """Return `count` evenly spaced draws."""
        return self[np.linspace(0, len(self) - 1, count).astype(int)]

    def permute_classes(self, order: Ints) -> "Parameters":
        """Return draws in which class c of draw d is the former class `order[d, c]`."""
        draw = np.arange(len(self))[:, None]
        permuted = {name: getattr(self, name)[draw, order] for name in ("shares", "thresholds", "sd_rater")}
        return Parameters(**self.to_dict() | permuted)

    @staticmethod
    def concatenate(parts: Sequence["Parameters"]) -> "Parameters":
        return Parameters(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in parts[0].to_dict()})

    @staticmethod
    def stack(points: Sequence["Parameters"]) -> "Parameters":
        """Stack single draws along a new leading axis."""
        return Parameters.concatenate([point._map_arrays(lambda values: np.asarray(values)[None]) for point in points])

    def _map_arrays(self, function: Callable[[Floats], Floats]) -> "Parameters":
        return Parameters(**{name: function(values) for name, values in self.to_dict().items()})


FACTOR_NAMES = ("target", "rater", "residual")
