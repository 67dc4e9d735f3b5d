"""Covariates as the columns of a regression, on the ratings or on pupils."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.ratings import Covariate
from raterlens.errors import InputError
from raterlens.language import _

MAX_PREDICTOR_COUNT = 60
MIN_UNIQUE_VARIANCE = 1e-3  # the fraction of a column's variance that the other columns must not explain


@dataclass(frozen=True)
class PredictorColumn:
    covariate: str
    level: str | None = None  # of a categorical covariate, whose first level has no column
    unit: float = 1.0  # the change in a numeric covariate per unit of the column


@dataclass(frozen=True)
class Predictors:
    """A design matrix with centred columns, of which the numeric ones have unit variance.

    A missing value is imputed with the mean. A missingness indicator would absorb the score of a target whose
    ratings are the only ones with missing values.
    """

    matrix: Floats  # (row, column)
    columns: tuple[PredictorColumn, ...] = ()
    covariates: tuple[Covariate, ...] = ()

    @classmethod
    def from_covariates(cls, covariates: Sequence[Covariate], row_count: int) -> "Predictors":
        """Encode `covariates` as columns; raise InputError if one is constant or collinear, or there are too many."""
        pairs = [pair for covariate in covariates for pair in _encode_covariate(covariate)]
        if len(pairs) > MAX_PREDICTOR_COUNT:
            raise InputError(
                _("These covariates need {count} coefficients, and the limit is {limit}.").format(
                    count=len(pairs), limit=MAX_PREDICTOR_COUNT
                )
            )
        matrix = np.column_stack([np.empty((row_count, 0)), *(values for _c, values in pairs)])
        predictors = cls(matrix, tuple(column for column, _v in pairs), tuple(covariates))
        predictors._require_independence()
        return predictors

    @property
    def names(self) -> list[str]:
        return [f"{column.covariate}: {column.level}" if column.level else column.covariate for column in self.columns]

    def select_rows(self, rows: Ints) -> "Predictors":
        """Return the subset `rows` without rescaling the columns, so that coefficients keep their meaning."""
        return replace(self, matrix=self.matrix[rows])

    def find_columns(self, names: Sequence[str]) -> Ints:
        """Return the indices of the columns that encode the covariates `names`."""
        return np.flatnonzero([column.covariate in names for column in self.columns])

    def is_constant_within_levels(self, codes: Ints) -> Flags:
        """Return, by column, whether it is constant within each level of the grouping `codes`."""
        first_rows = np.unique(codes, return_index=True)[1]
        return np.asarray(np.all(self.matrix == self.matrix[first_rows][codes], axis=0))

    def count_level_contrasts(self, codes: Ints) -> int:
        """Return the rank of the centred columns that are constant within each level of `codes`; 0 for none."""
        level_rows = self.matrix[np.unique(codes, return_index=True)[1]][:, self.is_constant_within_levels(codes)]
        return int(np.linalg.matrix_rank(level_rows - level_rows.mean(axis=0))) if level_rows.size else 0

    def _require_independence(self) -> None:
        scaled = self.matrix / np.linalg.norm(self.matrix, axis=0)
        correlation = scaled.T @ scaled
        for index in range(1, len(self.columns)):
            weights = np.linalg.solve(correlation[:index, :index], correlation[:index, index])
            if 1 - weights @ correlation[:index, index] < MIN_UNIQUE_VARIANCE:
                involved = [*np.flatnonzero(np.abs(weights) > 0.01), index]
                names = dict.fromkeys(self.columns[i].covariate for i in involved)
                raise InputError(
                    _(
                        "The covariates {names} say the same in all {count} rows, so their effects cannot be "
                        "told apart. Leave one of them out."
                    ).format(names=", ".join(names), count=len(scaled))
                )


def select_covariates(available: Sequence[Covariate], names: Sequence[str]) -> list[Covariate]:
    by_name = {covariate.name: covariate for covariate in available}
    if unknown := [name for name in names if name not in by_name]:
        raise InputError(
            _("There is no covariate '{name}'. Imported as covariates were: {names}.").format(
                name=unknown[0], names=", ".join(by_name) or _("none")
            )
        )
    return [by_name[name] for name in dict.fromkeys(names)]


def _encode_covariate(covariate: Covariate) -> list[tuple[PredictorColumn, Floats]]:
    name, values = covariate.name, covariate.values
    is_known = ~np.isnan(values)
    if len(np.unique(values[is_known])) < 2:
        raise InputError(
            _("The covariate '{name}' does not vary: {count} rows have a value, and none differs.").format(
                name=name, count=is_known.sum()
            )
        )
    if covariate.levels:
        pairs = [(PredictorColumn(name, level), 1.0 * (values == i)) for i, level in enumerate(covariate.levels) if i]
    else:
        unit = float(values[is_known].std())
        pairs = [(PredictorColumn(name, unit=unit), values / unit)]
    return [(column, np.where(is_known, encoded - encoded[is_known].mean(), 0)) for column, encoded in pairs]
