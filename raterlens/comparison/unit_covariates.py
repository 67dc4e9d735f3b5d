"""Covariates of the leave-one-out units, for hierarchical stacking."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from raterlens.data.effects import has_linked_raters
from raterlens.inference.quadrature.marginals import get_loo_unit
from raterlens.models.posterior import Posterior

NUMBER_OF_RATINGS = "number_of_ratings"  # the derived covariate: the rater's rating count


class UnitCovariate(BaseModel):
    """The value of one covariate for each leave-one-out unit."""

    name: str
    values: list[float | None]  # by unit: a number, or an index into levels
    levels: list[str] = []  # empty for a numeric covariate

    @property
    def missing_count(self) -> int:
        return self.values.count(None)


class UnitCovariates(BaseModel):
    """The contents of unit_covariates.json."""

    format_version: Literal[1] = 1
    covariates: list[UnitCovariate]
    unusable: list[str]  # covariates that vary within a unit, or are constant over all units


def write_unit_covariates(posterior: Posterior, path: Path) -> None:
    path.write_text(build_unit_covariates(posterior).model_dump_json(), encoding="utf-8")


def build_unit_covariates(posterior: Posterior) -> UnitCovariates:
    """Return the covariates by unit, in the order of the pointwise LOO table.

    A value in any of a unit's ratings applies to the whole unit.
    """
    ratings, rater = posterior.ratings, posterior.ratings.rater
    unit = rater.codes if rater and get_loo_unit(posterior) == "rater" else np.arange(ratings.size)
    columns = {covariate.name: (covariate.values, covariate.levels) for covariate in ratings.covariates}
    if rater and has_linked_raters(ratings) and np.ptp(rater.counts):
        columns.setdefault(NUMBER_OF_RATINGS, (rater.counts[rater.codes].astype(float), ()))
    result = UnitCovariates(covariates=[], unusable=[])
    for name, (values, levels) in columns.items():
        by_unit = pd.Series(values).groupby(unit)
        lowest = by_unit.min()
        if lowest.nunique() < 2 or (lowest < by_unit.max()).any():
            result.unusable.append(name)
        else:
            unit_values = [None if np.isnan(value) else value for value in lowest]
            result.covariates.append(UnitCovariate(name=name, values=unit_values, levels=list(levels)))
    return result
