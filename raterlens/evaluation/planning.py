"""The model of one scale: its design, the circumstances that its data support, and why it may have no fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from raterlens.arrays import Flags
from raterlens.data.design import RatingDesign, has_common_items
from raterlens.data.identifiers import build_sorted_facet
from raterlens.data.ratings import Covariate, Ratings
from raterlens.errors import InputError
from raterlens.evaluation.covariate_values import prepare_covariate
from raterlens.evaluation.messages import InseparableTeachersNote, OmittedCircumstanceNote, ScaleNote
from raterlens.evaluation.model_choice import choose_model
from raterlens.evaluation.scale_data import NO_UNIT, ScaleData
from raterlens.evaluation.summary import Scale
from raterlens.messages import Message
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import MAX_PREDICTOR_COUNT, Predictors, select_covariates
from raterlens.models.specification import MODELS

# The design's other notes concern parts of a full analysis.
REPORTED_DESIGN_NOTES = ("unlinked_terms", "disconnected_raters", "constant_item", "opposed_item")


class ScalePlan(BaseModel):
    """What is decided about a scale before its fit. It has either a `failure`, or a `model` and a `design`."""

    key: str  # of its fit
    scale: Scale
    failure: Message | None = None
    model: str | None = None
    design: RatingDesign | None = None
    removed_circumstances: list[str] = []
    notes: list[Message] = []

    def select_ratings(self, data: ScaleData) -> Ratings:
        """Return the ratings of `data` with only `removed_circumstances` as covariates; see `prepare_covariate`."""
        covariates = select_covariates(data.ratings.covariates, self.removed_circumstances)
        return replace(data.ratings, covariates=tuple(prepare_covariate(each, data) for each in covariates))

    def build_posterior(self, data: ScaleData) -> Posterior:
        assert self.model
        ratings = self.select_ratings(data)
        predictors = Predictors.from_covariates(ratings.covariates, ratings.size)
        return Posterior.from_ratings(
            ratings, MODELS[self.model], design=self.design, predictors=predictors, with_selection=True
        )


def plan_scale(data: ScaleData, key: str) -> ScalePlan:
    """Choose the model and the circumstances of one scale, whose fit gets `key`."""
    if data.scored_blocks.empty:
        return ScalePlan(key=key, scale=data.scale, failure=ScaleNote(code="evaluation_all_withheld"))
    model, design = choose_model(data.ratings, data.window.options.family)
    if design.unfittable_reason and design.unfittable_reason.code == "unlinked_targets" and _links_all_offerings(data):
        design = design.model_copy(update={"unfittable_reason": None})
    if design.unfittable_reason:
        return ScalePlan(key=key, scale=data.scale, failure=design.unfittable_reason)
    removed, notes = select_circumstances(_blank_outdated_covariates(data))
    plan = ScalePlan(key=key, scale=data.scale, model=model, design=design, removed_circumstances=removed)
    design_notes = [note for note in design.notes if note.code in REPORTED_DESIGN_NOTES]
    plan.notes = [*_list_design_notes(data, plan), *notes, *design_notes]
    return plan


def list_planned_effects(plan: ScalePlan) -> list[str]:
    """Return the names of the random effects in the design of `plan`; none if it has no model."""
    if not (plan.model and plan.design):
        return []
    return list(plan.design.mixture_effects if MODELS[plan.model].kind == "mix" else plan.design.effects)


def find_inseparable_units(data: ScaleData, plan: ScalePlan) -> Flags:
    """Return, per unit, whether no rating tells its target from its course.

    That holds for a target whose only course nobody else has, and for all if the model has no course effect.
    """
    ratings, rows = data.ratings, data.unit_rows
    if not plan.design or (ratings.course.size == 1 if ratings.course else plan.design.kind == "observation"):
        return np.zeros(len(rows), dtype=bool)
    if not ratings.course or "course" not in list_planned_effects(plan):
        return np.ones(len(rows), dtype=bool)
    targets, courses = ratings.target.codes[rows], ratings.course.codes[rows]
    pair_targets, pair_courses = np.divmod(np.unique(targets * ratings.course.size + courses), ratings.course.size)
    return np.asarray((np.bincount(pair_targets)[targets] == 1) & (np.bincount(pair_courses)[courses] == 1))


def select_circumstances(ratings: Ratings) -> tuple[list[str], list[Message]]:
    """Return the covariates whose effects can be estimated, the earlier ones first, and a note on each other one."""
    selected: list[Covariate] = []
    notes: list[Message] = []
    if not _is_collinear(ratings.covariates, ratings):  # the usual case, in which one test suffices
        return [covariate.name for covariate in ratings.covariates], notes
    for covariate in ratings.covariates:
        known_values, candidates = covariate.values[~np.isnan(covariate.values)], [*selected, covariate]
        if not len(known_values):
            notes.append(OmittedCircumstanceNote(code="circumstance_missing", circumstance=covariate.name))
        elif known_values.min() == known_values.max():
            notes.append(OmittedCircumstanceNote(code="circumstance_constant", circumstance=covariate.name))
        elif sum(max(len(each.levels) - 1, 1) for each in candidates) > MAX_PREDICTOR_COUNT:
            notes.append(OmittedCircumstanceNote(code="circumstance_has_many_levels", circumstance=covariate.name))
        elif _is_collinear(candidates, ratings):
            notes.append(OmittedCircumstanceNote(code="circumstance_collinear", circumstance=covariate.name))
        else:
            selected = candidates
    return [covariate.name for covariate in selected], notes


def _links_all_offerings(data: ScaleData) -> bool:
    """Return whether the scale's items link all offerings.

    If every offering is a team's, teams and teachers share no item. Yet both are in every figure, and no figure
    compares a team with a teacher.
    """
    offerings = data.blocks["offering"].to_numpy()[data.unit_blocks][data.unit_codes]
    facet = build_sorted_facet(offerings, [str(index) for index in range(offerings.max() + 1)])
    return has_common_items(replace(data.ratings, target=facet))


def _blank_outdated_covariates(data: ScaleData) -> Ratings:
    """Return the scale's ratings, without any value of a covariate that the evaluated term lacks."""
    covariates = tuple(
        replace(each, values=np.full(data.ratings.size, np.nan))
        if np.isnan(each.values[data.is_in_term]).all()
        else each
        for each in data.ratings.covariates
    )
    return replace(data.ratings, covariates=covariates)


def _is_collinear(covariates: Sequence[Covariate], ratings: Ratings) -> bool:
    """Return whether `covariates` have no independent columns, or span all differences between the targets."""
    try:
        predictors = Predictors.from_covariates(covariates, ratings.size)
    except InputError:
        return True
    contrast_count = ratings.target.size - 1
    has_enough_columns = len(predictors.columns) >= contrast_count
    return has_enough_columns and predictors.count_level_contrasts(ratings.target.codes) >= contrast_count


def _list_design_notes(data: ScaleData, plan: ScalePlan) -> Iterator[Message]:
    blocks = data.scored_blocks
    if not data.ratings.term or data.ratings.term.size == 1:
        yield ScaleNote(code="evaluation_single_term")
    elif "target:term" not in list_planned_effects(plan):
        yield ScaleNote(code="evaluation_no_drift")
    is_inseparable, own = find_inseparable_units(data, plan), blocks[blocks["own_unit"] != NO_UNIT]
    if is_inseparable.all():
        yield ScaleNote(code="evaluation_inseparable")
    elif count := own["target"][is_inseparable[own["own_unit"]]].nunique():
        yield InseparableTeachersNote(count=count, target_count=own["target"].nunique())
    if (own["team_unit"] != NO_UNIT).any():
        yield ScaleNote(code="evaluation_mixed_team_scale")
