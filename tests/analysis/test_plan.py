"""The scheduler and the progress estimate, with simulated outcomes."""

import pytest
from hypothesis import given, settings, strategies as st

from raterlens.analysis import (
    REPORT_STEP,
    Options,
    Outcome,
    compute_progress,
    estimate_remaining_seconds,
    list_next_steps,
)
from raterlens.analysis.score_parts import ScorePart
from raterlens.inference.convergence import ConvergenceResult
from raterlens.inference.stan.planning import SamplingRound

CONVERGED_DIAGNOSTICS = {"max_rhat": 1.005, "min_ess": 900, "min_bfmi": 0.8, "min_acceptance": 0.8, "divergences": 0}
CONVERGED_DIAGNOSTICS |= {"has_unsupported_class": False}


def simulate_plan(
    options,
    get_diagnostics=lambda step: {},
    should_fail=lambda step: False,
    select_step=lambda steps: steps[0],
    elpds=None,
):
    """Run the scheduler to completion with simulated outcomes, and return the steps in execution order."""
    outcomes, executed = {}, []
    while steps := list_next_steps(options, outcomes):
        step = select_step(steps)
        assert step.key not in outcomes
        sampling = SamplingRound(**step.settings)
        chains = [s for s in executed if (s.kind, s.model) == ("chain", step.model) and s.round >= sampling.first_index]
        convergence = None
        if step.kind == "check":
            convergence = ConvergenceResult(
                **CONVERGED_DIAGNOSTICS | get_diagnostics(step), draws=sum(s.draws for s in chains), worst="loadings"
            )
        gradients = int(15 * step.draws * sampling.cost_per_draw)
        outcomes[step.key] = Outcome(
            error="broken" if should_fail(step) else None,
            gradients=gradients,
            convergence=convergence,
            approximate_elpd=elpds[step.model] if elpds and convergence else None,
        )
        executed.append(step)
        assert 0 <= compute_progress(options, outcomes, {}).fraction <= 1
    assert compute_progress(options, outcomes, {}).fraction == 1
    return executed


def select_chain_steps(executed, round_index):
    return [step for step in executed if step.kind == "chain" and step.round == round_index]


def test_fit_that_converges_in_first_round_gets_no_further_round():
    executed = simulate_plan(Options(models=["mix-grm-2"]))
    kinds = [step.kind for step in executed]
    assert kinds[: kinds.index("chain")] == [*["pilot"] * 4, "tune", *["warmup"] * 4]
    assert kinds[kinds.index("chain") :] == [*["chain"] * 4, "check", *["score"] * 5, "report"]
    assert set(executed[-1].outcomes) == {step.key for step in executed[:-1]}


def test_sampling_continues_until_convergence():
    executed = simulate_plan(Options(models=["mix-grm-1"]), lambda step: {"max_rhat": 1.015} if step.round < 2 else {})
    assert [len(select_chain_steps(executed, round_index)) for round_index in range(4)] == [4, 4, 4, 0]
    assert (executed[-2].kind, executed[-2].settings["first_index"], executed[-2].round) == ("score", 0, 2)


def test_divergences_restart_chains_with_smaller_step_size():
    executed = simulate_plan(Options(models=["mix-grm-1"]), lambda step: {"divergences": 50} if step.round == 0 else {})
    assert all(
        step.settings["first_index"] == 1 and step.settings["step_factor"] < 1
        for step in select_chain_steps(executed, 1)
    )
    assert executed[-2].settings["first_index"] == 1


def test_slow_mixing_lengthens_the_trajectories_and_keeps_the_draws():
    executed = simulate_plan(Options(models=["gt-grm"]), lambda step: {"min_ess": 60} if step.round == 0 else {})
    assert {
        (step.settings["first_index"], step.settings["extra_depth"]) for step in select_chain_steps(executed, 1)
    } == {(0, 1)}


@pytest.mark.parametrize(
    ("has_unsupported_class", "max_rhat", "invariant_rhat", "round_count"),
    [(True, 1.15, 1.005, 1), (True, 1.15, 1.015, 2), (False, 1.015, 1.005, 2), (False, 1.015, 1.015, 2)],
)
def test_unsupported_class_is_sampled_only_until_usable(has_unsupported_class, max_rhat, invariant_rhat, round_count):
    diagnostics = {"has_unsupported_class": has_unsupported_class, "max_rhat": max_rhat}
    diagnostics |= {"invariant_rhat": invariant_rhat, "invariant_ess": 900}
    executed = simulate_plan(Options(models=["mix-grm-3"]), lambda step: {} if step.round else diagnostics)
    assert executed[-2].round + 1 == round_count


@pytest.mark.parametrize("step_index", [0, -1], ids=["smallest first", "largest first"])
@pytest.mark.parametrize(
    ("elpd", "failing_model", "round_count"), [(-495, None, 1), (-480, None, 2), (-495, "mix-gpcm-2", 2)]
)
def test_classes_are_sampled_further_only_if_they_predict_better(elpd, failing_model, round_count, step_index):
    elpds = {"mix-grm-2": -600, "mix-gpcm-2": -500, "mix-grm-3": elpd}
    usable = {"max_rhat": 1.015, "invariant_rhat": 1.005, "invariant_ess": 900}
    executed = simulate_plan(
        Options(models=list(elpds)),
        lambda step: usable if (step.model, step.round) == ("mix-grm-3", 0) else {},
        lambda step: step.model == failing_model,
        lambda steps: steps[step_index],
        elpds,
    )
    assert sum((step.model, step.kind) == ("mix-grm-3", "check") for step in executed) == round_count


def test_fit_whose_classes_cannot_converge_within_budget_is_sampled_until_usable():
    def get_diagnostics(step):
        return {
            "max_rhat": 1.07,
            "min_ess": 100,
            "invariant_rhat": 1.005 if step.round else 1.011,
            "invariant_ess": 900,
        }

    executed = simulate_plan(Options(models=["mix-grm-3"], budget=40_000), get_diagnostics)
    assert executed[-2].round == 1


def test_unsupported_class_limits_the_budget():
    def count_gradients(has_unsupported_class):
        diagnostics = {"has_unsupported_class": has_unsupported_class, "max_rhat": 1.02, "min_ess": 2500}
        diagnostics |= {"invariant_rhat": 1.02, "invariant_ess": 2500}
        executed = simulate_plan(Options(models=["mix-grm-3"], budget=400_000), lambda _: diagnostics)
        return sum(outcome.gradients for outcome in executed[-1].outcomes.values())

    assert count_gradients(True) <= 100_000 < 300_000 < count_gradients(False)


def test_smaller_models_finish_first():
    executed = simulate_plan(Options(models=["mix-grm-3", "mix-grm-1", "mix-grm-2"]))
    collected = [step.model for step in executed if (step.kind, step.chain) == ("score", ScorePart.COLLECTION)]
    assert collected == ["mix-grm-1", "mix-grm-2", "mix-grm-3"]


def test_scoring_offers_two_steps_at_a_time_until_the_collection():
    stages = []
    simulate_plan(Options(models=["gt-grm"]), select_step=lambda steps: stages.append(steps) or steps[0])
    assert [len(steps) for steps in stages if steps[0].kind == "score"] == [2, 1, 2, 1, 1]


def test_finished_analysis_with_steps_of_an_earlier_version_is_done():
    outcomes = {"gt-grm.score.0.0": Outcome(), "gt-gpcm.tune.0.0": Outcome(error="broken"), "report": Outcome()}
    progress = compute_progress(Options(models=["gt-grm", "gt-gpcm"]), outcomes, {})
    assert {name: each.stage for name, each in progress.models.items()} == {"gt-grm": "Done", "gt-gpcm": "Failed"}


def test_failed_model_does_not_stop_other_models():
    executed = simulate_plan(
        Options(models=["mix-grm-1", "mix-grm-2"]), should_fail=lambda step: step.key == "mix-grm-2.chain.0.1"
    )
    assert [step.model for step in executed if step.kind == "score"] == ["mix-grm-1"] * 5
    assert "mix-grm-2.chain.0.2" not in {step.key for step in executed}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=False), st.integers(40_000, 600_000))
def test_analysis_ends_within_budget_in_any_step_order(random, budget):
    def draw_diagnostics(_):
        return {
            "max_rhat": random.choice([1.011, 1.03, 1.5]),
            "min_ess": random.choice([5, 300, 900]),
            "divergences": random.choice([0, 0, 4, 300]),
        }

    options = Options(models=["mix-grm-1", "mix-gpcm-3"], budget=budget)
    executed = simulate_plan(options, draw_diagnostics, select_step=random.choice)
    assert executed[-1].key == REPORT_STEP.key
    for model in options.models:
        assert sum(o.gradients for key, o in executed[-1].outcomes.items() if key.startswith(model)) <= budget


def test_remaining_time_is_estimated_only_above_minimum_progress():
    assert estimate_remaining_seconds(0.001, 5) is None
    assert estimate_remaining_seconds(0.25, 60) == 180
