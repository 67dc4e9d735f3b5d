"""Simulation-based calibration: uniformity of the rank of a prior draw among the posterior draws.

The priors are stated here from docs/methods.md, and the answers come from the reference simulator.
"""

from collections.abc import Iterator
from itertools import product
from zlib import crc32

import numpy as np
import pandas as pd
from fits import sample_models
from reference_data import import_simulated_ratings, load_simulator
from scipy.stats import kstest

from raterlens.analysis import Options
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS, Model

CASES = [
    {"model": model, "seed": seed} for model, seed in product(("mix-grm-2", "mix-gpcm-2", "gt-gpcm"), range(1, 61))
]
TARGET_COUNT, ITEM_COUNT, GAP_COUNT = 10, 4, 2
RANKED_DRAW_COUNT = 199


def run_case(model: str, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng([seed, crc32(model.encode())])
    frame, truth = _simulate_prior_dataset(rng, MODELS[model])
    # Keeping only data sets that use every category depends on the data alone, so ranks stay uniform.
    while frame.filter(like="q").nunique().min() < GAP_COUNT + 2:
        frame, truth = _simulate_prior_dataset(rng, MODELS[model])
    [fit] = sample_models(import_simulated_ratings(frame), Options(models=[model], seed=seed))
    thinned = fit.draws.thin_draws(RANKED_DRAW_COUNT)
    true_quantities = _compute_quantities(fit.posterior, Parameters.stack([_build_parameters(fit.posterior, truth)]))
    for name, values in _compute_quantities(fit.posterior, thinned).items():
        # Uniform jitter turns a discrete uniform rank into a continuous one on the unit interval.
        rank = (np.sum(values < true_quantities[name]) + rng.random()) / (RANKED_DRAW_COUNT + 1)
        yield {"quantity": name, "rank": rank, "converged": fit.convergence.converged, "CPU": fit.cpu_seconds}


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    rows["in the 90% interval"] = rows["rank"].between(0.05, 0.95)
    ranks = rows.groupby(["model", "quantity"], sort=False)["rank"]
    # The first test detects a bias; the second, on the distance from the midpoint, a miscalibrated variance.
    tests = ranks.agg(
        mean="mean",
        p_level=lambda values: kstest(values, "uniform").pvalue,
        p_width=lambda values: kstest(np.abs(2 * values - 1), "uniform").pvalue,
    )
    yield tests
    p_values = tests[["p_level", "p_width"]].stack().groupby("model")
    yield (
        rows.groupby("model")[["converged", "in the 90% interval", "CPU"]]
        .mean()
        .join(p_values.agg(tests="count", smallest_p="min", under_005=lambda p: np.sum(p < 0.05)))
    )


def _simulate_prior_dataset(rng: np.random.Generator, model: Model) -> tuple[pd.DataFrame, dict]:
    def draw_centred_normal(sd: float, *shape: int) -> np.ndarray:
        values = rng.normal(0, sd, shape)
        return values - values.mean(axis=-1, keepdims=True)

    def draw_half_normal() -> float:
        return abs(rng.normal(0, 2))

    def draw_class_differences(sd: float, count: int) -> np.ndarray:
        """Draw an array of shape (class, count) whose rows and columns sum to zero."""
        values = draw_centred_normal(sd, class_count, count)
        return values - values.mean(axis=0)

    class_count, (gap_mean, gap_sd) = model.class_count, (0.5, 1) if model.family == "grm" else (1, 2)
    gaps = (
        rng.normal(gap_mean, gap_sd, (ITEM_COUNT, GAP_COUNT))
        + draw_centred_normal(0.5 * gap_sd, class_count)[:, None, None]
        + draw_class_differences(0.25 * gap_sd, GAP_COUNT)[:, None]
        + np.stack([draw_class_differences(0.15 * gap_sd, ITEM_COUNT) for _ in range(GAP_COUNT)], axis=2)
    )
    gaps = np.exp(gaps) if model.family == "grm" else gaps
    steps = np.concatenate([np.zeros((class_count, ITEM_COUNT, 1)), gaps.cumsum(axis=2)], axis=2)
    locations = (
        rng.normal(0, 5)
        + draw_centred_normal(1, class_count)[:, None]
        + draw_centred_normal(2, ITEM_COUNT)
        + draw_class_differences(0.3, ITEM_COUNT)
    )
    truth = {
        "shares": rng.dirichlet(np.full(class_count, 4)),
        "thresholds": locations[..., None] + steps - steps.mean(axis=2, keepdims=True),
        "loadings": np.exp(draw_centred_normal(0.5, 3, ITEM_COUNT)),
        "sd_rater": draw_half_normal() * np.exp(draw_centred_normal(0.5, class_count)),
        "sd_residual": np.array(draw_half_normal()),
    }
    if model.kind == "mix":
        rater = np.repeat(np.arange(50), 3)
        target = np.concatenate([rng.choice(TARGET_COUNT, 3, replace=False) for _ in range(50)])
        facets, effect_codes = {"teacher": target, "student": rater}, {"target": target}
        style = rng.choice(class_count, 50, p=truth["shares"])
        leniency, style = rng.normal(0, truth["sd_rater"][style])[rater], style[rater]
    else:
        target, rater, lesson = np.indices((TARGET_COUNT, 4, 3)).reshape(3, -1)
        facets = {"teacher": target, "observer": rater, "lesson": lesson}
        effect_codes = {"target": target, "rater": rater, "occasion": lesson, "target:rater": 4 * target + rater}
        effect_codes |= {"target:occasion": 3 * target + lesson, "rater:occasion": 3 * rater + lesson}
        truth |= {"loadings": np.outer([1, 0, 1], truth["loadings"][0]), "sd_rater": np.ones(1)}
        leniency = style = np.zeros(len(target), dtype=int)
    sds = {name: draw_half_normal() for name in effect_codes}
    levels = {name: rng.normal(0, sds[name], codes.max() + 1) for name, codes in effect_codes.items()}
    by_rating = {name: levels[name][codes] for name, codes in effect_codes.items()}
    if model.kind == "mix":
        slope, sd = rng.normal(0, 0.5), abs(rng.normal(0, 1))
        selection = rng.normal(slope * levels["target"], sd)
        truth |= {"selection": selection, "selection_coefficients": np.array([slope, sd])}
        expected_leniency = selection[target].reshape(-1, 3).sum(axis=1) / (1 + 3)
        leniency = leniency + (expected_leniency - expected_leniency.mean())[rater]
    factors = [sum(by_rating.values()), leniency, rng.normal(0, truth["sd_residual"], len(target))]
    eta = np.column_stack(factors) @ truth["loadings"]
    answers = load_simulator().draw_answers(rng, eta[..., None] - truth["thresholds"][style], model.family)
    frame = load_simulator().table(
        answers, **{name: load_simulator().labels("N", values) for name, values in facets.items()}
    )
    return frame, truth | {"sds": sds, "by_rating": by_rating}


def _build_parameters(posterior: Posterior, truth: dict) -> Parameters:
    layout, sds, by_rating = posterior.layout, truth.pop("sds"), truth.pop("by_rating")
    assert set(layout.effect_names) == set(sds)
    effects = np.empty(layout.effect_start[-1])
    effects[layout.level] = [by_rating[name][layout.row] for name in layout.effect_names]
    sd_effects = np.array([sds[name] for name in layout.effect_names])
    return Parameters(**truth, sd_effects=sd_effects, effects=effects, population_mean=np.array(0.0))


def _compute_quantities(posterior: Posterior, draws: Parameters) -> dict[str, np.ndarray]:
    """Return test quantities per draw, all invariant to class labels. The likelihood depends on every parameter."""
    layout = posterior.layout
    narrowest = np.arange(len(draws)), draws.threshold_variance.argmin(axis=1)
    scores = draws.effects[:, layout.get_level_slice("target")]
    quantities = {
        # Any function of parameters and data has uniform ranks, so the quadrature rule need not be refined.
        "log likelihood": Quadrature(layout, posterior.model, nodes=(9, 13))(draws).by_rater.sum(axis=1),
        "a target's score": scores[:, 0],
        "two targets' difference": scores[:, 1] - scores[:, 2],
        **{f"sd {name}": sd for name, sd in zip(layout.effect_names, draws.sd_effects.T, strict=True)},
        "sd residual": draws.sd_residual,
        "easiness": np.sum(draws.shares * draws.easiness, axis=1),
        "a threshold": draws.thresholds[narrowest][:, 0, 0],
        "a gap": np.diff(draws.thresholds[narrowest])[:, 1, 0],
        "a loading": draws.loadings[:, 0, 0],
    }
    if posterior.model.kind == "mix":
        quantities |= {"a class's share": draws.shares[narrowest], "its sd rater": draws.sd_rater[narrowest]}
        quantities |= {"a rater loading": draws.loadings[:, 1, 1], "a residual loading": draws.loadings[:, 2, 2]}
        quantities |= dict(zip(("selection's slope", "its sd"), draws.selection_coefficients.T, strict=True))
    return quantities
