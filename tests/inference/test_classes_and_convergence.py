"""Alignment and support of response classes, and the convergence check."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from raterlens.inference.class_alignment import (
    align_classes,
    compute_merge_losses,
    compute_reassigned_shares,
    compute_sample_marginals,
    has_unsupported_class,
)
from raterlens.inference.convergence import ConvergenceResult, check_convergence
from raterlens.inference.convergence_codes import ConvergenceFailure, ParameterKind
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import draw_ratings, simulate_survey
from raterlens.models.specification import MODELS
from tests.reference_model import draw_random_parameters, draw_random_ratings

DRAW_COUNT = 2000


@pytest.fixture(scope="module")
def posterior():
    survey = simulate_survey(np.random.default_rng(0), targets=8, raters=30, items=tuple("abcdef"))
    return Posterior.from_ratings(survey.ratings, MODELS["mix-grm-3"])


def simulate_class_draws(posterior, widths, shares, levels=(0, 0, 0), count=DRAW_COUNT):
    """Return independent draws of classes with the given threshold `widths`, `shares` and `levels`."""
    rng = np.random.default_rng(1)
    draws = Parameters.stack([draw_random_parameters(rng, posterior) for _ in range(count)])
    centre = np.outer(widths, np.linspace(-1.5, 1.5, 4)) + np.array(levels)[:, None] - 1.5
    thresholds = centre[:, None] + rng.normal(0, 0.05, draws.thresholds.shape)
    return replace(draws, thresholds=thresholds, shares=rng.dirichlet(np.array(shares) * 2000, count))


def build_sampler_statistics(**overrides):
    energy = np.random.default_rng(2).normal(size=DRAW_COUNT)
    return {
        "energy__": energy,
        "divergent__": np.zeros(DRAW_COUNT),
        "accept_stat__": np.full(DRAW_COUNT, 0.8),
    } | overrides


def test_alignment_reverses_label_switching_and_sorts_the_empty_class_last(posterior):
    draws = simulate_class_draws(posterior, widths=(2.2, 0.4, 1.0), shares=(0.6, 0.01, 0.39), count=200)
    orders = np.random.default_rng(3).permuted(np.tile(np.arange(3), (200, 1)), axis=1)
    switched = draws.permute_classes(orders)
    result = align_classes(switched, compute_sample_marginals(posterior, switched)[0])
    np.testing.assert_array_equal(result.thresholds, draws.thresholds[:, [2, 0, 1]])
    np.testing.assert_array_equal(result.shares, draws.shares[:, [2, 0, 1]])


def test_merge_loss_is_the_likelihood_difference_to_a_class_with_the_pooled_moments(posterior):
    draws = simulate_class_draws(posterior, (2.2, 0.4, 1.0), (0.5, 0.2, 0.3), levels=(0, 1, -0.5), count=1)
    draw = draws[0]
    weights, easiness = draw.shares[1:], draw.easiness[1:]
    variance = np.average(draw.sd_rater[1:] ** 2, weights=weights) + np.cov(easiness, aweights=weights, ddof=0)
    merged = replace(
        draw,
        shares=np.array([draw.shares[0], weights.sum()]),
        thresholds=np.array([draw.thresholds[0], np.average(draw.thresholds[1:], axis=0, weights=weights)]),
        sd_rater=np.array([draw.sd_rater[0], np.sqrt(variance)]),
    )
    full, reduced = (
        Quadrature(posterior.layout, MODELS[name], nodes=(9, 13)).evaluate_point(point).by_rater.sum()
        for name, point in (("mix-grm-3", draw), ("mix-grm-2", merged))
    )
    assert abs(full - reduced) > 1
    assert compute_merge_losses(posterior, draws)[0, 2] == pytest.approx(full - reduced, abs=0.2)


def replace_answers_with_simulated(posterior, truth, rng):
    answers = draw_ratings(rng, posterior.layout, "grm", truth).astype(np.int8)
    return replace(posterior, layout=replace(posterior.layout, answers=answers))


def test_class_of_few_raters_with_many_ratings_is_supported():
    rng = np.random.default_rng(6)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [5] * 24, size=400, raters=4), MODELS["mix-grm-2"])
    truth = simulate_class_draws(posterior, (0.5, 2.2), (0.5, 0.5), levels=(0, 0), count=1)
    by_class = [
        replace_answers_with_simulated(posterior, replace(truth[0], shares=each), rng).layout.answers
        for each in np.eye(2)
    ]
    answers = np.where(posterior.layout.rater[:, None] == 0, *by_class)
    assert not has_unsupported_class(replace(posterior, layout=replace(posterior.layout, answers=answers)), truth)


def test_a_class_that_has_a_duplicate_is_unsupported():
    rng = np.random.default_rng(7)
    survey = simulate_survey(rng, targets=20, raters=2000, items=tuple("abcdef"))
    posterior = Posterior.from_ratings(survey.ratings, MODELS["mix-grm-3"])
    truth = simulate_class_draws(posterior, (0.5, 0.5, 2.2), (0.25, 0.25, 0.5), count=1)
    truth.sd_rater[:] = 1
    assert has_unsupported_class(replace_answers_with_simulated(posterior, truth[0], rng), truth)


@pytest.mark.parametrize(
    ("raters", "true_share", "share", "is_unsupported"),
    [(4000, 0.03, 0.03, False), (60, 0.03, 0.03, True), (4000, 0.0, 0.03, True), (300, 0.5, 0.5, False)],
)
def test_class_with_few_expected_members_is_unsupported(raters, true_share, share, is_unsupported):
    rng = np.random.default_rng(5)
    survey = simulate_survey(rng, targets=20, raters=raters, items=tuple("abcdef"))
    posterior = Posterior.from_ratings(survey.ratings, MODELS["mix-grm-2"])
    truth = simulate_class_draws(posterior, (0.5, 2.2), (share, 1 - share), levels=(0, 0), count=1)
    drawn = replace_answers_with_simulated(
        posterior, replace(truth[0], shares=np.array([true_share, 1 - true_share])), rng
    )
    assert has_unsupported_class(drawn, truth) == is_unsupported


def test_reassigned_share_ignores_label_permutations_and_detects_other_partitions(posterior):
    by_width = simulate_class_draws(posterior, (1.0, 2.2, 0.4), (0.5, 0.49, 0.01), count=1)
    by_level = replace(
        by_width, thresholds=simulate_class_draws(posterior, (1.5,) * 3, (1, 1, 1), (-2, 2, 0), 1).thresholds
    )
    points = Parameters.concatenate([by_width, by_width.permute_classes(np.array([[1, 2, 0]])), by_level])
    same, other = compute_reassigned_shares(posterior, points)[1:]
    assert same < 0.01
    assert other > 0.2


def test_rhat_ess_divergences_and_bfmi_each_fail_convergence_check(posterior):
    draws = simulate_class_draws(posterior, (1, 2, 3), (1, 1, 1))
    assert check_convergence(posterior.layout, draws, build_sampler_statistics()).converged

    def assert_convergence_failure(code, text, draws=draws, **overrides):
        result = check_convergence(posterior.layout, draws, build_sampler_statistics(**overrides))
        assert not result.converged
        assert code in result.failures
        assert text in str(*result.list_warnings())

    one_chain_apart = draws.effects.copy()
    one_chain_apart[: DRAW_COUNT // 4, 3] += 0.5
    assert_convergence_failure(
        "high_rhat", "disagree most on this: target scores", replace(draws, effects=one_chain_apart)
    )
    autocorrelated = replace(draws, sd_effects=np.repeat(draws.sd_effects[::10], 10, axis=0))
    assert_convergence_failure("low_ess", "effective sample size", autocorrelated)
    assert_convergence_failure("divergences", "2 of 2,000 transitions diverged", divergent__=np.arange(DRAW_COUNT) < 2)
    assert_convergence_failure("low_bfmi", "E-BFMI", energy__=build_sampler_statistics()["energy__"].cumsum())
    one_divergence = build_sampler_statistics(divergent__=np.arange(DRAW_COUNT) < 1)
    assert check_convergence(posterior.layout, draws, one_divergence).list_warnings() == []


def test_fit_whose_chains_disagree_only_on_class_parameters_is_usable_but_not_converged(posterior):
    draws = simulate_class_draws(posterior, (1, 1, 3), (1, 1, 2))
    draws.sd_rater[:] = 1
    draws.shares[: DRAW_COUNT // 4] += [0.1, -0.1, 0]  # between the two equal classes
    log_likelihood = np.random.default_rng(4).normal(size=DRAW_COUNT)

    def check(**overrides):
        return check_convergence(posterior.layout, draws, build_sampler_statistics(**overrides), None, log_likelihood)

    assert (check().converged, check().is_usable, check().worst) == (False, True, "class shares")
    assert check().list_warnings() == []
    assert not check(divergent__=np.arange(DRAW_COUNT) < 2).is_usable
    for values in (draws.effects, draws.sd_effects, draws.sd_rater, draws.loadings[:, 0]):
        values[: DRAW_COUNT // 4, 0] += 0.7
        assert not check().is_usable
        assert check().list_warnings()
        values[: DRAW_COUNT // 4, 0] -= 0.7


@pytest.mark.parametrize(
    ("shifted", "share_shift", "expected"),
    [
        pytest.param(slice(0), 0.1, (False, True, False), id="equal likelihoods"),
        pytest.param(slice(DRAW_COUNT // 4), 0.1, (False, True, True), id="one chain in another mode"),
        pytest.param(slice(DRAW_COUNT // 8), 0.1, (False, False, False), id="one chain changes its mode"),
        pytest.param(slice(DRAW_COUNT // 4), 0, (True, True, False), id="converged"),
    ],
)
def test_chains_are_stacked_only_if_each_is_stationary_in_its_mode(posterior, shifted, share_shift, expected):
    draws = simulate_class_draws(posterior, (1, 1, 3), (1, 1, 2))
    draws.sd_rater[:] = 1
    draws.shares[: DRAW_COUNT // 4] += [share_shift, -share_shift, 0]
    log_likelihood = np.random.default_rng(4).normal(size=DRAW_COUNT)
    log_likelihood[shifted] += 0.7
    result = check_convergence(posterior.layout, draws, build_sampler_statistics(), None, log_likelihood)
    assert (result.converged, result.is_usable, result.needs_chain_stacking) == expected


@pytest.mark.parametrize(("step", "is_usable"), [(0, True), (3, False)])
def test_usability_depends_on_the_thresholds_of_frequent_categories_only(posterior, step, is_usable):
    rng = np.random.default_rng(5)
    layout = replace(posterior.layout, answers=rng.integers(3, 5, posterior.layout.answers.shape))
    draws = simulate_class_draws(posterior, (1, 2, 3), (1, 1, 1))
    draws.thresholds[: DRAW_COUNT // 4, 0, :, step] -= 0.3
    result = check_convergence(layout, draws, build_sampler_statistics(), None, rng.normal(size=DRAW_COUNT))
    assert (result.converged, result.is_usable) == (False, is_usable)


def test_draws_without_sampler_statistics_can_converge(posterior):
    result = check_convergence(posterior.layout, simulate_class_draws(posterior, (1, 2, 3), (1, 1, 1)), {})
    assert (result.converged, result.min_bfmi, result.divergences) == (True, None, 0)


@pytest.mark.parametrize("kind", get_args(ParameterKind))
def test_released_job_outcome_is_parsed_and_every_failure_has_a_message(kind):
    diagnostics = {"draws": 2000, "max_rhat": 1.2, "min_ess": 31.0, "min_bfmi": 0.1, "divergences": 40}
    result = ConvergenceResult(**diagnostics, worst=kind, min_acceptance=0.8, has_hazy_class=True)
    assert result.failures == list(get_args(ConvergenceFailure))
    assert ConvergenceResult.model_validate_json(result.model_dump_json()) == result
    assert str(*result.list_warnings()) == (
        f"This fit has not converged, so do not use its numbers. The chains disagree most on this: {kind} "
        "(R-hat 1.200). The effective sample size is only 31. 40 of 2,000 transitions diverged. E-BFMI is only 0.10. "
        "One class is small or hard to recognise, as when the data have fewer classes than the model."
    )


def test_constant_chains_fail_convergence(posterior):
    stuck = simulate_class_draws(posterior, (1, 2, 3), (1, 1, 1), count=4)[np.repeat(np.arange(4), DRAW_COUNT // 4)]
    assert not check_convergence(posterior.layout, stuck, build_sampler_statistics()).converged
