"""The agreement of rating sources on targets and items, and the reliability of each source."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from raterlens.arrays import Floats
from raterlens.estimates import Estimate
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import Predictors
from raterlens.models.sources import RatingSource
from raterlens.models.specification import MODELS
from raterlens.reliability.classical import classical_analysis
from raterlens.reliability.collected import CollectedDesign
from raterlens.reliability.components import apply_finite_population_sds, compute_variance_components
from raterlens.reliability.information import FisherInformation
from raterlens.research.answers import Dic, ItemAgreement, SourceComparison, SourcePair, SourceSummary
from raterlens.research.sum_scores import draw_correlations, draw_mean_difference
from raterlens.scoring.scores import compute_raw_means

RELIABILITY_DRAW_COUNT = 300
MIN_CORRELATION_ITEMS = 4  # with fewer, a correlation over items is uninformative


@dataclass(frozen=True)
class _SourceFit:
    """One source's part of the joint fit, as a GT-IRT fit of that source's ratings."""

    source: RatingSource
    posterior: Posterior
    draws: Parameters

    @property
    def locations(self) -> Floats:
        """The mean threshold of each item on the latent scale, shape (draw, item)."""
        thresholds = self.draws.thresholds[:, 0]
        return np.asarray(
            np.mean(thresholds, axis=-1, where=np.isfinite(thresholds)) / self.draws.loadings[:, POSITION]
        )


def compare_sources(
    posterior: Posterior, draws: Parameters, dic: Dic, interval: float, rng: np.random.Generator
) -> SourceComparison:
    """Summarize each source and each pair of sources from the `draws` of their joint model."""
    fits = [_extract_source_fit(posterior, index, draws) for index in range(len(posterior.sources))]
    levels = -np.column_stack([fit.locations.mean(axis=1) for fit in fits])
    means = (levels - levels.mean(axis=1, keepdims=True)).T
    has_shared_items, is_correlated = posterior.model.shared_items, posterior.model.linkage == "correlated"
    return SourceComparison(
        items=[item.name for item in posterior.ratings.items],
        sources=[
            _summarize_source(fit, mean if has_shared_items else None, interval)
            for fit, mean in zip(fits, means, strict=True)
        ],
        pairs=[
            _compare_source_pair(*pair, correlation if is_correlated else None, has_shared_items, interval, rng)
            for pair, correlation in zip(combinations(fits, 2), draws.correlations.T, strict=True)
        ],
        dic=dic,
    )


def _extract_source_fit(posterior: Posterior, index: int, draws: Parameters) -> _SourceFit:
    source, joint, model = posterior.sources[index], posterior.layout, MODELS["gt-gpcm"]
    effect_indices, is_source_item = np.flatnonzero(joint.effect_source == index), joint.item_source == index
    effects = [
        draws.effects[:, joint.get_level_slice(effect_index)][
            :, source.targets if effect_index in joint.target_effect_indices else slice(None)
        ]
        for effect_index in effect_indices.tolist()
    ]
    loadings = draws.loadings[:, :, is_source_item]
    scale = loadings[:, RESIDUAL, 0] / loadings[:, POSITION, 0] if joint.has_residual else np.ones(len(draws))
    loadings[:, RESIDUAL] /= scale[:, None]
    source_draws = replace(
        draws,
        thresholds=draws.thresholds[:, :, is_source_item],
        loadings=loadings,
        sd_effects=draws.sd_effects[:, effect_indices],
        sd_residual=draws.sd_residual * scale,
        effects=np.hstack(effects),
    )
    # In the joint fit, raters are an effect on the position, whatever their number.
    ratings, no_predictors = source.ratings, Predictors.from_covariates([], source.ratings.size)
    layout = RatingLayout.from_ratings(ratings, source.effects, no_predictors.matrix, has_rater=False)
    source_posterior = Posterior(ratings, model, source.effects, layout, posterior.prior_scale, None, no_predictors)
    return _SourceFit(source, source_posterior, apply_finite_population_sds(source_posterior, source_draws))


def _summarize_source(fit: _SourceFit, mean: Floats | None, interval: float) -> SourceSummary:
    ratings, thinned = fit.source.ratings, fit.draws[:: max(len(fit.draws) // RELIABILITY_DRAW_COUNT, 1)]
    coefficients = CollectedDesign(fit.source.effects, set()).compute_coefficients(
        compute_variance_components(fit.posterior, thinned),
        FisherInformation.from_draws(fit.posterior, thinned).compute_item_error(),
    )
    components = compute_variance_components(fit.posterior, fit.draws)
    return SourceSummary(
        name=fit.source.name,
        ratings=ratings.size,
        targets=ratings.target.size,
        raw_mean=np.nanmean(ratings.compute_scores()),
        mean=None if mean is None else Estimate.from_draws(mean, interval),
        standard_deviations={name: Estimate.from_draws(np.sqrt(v), interval) for name, v in components.items()},
        reliability=Estimate.from_draws(coefficients.reliability, interval),
        agreement=Estimate.from_draws(coefficients.agreement, interval),
        loadings=fit.draws.loadings[:, POSITION].mean(axis=0).tolist(),
        locations=np.median(fit.locations, axis=0).tolist(),
    )


def _compare_source_pair(
    first: _SourceFit,
    second: _SourceFit,
    correlation: Floats | None,
    has_shared_items: bool,
    interval: float,
    rng: np.random.Generator,
) -> SourcePair:
    fits = [first, second]
    targets, *shared_indices = np.intersect1d(first.source.targets, second.source.targets, return_indices=True)
    means = [compute_raw_means(fit.source.ratings)[indices] for fit, indices in zip(fits, shared_indices, strict=True)]
    observed = draw_correlations(means[0], means[1], rng)
    # Sum scores are of exactly these items, so items count as fixed.
    classical = [classical_analysis(fit.source.ratings, ["item"] * fit.posterior.layout.has_residual) for fit in fits]
    attenuation = np.sqrt(np.prod([(each.reliability or 0) if each else 0 for each in classical]))
    corrected = np.clip(np.median(observed) / attenuation, -1, 1) if observed is not None and attenuation else None
    log_loadings = [np.log(fit.draws.loadings[:, POSITION]) for fit in fits]
    differences = first.source.ratings.items[0].direction * (means[1] - means[0])
    return SourcePair(
        first=first.source.name,
        second=second.source.name,
        shared_targets=len(targets),
        correlation=None if correlation is None else Estimate.from_draws(correlation, interval),
        of_sum_scores=None if observed is None else Estimate.from_draws(observed, interval),
        of_sum_scores_corrected=corrected,
        loadings=None if has_shared_items else _compute_item_agreement(log_loadings),
        locations=None if has_shared_items else _compute_item_agreement([fit.locations for fit in fits]),
        second_better_by=Estimate.from_draws(draw_mean_difference(differences, rng), interval),
    )


def _compute_item_agreement(pair: list[Floats]) -> ItemAgreement:
    """Correlate two sources' posterior means over items. Each array of `pair` has shape (draw, item).

    With fewer than MIN_CORRELATION_ITEMS items, both fields of the result are None.
    """
    if pair[0].shape[1] < MIN_CORRELATION_ITEMS:
        return ItemAgreement(correlation=None, if_identical=None)
    centred = [values - values.mean(axis=1, keepdims=True) for values in pair]
    means = [values.mean(axis=0) for values in centred]
    # The share of the posterior's variance over items that is explained by its means.
    reliabilities = [mean.var() / values.var(axis=1).mean() for mean, values in zip(means, centred, strict=True)]
    return ItemAgreement(correlation=np.corrcoef(means)[0, 1], if_identical=np.sqrt(np.prod(reliabilities)))
