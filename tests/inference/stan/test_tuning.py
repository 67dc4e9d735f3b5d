from dataclasses import replace

import numpy as np

from raterlens.inference.stan.coordinates import compute_initial_coordinates, estimate_initial_scales
from raterlens.inference.stan.gaussian_approximations import build_gaussian_approximations
from raterlens.inference.stan.preconditioner import Preconditioner
from raterlens.inference.stan.sampler import compute_gradients, run_hmc
from raterlens.inference.stan.stan_data import Tuning
from raterlens.inference.stan.tuning import TUNING_DRAW_COUNT, Tuner
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import draw_ratings
from raterlens.models.specification import MODELS
from tests.reference_model import draw_random_parameters, draw_random_ratings


def test_gradient_is_finite_for_a_long_rating_with_inconsistent_answers(tmp_path):
    """The rating's many top answers put eta far above the thresholds of its low answers."""
    rng = np.random.default_rng(0)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [11] * 60, size=60, raters=30), MODELS["mix-grm-1"])
    point = draw_random_parameters(rng, posterior, 0.6)
    point.thresholds[:], point.loadings[:] = np.linspace(-10, 10, 10), 1
    answers = draw_ratings(rng, posterior.layout, "grm", point).astype(np.int8)
    answers[0] = [1] * 24 + [10] * 36
    posterior = replace(posterior, layout=replace(posterior.layout, answers=answers))
    layout, spread = posterior.layout, estimate_initial_scales(posterior)

    scales = Preconditioner.from_diagonal(compute_initial_coordinates(posterior, point), spread)
    tuning = Tuning(build_gaussian_approximations(layout, posterior.model, point), scales, 0.1)
    at_modes = np.zeros((1, len(spread) + layout.leniency_count + layout.residual_count))
    assert 0 < np.abs(compute_gradients(posterior, tuning, at_modes, tmp_path)).max() < np.inf


def test_tuning_run_without_accepted_proposals_keeps_the_scales(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    tuner = Tuner(Posterior.from_ratings(draw_random_ratings(rng, [4] * 3), MODELS["mix-grm-1"]), rng, tmp_path)

    def run_hmc_with_oversized_step(posterior, tuning, state, **settings):
        is_tuning_run = TUNING_DRAW_COUNT in settings.values()
        return run_hmc(posterior, replace(tuning, step_size=50) if is_tuning_run else tuning, state, **settings)

    monkeypatch.setattr("raterlens.inference.stan.tuning.run_hmc", run_hmc_with_oversized_step)
    provisional = tuner.fix_approximations(tuner.run_pilot(0, lambda _: None).pilot)
    warmup = tuner.run_warmup(provisional, TUNING_DRAW_COUNT)
    assert not np.ptp(warmup.coordinates, axis=0).any()
    tuning, state = tuner.finish_tuning(provisional, [warmup], warmup.last)
    assert tuning.preconditioner is provisional.preconditioner
    assert tuner.draw_samples(tuning, state, 50).statistics["accept_stat__"].mean() > 0.5
