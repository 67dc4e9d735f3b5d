"""The definition of a posterior distribution: ratings, a model and its priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

from raterlens.data.design import RatingDesign, derive_design, meets_min_linked_rater_count
from raterlens.data.effects import Effect
from raterlens.data.ratings import Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.calibration import CalibrationArrays
from raterlens.models.layout import RatingLayout
from raterlens.models.predictors import Predictors
from raterlens.models.priors import Priors
from raterlens.models.pupil_design import PupilDesign
from raterlens.models.selection import is_selection_identified
from raterlens.models.sources import RatingSource, build_joint_layout, require_shared_targets, split_sources
from raterlens.models.specification import Model

SELECTION_COEFFICIENT_COUNT = 2


@dataclass(frozen=True)
class Posterior:
    """The data, model and priors that define one posterior distribution, independently of the inference engine."""

    ratings: Ratings
    model: Model
    effects: list[Effect]  # including the rater's, if any; empty if the model has several sources
    layout: RatingLayout
    prior_scale: float
    calibration: CalibrationArrays | None
    predictors: Predictors  # in the row order of `ratings`, not of `layout`
    pupils: PupilDesign | None = None
    sources: tuple[RatingSource, ...] = ()
    known_design: RatingDesign | None = None

    @classmethod
    def from_ratings(
        cls,
        ratings: Ratings,
        model: Model,
        *,
        design: RatingDesign | None = None,
        requested_effects: Sequence[str] | None = None,
        prior_scale: float = 1.0,
        calibration: CalibrationArrays | None = None,
        predictors: Predictors | None = None,
        pupils: PupilDesign | None = None,
        with_selection: bool = False,
    ) -> "Posterior":
        """Combine ratings and a model into a posterior.

        Parameters
        ----------
        ratings, model
            The data, and the model to fit.
        design
            The design of `ratings`. By default it is derived, with the requested GT-IRT effects.
        prior_scale
            The factor on the priors' standard deviations.
        predictors, pupils
            The ratings' covariates, and the regression of pupils' outcomes.
        with_selection
            Whether to model the raters' selection of targets. Only mixtures do so, and only if
            `is_selection_identified`.

        Returns
        -------
        Posterior
            With the effects that the covariates do not absorb, and the calibration if one is passed.

        Raises
        ------
        InputError
            If the covariates absorb the target effect, or the sources share too few targets.
        """
        predictors = predictors or Predictors.from_covariates([], ratings.size)
        if model.kind == "sources":
            sources = split_sources(ratings, model.with_facets)
            require_shared_targets(sources)
            layout = build_joint_layout(ratings, sources)
            return cls(ratings, model, [], layout, prior_scale, None, predictors, sources=sources, known_design=design)
        design = design or derive_design(ratings, requested_effects)
        effects = design.build_effects(ratings, design.mixture_effects if model.kind == "mix" else design.effects)
        effects = [effect for effect in effects if not is_absorbed_by_covariates(effect, predictors)]
        is_linked = any(effect.name == "rater" for effect in effects)
        has_rater = is_linked and (model.kind == "mix" or meets_min_linked_rater_count(ratings))
        has_selection = with_selection and has_rater and model.kind == "mix" and is_selection_identified(ratings)
        layout = RatingLayout.from_ratings(ratings, effects, predictors.matrix, has_rater, has_selection)
        return cls(ratings, model, effects, layout, prior_scale, calibration, predictors, pupils, known_design=design)

    @cached_property
    def design(self) -> RatingDesign:
        """The design of the ratings, which is derived only if none was passed in."""
        return self.known_design or derive_design(self.ratings)

    @property
    def priors(self) -> Priors:
        return Priors.from_family(self.model.response_family, self.prior_scale)

    @property
    def has_fixed_items(self) -> bool:
        return self.calibration is not None and self.calibration.fixed

    @property
    def free_item_count(self) -> int:
        """The number of the layout's items that have separate thresholds."""
        return len(self.ratings.items) if self.model.shared_items else self.layout.item_count

    @property
    def loading_set_count(self) -> int:
        """The number of estimated sets of loadings."""
        if self.model.equal_loadings or self.has_fixed_items:
            return 0
        return len(self.layout.factors) if self.model.kind == "mix" else 1

    @property
    def free_class_count(self) -> int:
        """The number of classes whose thresholds are estimated."""
        return 0 if self.has_fixed_items else self.model.class_count

    @property
    def source_parameter_count(self) -> int:
        """The number of the sources' free means and correlations."""
        model, source_count = self.model, self.layout.source_count
        return (source_count - 1) * model.shared_items + comb(source_count, 2) * (model.linkage == "correlated")

    @property
    def structural_parameter_count(self) -> int:
        """The number of free parameters other than coefficients, random effects, leniencies and residuals."""
        layout, class_count, item_count = self.layout, self.model.class_count, self.free_item_count
        count = self.free_class_count * int(layout.threshold_counts[:item_count].sum()) + class_count - 1
        count += len(layout.effect_names) + layout.has_rater * class_count + layout.has_residual * layout.source_count
        count += self.loading_set_count * (item_count - item_count // len(self.ratings.items))
        count += self.source_parameter_count + bool(self.calibration)
        count += SELECTION_COEFFICIENT_COUNT * layout.has_selection
        return count + (self.pupils.parameter_count if self.pupils else 0)

    @property
    def free_parameter_count(self) -> int:
        """Bee and Koch's p_true: the number of parameters once leniencies and residuals are integrated out.

        It excludes the parameters of selection, which their models lack and which all mixtures share.
        """
        copy_count = (self.layout.source_count - 1) * (self.model.linkage == "common")
        structural_count = self.structural_parameter_count - SELECTION_COEFFICIENT_COUNT * self.layout.has_selection
        return structural_count + int(self.layout.effect_start[-1]) - copy_count * self.ratings.target.size


def is_absorbed_by_covariates(effect: Effect, predictors: Predictors) -> bool:
    """Return whether the covariates span all contrasts between the levels of `effect`.

    The rater effect is never absorbed; otherwise a covariate that separates two observers would absorb their whole
    difference. Raise InputError if the target effect is absorbed.
    """
    if not predictors.columns or effect.name == "rater":
        return False
    if predictors.count_level_contrasts(effect.codes) < effect.size - 1:
        return False
    if effect.name == "target":
        raise InputError(_("The covariates tell every target from every other, which leaves no scores."))
    return True
