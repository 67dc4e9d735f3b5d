"""Checks of a research question's data before the fit, for excluded or missing data and weakly identified effects."""

from collections.abc import Iterator, Sequence

import numpy as np

from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Ratings
from raterlens.models.posterior import Posterior, is_absorbed_by_covariates
from raterlens.models.predictors import Predictors
from raterlens.models.pupil_design import PupilMatching
from raterlens.models.sources import RatingSource, count_shared_targets
from raterlens.research import notes
from raterlens.research.notes import QuestionNote

MIN_RECOMMENDED_LEVELS = 12  # of the random effect between whose levels a covariate varies
MIN_RECOMMENDED_TARGETS = 30  # for a correlation or a slope
COLLINEARITY_THRESHOLD = 0.8  # the R-squared of a covariate on the others
MAX_LISTED_NAMES = 5


def list_question_notes(
    posterior: Posterior, pupils: Pupils | None, removed_covariates: Sequence[str]
) -> list[QuestionNote]:
    """Return the notes on covariates, sources and pupils.

    Data that cannot be fitted at all have already raised `InputError` when `posterior` was built.
    """
    result = [*_check_covariates(posterior, removed_covariates), *_check_sources(posterior.sources)]
    if pupils and posterior.pupils:
        result += [*_check_pupils(pupils, posterior.ratings), *_check_collinearity(posterior.pupils.predictors)]
    return result


def _check_covariates(posterior: Posterior, removed_covariates: Sequence[str]) -> Iterator[QuestionNote]:
    predictors, rating_count = posterior.predictors, posterior.ratings.size
    if not predictors.columns:
        return
    for covariate in predictors.covariates:
        if count := np.isnan(covariate.values).sum():
            yield notes.MissingCovariateValues(covariate=covariate.name, missing_count=count, rating_count=rating_count)
        columns = Predictors.from_covariates([covariate], rating_count)
        coarsest = next((effect for effect in posterior.effects if columns.count_level_contrasts(effect.codes)), None)
        if coarsest and coarsest.size < MIN_RECOMMENDED_LEVELS:
            yield notes.CoarseCovariate(covariate=covariate.name, effect=coarsest.name, level_count=coarsest.size)
    for effect in posterior.design.build_effects(posterior.ratings, posterior.design.supported_effects):
        if is_absorbed_by_covariates(effect, predictors):
            yield notes.AbsorbedEffect(effect=effect.name)
    if removed_covariates:
        yield notes.CovariateAdjustment(code="covariates_removed", covariates=list(removed_covariates))
    if retained := [each.name for each in predictors.covariates if each.name not in removed_covariates]:
        yield notes.CovariateAdjustment(code="covariates_retained", covariates=retained)
    yield from _check_collinearity(predictors)


def _check_collinearity(predictors: Predictors) -> Iterator[QuestionNote]:
    for covariate in predictors.covariates:
        indices = predictors.find_columns([covariate.name])
        columns, others = predictors.matrix[:, indices], np.delete(predictors.matrix, indices, axis=1)
        residuals = columns - others @ np.linalg.lstsq(others, columns)[0]
        r_squared = np.max(1 - residuals.var(axis=0) / columns.var(axis=0))
        if r_squared > COLLINEARITY_THRESHOLD:
            yield notes.CollinearCovariate(covariate=covariate.name, r_squared=r_squared)


def _check_pupils(pupils: Pupils, ratings: Ratings) -> Iterator[QuestionNote]:
    matching = PupilMatching.from_pupils(pupils, ratings.target)
    is_matched, used_targets = matching.target >= 0, set(matching.target[matching.used_rows])
    yield notes.RegressionSample(
        used_pupil_count=len(matching.used_rows), pupil_count=pupils.size, target_count=len(used_targets)
    )
    if ids := [pupils.target.labels[code] for code in np.unique(pupils.target.codes[~is_matched])]:
        yield notes.UnmatchedPupils(
            pupil_count=np.sum(~is_matched), id_count=len(ids), sample_ids=ids[:MAX_LISTED_NAMES]
        )
    if count := np.sum(is_matched & ~matching.has_outcome):
        yield notes.PupilsWithoutOutcome(outcome=pupils.outcome.name, pupil_count=count)
    if (is_incomplete := is_matched & matching.has_outcome & ~matching.has_covariates).any():
        counts = {each.name: n for each in pupils.covariates if (n := np.isnan(each.values[is_incomplete]).sum())}
        yield notes.PupilsWithoutCovariate(pupil_count=is_incomplete.sum(), missing_counts=counts)
    if names := [name for code, name in enumerate(ratings.target.display_names.values()) if code not in used_targets]:
        yield notes.TargetsWithoutPupils(target_count=len(names), sample_names=names[:MAX_LISTED_NAMES])


def _check_sources(sources: Sequence[RatingSource]) -> Iterator[QuestionNote]:
    for (first, second), count in count_shared_targets(sources).items():
        yield notes.SourceOverlap(
            code="small_source_overlap" if count < MIN_RECOMMENDED_TARGETS else "source_overlap",
            first=first,
            second=second,
            target_count=count,
        )
    for source in sources:
        if source.ratings.target.size == source.ratings.size:
            yield notes.SingleRatingSource(source=source.name)
