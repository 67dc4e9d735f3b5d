"""Each target's adjusted score in each of its courses and terms.

It is the expected mean answer of the whole rater population for that course or term. It therefore includes the effects
of that course or term, which the overall score averages out.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.effects import FIXED_FACETS, SUBJECT_FACETS, Effect, compute_joint_codes
from raterlens.estimates import compute_interval_bounds
from raterlens.models.parameters import Parameters
from raterlens.scoring.level_shares import compute_level_shares
from raterlens.scoring.scores import Scorer, compute_raw_means

Breakdown = Literal["course", "term"]
BREAKDOWNS: tuple[Breakdown, ...] = ("course", "term")
DRAW_STRIDE = 3  # of the draws of the overall scores, since each draw needs its own curve
CURVE_POINT_COUNT = 200


def build_breakdown_tables(
    scorer: Scorer, draws: Parameters, adjusted: Floats, interval: float
) -> dict[Breakdown, pd.DataFrame]:
    """Return a table by course and one by term, for those facets that the ratings have.

    `adjusted` has the overall scores, shape (draw, target).
    """
    ratings = scorer.posterior.ratings
    offering, scores = _score_offerings(scorer, draws, adjusted, BREAKDOWNS)
    tables = {}
    for by in (by for by in BREAKDOWNS if by in ratings.facets):
        cell = compute_joint_codes([ratings.target.codes, ratings.facets[by].codes])
        tables[by] = _build_breakdown_table(
            scorer, by, cell, (compute_level_shares(cell, offering) @ scores.T).T, interval
        )
    return tables


def compute_subject_adjustment(scorer: Scorer, draws: Parameters, adjusted: Floats) -> Floats:
    """Return, by target, the overall score minus the score for the rated courses, terms and occasions.

    `adjusted` has the overall scores, shape (draw, target).
    """
    offering, scores = _score_offerings(scorer, draws, adjusted, SUBJECT_FACETS)
    shares = compute_level_shares(scorer.posterior.ratings.target.codes, offering)
    return np.asarray(adjusted.mean(axis=0) - shares @ scores.mean(axis=0))


def _select_subject_effects(scorer: Scorer, facets: Sequence[str] = BREAKDOWNS) -> list[Effect]:
    """Return the modelled effects that involve one of `facets`, and otherwise only the target and fixed facets."""
    allowed = {"target", *facets, *scorer.fixed_facets}
    effect_facets = ((effect, set(effect.name.split(":"))) for effect in scorer.posterior.effects)
    return [
        effect
        for effect, names in effect_facets
        if effect.name in scorer.roles and names <= allowed and names & {*facets}
    ]


def _score_offerings(scorer: Scorer, draws: Parameters, adjusted: Floats, facets: Sequence[str]) -> tuple[Ints, Floats]:
    """Return each rating's offering, and the (draw, offering) scores with the effects of `facets` in them.

    An offering is a combination of the target and `facets`. Coarser cells are means of these scores, as
    their raw means are: the mean answer at a mean latent level would differ where the response curve is nonlinear.
    """
    ratings, subject_effects = scorer.posterior.ratings, _select_subject_effects(scorer, facets)
    groupings = [ratings.facets[name].codes for name in facets if name in ratings.facets]
    if not (groupings and (subject_effects or scorer.posterior.predictors.columns)):
        return ratings.target.codes, adjusted
    offering, draws = compute_joint_codes([ratings.target.codes, *groupings]), draws[::DRAW_STRIDE]
    levels = _compute_cell_latent_scores(scorer, draws, subject_effects, offering)
    grid = np.linspace(levels.min(axis=1), levels.max(axis=1), CURVE_POINT_COUNT, axis=1)
    curves = scorer.compute_adjusted_scores(draws, grid, conditioned_on=[effect.name for effect in subject_effects])
    return offering, np.array(list(map(np.interp, levels, grid, curves)))


def _compute_cell_latent_scores(scorer: Scorer, draws: Parameters, subject_effects: list[Effect], cell: Ints) -> Floats:
    """Return the target's latent score with each cell's `subject_effects` replacing their means.

    The result has shape (draw, cell).
    """
    target = scorer.posterior.ratings.target.codes
    by_target = scorer.compute_latent_scores(draws) - scorer.compute_covariate_means(draws, target)
    levels: Floats = by_target[:, _get_cell_codes(target, cell)] + scorer.compute_covariate_means(draws, cell)
    for effect in subject_effects:
        effects = draws.effects[:, scorer.posterior.layout.get_level_slice(effect.name)].T
        levels += (compute_level_shares(cell, effect.codes) @ effects).T
        # The overall score already includes this effect's mean over the target's ratings, or over all ratings.
        averaged_over = {"score": target, "none": np.zeros_like(target)}.get(scorer.roles[effect.name])
        if averaged_over is not None:
            levels -= (compute_level_shares(averaged_over, effect.codes) @ effects)[
                _get_cell_codes(averaged_over, cell)
            ].T
    return levels


def _build_breakdown_table(
    scorer: Scorer, by: Breakdown, cell: Ints, adjusted: Floats, interval: float
) -> pd.DataFrame:
    ratings = scorer.posterior.ratings
    target, facet = _get_cell_codes(ratings.target.codes, cell), ratings.facets[by]
    adjusted = np.where(_find_separable_targets(scorer, by, cell)[target], adjusted, np.nan)
    lower, upper = compute_interval_bounds(adjusted, interval)
    return pd.DataFrame(
        {
            "target": [ratings.target.labels[code] for code in target],
            by: [facet.labels[code] for code in _get_cell_codes(facet.codes, cell)],
            "ratings": np.bincount(cell),
            "raw_mean": compute_raw_means(ratings, cell),
            "adjusted_mean": adjusted.mean(axis=0),
            "adjusted_lower": lower,
            "adjusted_upper": upper,
        }
    )


def _find_separable_targets(scorer: Scorer, by: Breakdown, cell: Ints) -> Flags:
    """Return, by target, whether it has one `cell`, or the model has an effect with distinct levels in each.

    Without one, the model assumes equal scores in those cells, and their intervals would overstate the precision. That
    holds for the same courses in two terms, unless there is an interaction with the term.
    """
    target = scorer.posterior.ratings.target.codes

    def count_per_target(codes: Ints) -> Ints:
        return np.bincount(_get_cell_codes(target, codes))

    is_separable = count_per_target(cell) == 1
    for effect in _select_subject_effects(scorer):
        if {by, "course"} & effect.facets and effect.facets - FIXED_FACETS:
            is_separable |= count_per_target(compute_joint_codes([cell, effect.codes])) == count_per_target(
                compute_joint_codes([target, effect.codes])
            )
    return np.asarray(is_separable)


def _get_cell_codes(codes: Ints, cell: Ints) -> Ints:
    """Return, for each `cell`, the value of `codes` at its first rating."""
    return codes[np.unique(cell, return_index=True)[1]]
