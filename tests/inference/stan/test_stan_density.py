"""The Stan program's density against the reference implementation, in the model's natural parameters.

The Jacobian of the change of variables is computed numerically, independently of the program's Jacobian.
"""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform
from scipy.special import logsumexp
from scipy.stats import dirichlet, halfnorm, multivariate_normal, norm

from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Covariate
from raterlens.errors import FitError
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.stan import toolchain
from raterlens.inference.stan.coordinates import compute_initial_coordinates, estimate_initial_scales
from raterlens.inference.stan.effect_shifts import estimate_effect_shifts
from raterlens.inference.stan.gaussian_approximations import build_gaussian_approximations
from raterlens.inference.stan.preconditioner import Preconditioner
from raterlens.inference.stan.sampler import compute_gradients
from raterlens.inference.stan.stan_data import OUTPUT_VARIABLES, Tuning, build_stan_data, extract_parameters
from raterlens.models.calibration import CalibrationArrays
from raterlens.models.families import FAMILIES
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import Predictors
from raterlens.models.pupil_design import PupilDesign
from raterlens.models.specification import MODELS, SOURCE_MODELS
from tests.reference_model import (
    build_facet,
    compute_rating_likelihood,
    compute_thresholds_log_prior,
    draw_random_parameters,
    draw_random_ratings,
)

DESIGNS = {
    "complete": {"categories": [4, 4, 4]},
    "ragged with gaps": {"categories": [2, 5, 3, 7], "missing": 0.3},
    "binary": {"categories": [2, 2, 2]},
    "one item": {"categories": [5]},
    "one binary item": {"categories": [2]},
    "long": {"categories": [2] * 30 + [3] * 10, "size": 12, "raters": 5},
    "unlinked with courses": {"categories": [4, 3], "raters": 0, "course": 9},
    "courses and terms": {"categories": [3, 3], "course": 3, "term": 2, "size": 24, "raters": 4, "missing": 0.2},
}
CASES = [
    *((f"mix-{family}-2", design, None) for family in FAMILIES for design in DESIGNS),
    *((f"mix-{family}-{classes}", "ragged with gaps", None) for family in FAMILIES for classes in (1, 3)),
    *((model, "courses and terms", None) for model in MODELS if MODELS[model].kind == "gt"),
    *((f"gt-{family}", "ragged with gaps", use) for family in FAMILIES for use in ("fixed", "prior")),
]


@pytest.mark.parametrize(("model", "design", "calibration"), CASES)
def test_density_equals_the_reference_model_up_to_a_constant(model, design, calibration, tmp_path):
    rng = np.random.default_rng(5)
    ratings = draw_random_ratings(rng, **DESIGNS[design])
    posterior = Posterior.from_ratings(ratings, MODELS[model], prior_scale=1.3)
    point = draw_random_parameters(rng, posterior)
    if calibration:
        sds = np.full_like(point.thresholds[0], 0.4)
        arrays = CalibrationArrays(point.loadings[0], sds[:, 0], point.thresholds[0], sds, calibration == "fixed")
        posterior = Posterior.from_ratings(ratings, MODELS[model], prior_scale=1.3, calibration=arrays)
    assert_same_density(posterior, point, rng, tmp_path)


@pytest.mark.parametrize("model", ["mix-grm-2", "gt-gpcm"])
@pytest.mark.parametrize("with_pupils", [False, True])
def test_density_with_covariates_and_pupils_equals_the_reference(model, with_pupils, tmp_path):
    rng = np.random.default_rng(6)
    ratings = draw_random_ratings(rng, [3, 4], size=60, raters=8, target=13)
    covariates = [
        Covariate("size", rng.normal(size=13)[ratings.target.codes]),
        Covariate("room", rng.choice([0, 1, 2, np.nan], 60), ("a", "b", "c")),
    ]
    # The last rated teacher has no pupils, and some pupils have a teacher who was not rated.
    classes = build_facet(rng.choice([*range(12), 99], 50), "T")
    variables = [Covariate(name, rng.normal(size=50)) for name in ("post", "pre", "age")]
    pupils = PupilDesign.from_pupils(Pupils(classes, variables[0], tuple(variables[1:])), ratings.target, ["age"])
    posterior = Posterior.from_ratings(
        ratings,
        MODELS[model],
        prior_scale=1.3,
        predictors=Predictors.from_covariates(covariates, 60),
        pupils=pupils if with_pupils else None,
    )
    assert_same_density(posterior, draw_random_parameters(rng, posterior), rng, tmp_path)


@pytest.mark.parametrize("categories", [[3, 4], [4]])
@pytest.mark.parametrize("model", [model.name for model in SOURCE_MODELS if model.with_facets])
@pytest.mark.slow
def test_density_with_several_sources_equals_the_reference(model, categories, tmp_path):
    rng = np.random.default_rng(7)
    ratings = draw_random_ratings(rng, categories, size=120, raters=3, missing=0.1, target=9, source=3)
    # One source has not rated one of the targets.
    ratings = ratings.subset((ratings.source.codes != 1) | (ratings.target.codes != 4))
    posterior = Posterior.from_ratings(ratings, MODELS[model], prior_scale=1.3)
    assert_same_density(posterior, draw_random_parameters(rng, posterior), rng, tmp_path)


@pytest.mark.parametrize(("model", "categories"), [("mix-grm-2", [3, 4]), ("mix-gpcm-1", [4])])
def test_density_with_selection_equals_the_reference(model, categories, tmp_path):
    rng = np.random.default_rng(9)
    ratings = draw_random_ratings(rng, categories, size=170, raters=60, target=7, course=3)
    posterior = Posterior.from_ratings(ratings, MODELS[model], prior_scale=1.3, with_selection=True)
    assert posterior.layout.has_selection
    assert_same_density(posterior, draw_random_parameters(rng, posterior), rng, tmp_path)


def test_unknown_family_id_raises_fit_error(tmp_path, monkeypatch):
    rng = np.random.default_rng(8)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [3, 3]), MODELS["mix-grm-1"])
    tuning = build_tuning(posterior, draw_random_parameters(rng, posterior), rng, tmp_path)
    monkeypatch.setattr(posterior.model.response_family, "stan_id", 99)
    size = len(tuning.preconditioner.centre) + posterior.layout.leniency_count + posterior.layout.residual_count
    with pytest.raises(FitError, match="Unknown response family: family = 99"):
        compute_gradients(posterior, tuning, np.zeros((1, size)), tmp_path)


def build_tuning(posterior, point, rng, tmp_path):
    centre = compute_initial_coordinates(posterior, build_initial_parameters(posterior, 0, rng))
    coordinate_count = posterior.structural_parameter_count + posterior.layout.effect_start[-1]
    assert len(centre) == len(estimate_initial_scales(posterior)) == coordinate_count
    direction = np.linalg.qr(rng.normal(size=(len(centre) - 2, 2)))[0]
    preconditioner = Preconditioner(centre, rng.uniform(0.1, 0.4, len(centre)), direction, np.array([0.5, -0.3]))
    tuning = Tuning(build_gaussian_approximations(posterior.layout, posterior.model, point), preconditioner, 0.1)
    return replace(tuning, approximations=tuning.approximations | estimate_effect_shifts(posterior, tuning, tmp_path))


def assert_same_density(posterior, point, rng, tmp_path):
    tuning = build_tuning(posterior, point, rng, tmp_path)
    preconditioner = tuning.preconditioner
    program = StanRunner(posterior, tuning, tmp_path)

    differences = []
    for _ in range(2):
        raw = rng.normal(size=len(preconditioner.centre))
        rater_z = rng.normal(size=posterior.layout.leniency_count)
        residual_z = rng.normal(size=posterior.layout.size * posterior.layout.has_residual)
        # Selection is a function of the last elements of rater_z too.
        inputs = np.append(raw, rater_z[posterior.layout.rater_count :])
        displaced = inputs + 1e-5 * np.vstack([0 * inputs, np.eye(len(inputs)), -np.eye(len(inputs))])
        outputs = program.compute_outputs(*np.hsplit(displaced, [len(raw)]))
        draws = extract_parameters(posterior, outputs)
        free = np.array([get_free_parameter_values(posterior, draws[i]) for i in range(len(draws))])
        unused = get_unused_coordinates(
            posterior, program.shift_level_effects(preconditioner.to_coordinates(displaced[:, : len(raw)]))
        )
        free = np.column_stack([free, unused])
        jacobian = np.linalg.slogdet((free[1 : len(inputs) + 1] - free[len(inputs) + 1 :]) / 2e-5)[1]
        first = {name: values[0] for name, values in outputs.items()}
        noise = program.shift_local_effects(preconditioner.to_coordinates(raw), rater_z, residual_z)
        reference = compute_log_prior(posterior, draws[0]) + compute_log_likelihood(program, draws[0], first, *noise)
        reference += norm.logpdf(unused[0]).sum() + compute_pupil_log_likelihood(posterior, draws[0])
        differences.append(
            program.compute_log_density(np.concatenate([raw, rater_z, residual_z])) - reference - jacobian
        )
    assert np.ptp(differences) < 1e-6


def get_unused_coordinates(posterior, effects):
    """Return the target z of all sources but the first under a common linkage, where they are unused; else none."""
    layout = posterior.layout
    later = layout.target_effect_indices[1:] if posterior.model.linkage == "common" else []
    return np.column_stack([effects[:, :0], *(effects[:, layout.get_level_slice(effect)] for effect in later)])


def compute_residual_sds(posterior, draw):
    """Return each source's residual standard deviation."""
    first_items = slice(0, None, len(posterior.ratings.items))
    ratios = draw.loadings[2, first_items] / draw.loadings[0, first_items] if posterior.sources else np.ones(1)
    return draw.sd_residual * ratios[: posterior.layout.source_count * posterior.layout.has_residual]


def get_free_thresholds(posterior, draw):
    """Return the free items' thresholds, and the sources' means if they share the items."""
    if not posterior.model.shared_items:
        return draw.thresholds, np.empty(0)
    by_source = draw.thresholds[0].reshape(posterior.layout.source_count, posterior.free_item_count, -1)
    shared = by_source.mean(axis=0)
    return shared[None], (shared[0, 0] - by_source[:, 0, 0]) / draw.loadings[0, 0]


def get_free_parameter_values(posterior, draw):
    """Return the quantities over which `compute_log_prior` is a density."""
    layout, model, items = posterior.layout, posterior.model, posterior.free_item_count
    thresholds, source_means = get_free_thresholds(posterior, draw)
    on_scale = thresholds + draw.population_mean * draw.loadings[0, :items, None]
    copies = [
        layout.get_level_slice(effect) for effect in layout.target_effect_indices[1:] if model.linkage == "common"
    ]
    effects = np.delete(draw.effects, np.r_[0:0, *copies])
    parts = [draw.shares[1:], draw.sd_effects, effects, [draw.population_mean] * bool(posterior.calibration)]
    parts += [np.log(draw.sd_rater)] * layout.has_rater + [compute_residual_sds(posterior, draw)]
    for factor in layout.factors[: posterior.loading_set_count]:
        parts += [np.log(draw.loadings[factor, :items]).reshape(-1, len(posterior.ratings.items))[:, 1:].ravel()]
    parts += [on_scale[:, layout.is_threshold[:items]].ravel()] * (not posterior.has_fixed_items)
    parts += [draw.correlations] * (model.linkage == "correlated")
    return np.concatenate([*parts, source_means[1:], draw.regression, draw.selection, draw.selection_coefficients])


def compute_effects_log_prior(posterior, draw):
    layout = posterior.layout
    total = norm.logpdf(draw.effects[layout.coefficients], 0, 2 * posterior.prior_scale).sum()
    for effect in set(range(len(layout.effect_names))) - set(layout.target_effect_indices):
        total += norm.logpdf(draw.effects[layout.get_level_slice(effect)], 0, draw.sd_effects[effect]).sum()
    targets = np.column_stack([draw.effects[layout.get_level_slice(effect)] for effect in layout.target_effect_indices])
    sds = draw.sd_effects[layout.target_effect_indices]
    if posterior.model.linkage == "common":
        np.testing.assert_allclose(targets / sds, np.outer(targets[:, 0] / sds[0], np.ones(len(sds))), 1e-9, 1e-9)
        return total + norm.logpdf(targets[:, 0], 0, sds[0]).sum()
    # LKJ(1) is uniform over correlation matrices.
    correlation = np.eye(len(sds)) + squareform(draw.correlations)
    return total + multivariate_normal.logpdf(targets, cov=correlation * np.outer(sds, sds)).sum()


def compute_pupil_log_likelihood(posterior, draw):
    if (pupils := posterior.pupils) is None:
        return 0
    layout, (*coefficients, between, within) = posterior.layout, draw.regression
    score = (
        draw.effects[layout.get_level_slice("target")][pupils.target]
        / draw.sd_effects[layout.effect_names.index("target")]
    )
    pre, age = pupils.predictors.matrix.T
    mean = np.column_stack([np.ones(len(age)), pre, age, score, score * age]) @ coefficients
    covariance = between**2 * np.equal.outer(pupils.target, pupils.target) + within**2 * np.eye(len(mean))
    prior = norm.logpdf(draw.regression, 0, posterior.prior_scale).sum()
    return prior + multivariate_normal.logpdf(pupils.outcome, mean, covariance)


def compute_log_prior(posterior, draw):
    layout, scale, calibration = posterior.layout, posterior.prior_scale, posterior.calibration
    thresholds, source_means = get_free_thresholds(posterior, draw)
    total = compute_effects_log_prior(posterior, draw) + norm.logpdf(source_means, 0, 2 * scale).sum()
    total += dirichlet.logpdf(draw.shares, np.full(draw.class_count, 4)) if draw.class_count > 1 else 0
    total += halfnorm.logpdf([*draw.sd_effects, *compute_residual_sds(posterior, draw)], scale=2 * scale).sum()
    mean_log_sd = np.log(draw.sd_rater).mean()
    total += halfnorm.logpdf(np.exp(mean_log_sd), scale=2 * scale) + mean_log_sd
    total += norm.logpdf(np.log(draw.sd_rater), mean_log_sd, 0.5 * scale).sum()
    if layout.has_selection:
        slope, sd = draw.selection_coefficients
        total += norm.logpdf(slope, 0, 0.5 * scale) + halfnorm.logpdf(sd, scale=scale)
        total += norm.logpdf(draw.selection, slope * draw.effects[layout.get_level_slice("target")], sd).sum()
    if calibration:
        on_scale = (draw.thresholds[0] + draw.population_mean * draw.loadings[0][:, None])[layout.is_threshold]
        total += norm.logpdf(on_scale, calibration.thresholds[layout.is_threshold], 0.4).sum()
        total += norm.logpdf(np.log(draw.loadings[0]), np.log(calibration.loadings), 0.4).sum()
        return total + norm.logpdf(draw.population_mean, 0, 5 * scale)
    for factor in layout.factors[: posterior.loading_set_count]:
        total += norm.logpdf(np.log(draw.loadings[factor, : posterior.free_item_count]), 0, 0.5 * scale).sum()
    return total + compute_thresholds_log_prior(thresholds, posterior.model.family, scale)


def compute_expected_leniency(posterior, draw):
    """Return the sum of centred selection over each rater's n distinct targets, divided by 1 + n."""
    if not draw.selection.size:
        return np.zeros(posterior.layout.rater_count)
    ratings = posterior.ratings
    pairs = pd.DataFrame({"rater": ratings.rater.codes, "target": ratings.target.codes}).drop_duplicates()
    selection, weight = draw.selection[pairs["target"]], 1 / (1 + pairs.groupby("rater").transform("size"))
    return np.bincount(pairs["rater"], weight * (selection - np.average(selection, weights=weight)))


def compute_reference_position(layout, effects):
    level_sums = [sum(effects[level] for level in levels if level < len(effects)) for levels in layout.level.T]
    return level_sums + layout.covariates @ effects[: layout.covariates.shape[1]]


def compute_log_likelihood(program, draw, outputs, rater_z, residual_z):
    """Evaluate equation 11 of Bee and Koch, with each class's normal priors for leniency and residual."""
    layout, family = program.posterior.layout, program.posterior.model.family
    position, total = compute_reference_position(layout, draw.effects), 0.0
    # The residuals' standard deviations are explicit here, and not part of their loadings.
    sd_residual = np.repeat(
        compute_residual_sds(program.posterior, draw),
        np.diff(layout.source_start)[: layout.has_residual * layout.source_count],
    )
    loadings = np.outer(draw.loadings.any(axis=1), draw.loadings[0]) if layout.source_count > 1 else draw.loadings
    for r, expected_leniency in enumerate(compute_expected_leniency(program.posterior, draw)):
        rows, by_class = np.flatnonzero(layout.rater == r), []
        for c in range(draw.class_count):
            z = np.concatenate([rater_z[r : r + 1], residual_z[rows] if layout.has_residual else []])
            mean, factor = program.compute_gaussian_approximation(draw, outputs, c, r, sd_residual, expected_leniency)
            values = mean + factor @ z
            sds = [draw.sd_rater[c]] * layout.has_rater + (list(sd_residual[rows]) if layout.has_residual else [])
            prior_means = expected_leniency * (np.arange(len(values)) == 0)
            joint = np.log(draw.shares[c]) + norm.logpdf(values, prior_means, sds).sum() + np.linalg.slogdet(factor)[1]
            leniency = values[0] if layout.has_rater else 0
            residuals = values[-len(rows) :] if layout.has_residual else np.zeros(len(rows))
            for n, residual in zip(rows, residuals, strict=True):
                effects = position[n], leniency, residual
                joint += np.log(
                    compute_rating_likelihood(family, layout.answers[n], draw.thresholds[c], loadings, *effects)
                )
            by_class.append(joint)
        total += logsumexp(by_class)
    return total


class StanRunner:
    def __init__(self, posterior, tuning, directory):
        self.posterior, self.approximations, self.directory = posterior, tuning.approximations, directory
        self._write_json("data.json", build_stan_data(posterior, tuning))

    def compute_log_density(self, unconstrained):
        self._write_json("point.json", {"params_r": unconstrained})
        self._run_cmdstan("log_prob", "unconstrained_params=point.json")
        return float(self._read_non_comment_lines("out.csv")[1].split(",")[0])

    def compute_outputs(self, raws, selection_z):
        """Return the transformed parameters at each row of `raws` and `selection_z`."""
        layout = self.posterior.layout
        for chain, (raw, z) in enumerate(zip(raws, selection_z, strict=True), 1):
            rater_z = np.append(np.zeros(layout.rater_count * layout.has_rater), z)
            inits = {"raw": raw, "rater_z": rater_z, "residual_z": np.zeros(layout.residual_count)}
            self._write_json(f"inits_{chain}.json", inits)
        once_each = ["num_samples=1", "num_warmup=0", "algorithm=fixed_param", f"num_chains={len(raws)}"]
        self._run_cmdstan("sample", *once_each, "init=inits.json")
        rows = [self._read_non_comment_lines(f"out_{chain + 1}.csv") for chain in range(len(raws))]
        variable = np.array([name.split(".")[0] for name in rows[0][0].split(",")])
        values = np.array([row[1].split(",") for row in rows], dtype=float)
        return {name: values[:, variable == name] for name in OUTPUT_VARIABLES}

    def shift_local_effects(self, coordinates, rater_z, residual_z):
        """Apply the shift of z, which depends on the coordinates alone and so has no Jacobian."""
        data = self.approximations
        if "F" not in data:
            return rater_z, residual_z
        weights = data["shift_intercept"] + data["shift_slope"] @ coordinates[: data["P"]]
        return rater_z + data["rater_shift"] @ weights, residual_z + data["residual_shift"] @ weights

    def shift_level_effects(self, coordinates):
        """Return the random effects' shifted z at each row of `coordinates`."""
        data, z = self.approximations, coordinates[:, -self.posterior.layout.effect_start[-1] :]
        if "F" not in data:
            return z
        weights = data["shift_intercept"] + coordinates[:, : data["P"]] @ data["shift_slope"].T
        return z + weights @ data["level_shift"].T

    def compute_gaussian_approximation(self, draw, outputs, c, r, sd_residual, expected_leniency):
        """Return the mean and lower Cholesky factor of rater r's approximation in class c, by dense linear algebra."""
        layout, data = self.posterior.layout, self.approximations
        rows = np.flatnonzero(layout.rater == r)
        position = compute_reference_position(layout, outputs["centred_effect"][:-1])[rows]
        threshold_change = (
            data["threshold_change_intercept"][c]
            + data["threshold_change_slope"][c] @ outputs["threshold"][c :: draw.class_count]
        )
        diagonal, precision_times_mean = [], []
        if layout.has_rater:
            diagonal.append(data["rater_precision"][c, r] + draw.sd_rater[c] ** -2)
            precision_times_mean.append(
                data["rater_precision_times_mean"][c, r] @ threshold_change
                - data["rater_by_position"][c, rows] @ position
                + expected_leniency / draw.sd_rater[c] ** 2
            )
        if layout.has_residual:
            diagonal += list(data["residual_precision"][c, rows] + sd_residual[rows] ** -2)
            precision_times_mean += list(
                data["residual_precision_times_mean"][c, rows] @ threshold_change
                - data["residual_by_position"][c, rows] * position
            )
        precision = np.diag(diagonal)
        if layout.has_rater and layout.has_residual:
            precision[0, 1:] = precision[1:, 0] = data["residual_by_rater"][c, rows]
        covariance = np.linalg.inv(precision)
        return covariance @ precision_times_mean, np.linalg.cholesky(covariance)

    def _write_json(self, name, values):
        (self.directory / name).write_text(json.dumps(values, default=lambda array: array.tolist()))

    def _run_cmdstan(self, *arguments):
        command = [toolchain.compile_program(), *arguments, "data", "file=data.json"]
        command += ["output", "file=out.csv", "sig_figs=18"]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)

    def _read_non_comment_lines(self, name):
        return [line for line in (self.directory / name).read_text().splitlines() if not line.startswith("#")]
