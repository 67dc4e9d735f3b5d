"""The regression of pupils' outcomes on covariates and their teacher's latent score, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Facet
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.predictors import Predictors, select_covariates

MIN_PUPIL_TARGETS = 10  # with fewer, the score's slope is confounded with the class intercepts


@dataclass(frozen=True)
class PupilMatching:
    """The pupils' targets, and the masks that decide which pupils enter the regression."""

    target: Ints  # per pupil, among the rated targets; -1 if there is no such target
    has_outcome: Flags
    has_covariates: Flags

    @classmethod
    def from_pupils(cls, pupils: Pupils, rated: Facet) -> "PupilMatching":
        is_missing = [np.isnan(covariate.values) for covariate in pupils.covariates]
        return cls(
            pd.Index(rated.labels).get_indexer(pd.Index(pupils.target.labels))[pupils.target.codes],
            ~np.isnan(pupils.outcome.values),
            ~np.any([np.zeros(len(pupils.target.codes), dtype=bool), *is_missing], axis=0),
        )

    @property
    def used_rows(self) -> Ints:
        """The indices of the pupils who enter the regression, sorted by target."""
        rows = np.flatnonzero((self.target >= 0) & self.has_outcome & self.has_covariates)
        return rows[np.argsort(self.target[rows], kind="stable")]


@dataclass(frozen=True)
class PupilDesign:
    """The arrays of the pupils' regression.

    outcome = fixed @ coefficients + (moderators @ slopes) * score / sd + class intercept + noise
    """

    name: str  # of the outcome
    outcome: Floats  # standardised
    unit: float  # the outcome's standard deviation
    target: Ints  # ascending
    predictors: Predictors
    moderator_indices: Ints  # the columns that interact with the score

    @classmethod
    def from_pupils(cls, pupils: Pupils, rated: Facet, interactions: Sequence[str]) -> "PupilDesign":
        """Build the regression for the pupils of `rated` targets; raise InputError if the data cannot identify it."""
        select_covariates(pupils.covariates, interactions)
        matching = PupilMatching.from_pupils(pupils, rated)
        rows = matching.used_rows
        target, outcome = matching.target[rows], pupils.outcome.values[rows]
        _require_sufficient_pupils(matching, target, outcome)
        predictors = Predictors.from_covariates([covariate.subset(rows) for covariate in pupils.covariates], len(rows))
        if predictors.count_level_contrasts(np.unique(target, return_inverse=True)[1]) > len(set(target)) - 4:
            raise InputError(_("The pupils' covariates leave no differences between classes to explain."))
        unit = float(outcome.std())
        scaled = (outcome - outcome.mean()) / unit
        return cls(pupils.outcome.name, scaled, unit, target, predictors, predictors.find_columns(interactions))

    @property
    def fixed(self) -> Floats:
        return np.column_stack([np.ones(len(self.target)), self.predictors.matrix])

    @property
    def moderators(self) -> Floats:
        return self.fixed[:, [0, *(1 + self.moderator_indices)]]

    @property
    def parameter_count(self) -> int:
        """The number of coefficients and slopes, plus 2 for the standard deviations between and within classes."""
        return 1 + len(self.predictors.columns) + 1 + len(self.moderator_indices) + 2


def _require_sufficient_pupils(matching: PupilMatching, target: Ints, outcome: Floats) -> None:
    if len(set(target)) < MIN_PUPIL_TARGETS:
        raise InputError(
            _(
                "Only {count} rated targets have pupils with complete values, and at least {least} are "
                "needed. Of {pupils} pupils, {unmatched} name a target that was not rated."
            ).format(
                count=len(set(target)),
                least=MIN_PUPIL_TARGETS,
                pupils=len(matching.target),
                unmatched=np.sum(matching.target < 0),
            )
        )
    if np.ptp(outcome) == 0:
        raise InputError(_("All pupils have the same outcome."))
    if len(target) < 1.5 * len(set(target)):
        raise InputError(_("Most targets have a single pupil. The table needs a row for each pupil."))
