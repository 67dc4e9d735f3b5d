"""A fit's draws as named variables with labelled dimensions, in the form of docs/methods.md."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.effects import Effect
from raterlens.models.parameters import FACTOR_NAMES, POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior

DimensionLabels = list[str] | list[int]


@dataclass(frozen=True)
class PosteriorVariable:
    """The draws of one variable, with a label for each index of its dimensions."""

    name: str
    values: Floats  # (draw, *dimensions); NaN past an item's last threshold
    dimensions: dict[str, DimensionLabels]

    def list_element_names(self) -> list[str]:
        """Return names such as "loading[target, Pace]", in the order of the flattened values."""
        cells = product(*self.dimensions.values())
        return [f"{self.name}[{', '.join(map(str, cell))}]" if cell else self.name for cell in cells]


def list_structural_variables(posterior: Posterior, draws: Parameters) -> list[PosteriorVariable]:
    """Return the variables whose size does not grow with the number of targets or raters."""
    layout, prefixes = posterior.layout, [f"{source.name}: " for source in posterior.sources] or [""]
    effect_labels: DimensionLabels = [
        prefixes[source_index] + name
        for source_index, name in zip(layout.effect_source, layout.effect_names, strict=True)
    ]
    classes: dict[str, DimensionLabels] = {"response_class": list(range(1, draws.class_count + 1))}
    items: dict[str, DimensionLabels] = {
        "item": [prefix + item.name for prefix in prefixes for item in posterior.ratings.items]
    }
    steps: dict[str, DimensionLabels] = {"step": list(range(1, layout.threshold_counts.max() + 1))}
    centred = np.where(layout.is_threshold, draws.thresholds + draws.easiness[..., None, None], np.nan)
    variables = [PosteriorVariable("sd_term", draws.sd_effects, {"model_term": effect_labels})]
    if layout.has_rater:
        variables.append(PosteriorVariable("sd_rater", draws.sd_rater, classes))
    if layout.has_selection:
        slope, sd = draws.selection_coefficients.T
        variables += [PosteriorVariable("selection_slope", slope, {}), PosteriorVariable("sd_selection", sd, {})]
    if layout.has_residual:
        variables.append(PosteriorVariable("sd_residual", draws.sd_residual, {}))
    if draws.class_count > 1:
        variables.append(PosteriorVariable("class_share", draws.shares, classes))
    variables.append(PosteriorVariable("easiness", draws.easiness, classes))
    if posterior.calibration:
        variables.append(PosteriorVariable("population_mean", draws.population_mean, {}))
    variables.append(PosteriorVariable("threshold", centred, classes | items | steps))
    variables += _list_research_variables(posterior, draws)
    if posterior.model.kind != "mix":
        return [*variables, PosteriorVariable("loading", draws.loadings[:, POSITION], items)]
    factors: dict[str, DimensionLabels] = {"factor": [FACTOR_NAMES[factor] for factor in layout.factors]}
    return [*variables, PosteriorVariable("loading", draws.loadings[:, layout.factors], factors | items)]


def build_target_variable(posterior: Posterior, draws: Parameters) -> PosteriorVariable:
    """Return the target effects, shape (draw, target); concatenated by source in a model of sources."""
    layout, targets = posterior.layout, list(posterior.ratings.target.labels)
    by_source = [draws.effects[:, layout.get_level_slice(int(index))] for index in layout.target_effect_indices]
    labels: DimensionLabels = [f"{source.name}: {name}" for source in posterior.sources for name in targets] or targets
    return PosteriorVariable("target_effect", np.hstack(by_source), {"target": labels})


def build_selection_variable(posterior: Posterior, draws: Parameters) -> PosteriorVariable:
    """Return each target's selection, shape (draw, target), of a model that has it."""
    return PosteriorVariable("selection", draws.selection, {"target": list(posterior.ratings.target.labels)})


def build_effect_variable(posterior: Posterior, draws: Parameters, effect: Effect) -> PosteriorVariable:
    """Return the draws of each level of `effect`, labelled by the levels of its facets."""
    rows = np.unique(effect.codes, return_index=True)[1]
    facets = [posterior.ratings.facets[facet] for facet in effect.name.split(":")]
    labels = [":".join(facet.labels[facet.codes[row]] for facet in facets) for row in rows]
    name = effect.name.replace(":", "_")
    return PosteriorVariable(
        f"{name}_effect", draws.effects[:, posterior.layout.get_level_slice(effect.name)], {name: labels}
    )


def _list_research_variables(posterior: Posterior, draws: Parameters) -> list[PosteriorVariable]:
    """Return the variables of covariates, pupils and sources that `posterior` has.

    Numeric covariates and the pupils' outcome are in units of their standard deviations.
    """
    layout, variables = posterior.layout, []
    if columns := posterior.predictors.names:
        variables.append(PosteriorVariable("coefficient", draws.effects[:, layout.coefficients], {"column": columns}))
    if pupils := posterior.pupils:
        predictor_names = pupils.predictors.names
        names = [
            "(intercept)",
            *predictor_names,
            "(score)",
            *(f"(score) x {predictor_names[c]}" for c in pupils.moderator_indices),
        ]
        names += ["(sd between classes)", "(sd within classes)"]
        variables.append(PosteriorVariable("pupil_regression", draws.regression, {"pupil_column": names}))
    if posterior.sources and layout.has_residual:
        sds = draws.sd_residual[:, None] * draws.loadings[:, RESIDUAL] / draws.loadings[:, POSITION]
        sources: DimensionLabels = [source.name for source in posterior.sources]
        variables.append(
            PosteriorVariable("sd_own_residual", sds[:, :: len(posterior.ratings.items)], {"source": sources})
        )
    if posterior.model.linkage == "correlated":
        pairs: DimensionLabels = [
            f"{first.name}, {second.name}" for first, second in combinations(posterior.sources, 2)
        ]
        variables.append(PosteriorVariable("correlation", draws.correlations, {"source_pair": pairs}))
    return variables
