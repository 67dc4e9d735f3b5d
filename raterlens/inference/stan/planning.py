"""The steps of a Stan fit: pilots, tuning, and rounds of chains that each end in a convergence check."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.convergence import MAX_DIVERGENT_SHARE, ConvergenceResult
from raterlens.inference.engine import INITIAL_DRAW_COUNT, Outcomes, Step
from raterlens.inference.stan.tuning import count_pilots
from raterlens.models.specification import MODELS, Model

MIN_DRAW_COUNT = 60  # per chain and round
MAX_DRAW_COUNT = 10_000  # per chain, which bounds memory when gradients are cheap
MAX_RESTART_COUNT = 2
UNSUPPORTED_CLASS_BUDGET_SHARE = 0.25  # its chains may be in different modes, which more draws do not reconcile
MIN_CLASS_GAIN = 8  # an ELPD gain G has a standard error of about sqrt(2 G), so a smaller one is within two of them
MIN_STEP_FACTOR = 0.2
MIN_ACCEPTANCE = 0.68  # a chain with a lower rate has reached a region that needs smaller steps
PILOT_COST, TUNE_COST, WARMUP_COST, CHECK_COST = 80, 130, 130, 60  # see `Step.cost`
FIRST_ROUND_COST = CHAIN_COUNT * INITIAL_DRAW_COUNT + CHECK_COST
TUNED_COST = CHAIN_COUNT * WARMUP_COST + FIRST_ROUND_COST  # of the stages after the tune step


@dataclass(frozen=True)
class SamplingRound:
    """The settings of one round of chains, which its steps carry as `Step.settings`."""

    index: int = 0
    first_index: int = 0  # the round in which the chains were last tuned; earlier rounds count as warm-up
    restart_count: int = 0
    draw_count: int = INITIAL_DRAW_COUNT  # per chain
    step_factor: float = 1.0  # multiplies the tuned step size
    extra_depth: int = 0  # the number of doublings of the default path length

    @property
    def cost_per_draw(self) -> float:
        """The cost relative to a default path. Longer paths use NUTS, whose base cost is 1.5 times as high."""
        return float((1.5 * 2**self.extra_depth if self.extra_depth else 1) / self.step_factor)

    @property
    def is_restart(self) -> bool:
        return 0 < self.index == self.first_index

    def build_step(self, kind: str, model: Model, **fields: Any) -> Step:
        return Step(kind=kind, model=model.name, round=self.index, settings=asdict(self), **fields)


def list_pilot_steps(model: Model) -> list[Step]:
    return [
        Step(kind="pilot", model=model.name, chain=index, cost=PILOT_COST, later_cost=TUNE_COST + TUNED_COST)
        for index in range(count_pilots(model))
    ]


def iterate_stages(model: Model, budget: int, outcomes: Outcomes) -> Iterator[list[Step]]:
    """Yield stages until the chains converge, or else are usable, or cannot be within `budget` and MAX_DRAW_COUNT.

    See `Engine.iterate_stages` for the parameters.
    """
    pilots = list_pilot_steps(model)
    tune = Step(kind="tune", model=model.name, cost=TUNE_COST, later_cost=TUNED_COST)
    warmups = [
        Step(kind="warmup", model=model.name, chain=index, cost=WARMUP_COST, later_cost=FIRST_ROUND_COST)
        for index in range(CHAIN_COUNT)
    ]
    yield pilots
    yield [tune]
    yield warmups
    total_gradient_count = sum(outcomes[step.key].gradients for step in (*pilots, tune, *warmups))
    current: SamplingRound | None = SamplingRound()
    while current:
        cost = current.draw_count * current.cost_per_draw + current.is_restart * (TUNE_COST + 3 * WARMUP_COST)
        chains = [
            current.build_step("chain", model, chain=index, draws=current.draw_count, cost=cost, later_cost=CHECK_COST)
            for index in range(CHAIN_COUNT)
        ]
        check = current.build_step("check", model, cost=CHECK_COST)
        yield chains
        yield [check]
        convergence = outcomes[check.key].convergence
        assert convergence is not None
        gradient_count = sum(outcomes[step.key].gradients for step in chains)
        total_gradient_count += gradient_count
        is_unsupported = convergence.has_unsupported_class or _has_equal_smaller_model(model, check, outcomes)
        share = UNSUPPORTED_CLASS_BUDGET_SHARE if is_unsupported else 1
        draw_budget = (share * budget - total_gradient_count) * current.draw_count / max(gradient_count, 1)
        # An unsupported class's parameters are never interpreted, so they do not prolong the sampling.
        following = None if is_unsupported else _plan_next_round(current, convergence, draw_budget)
        if following is None and not convergence.is_usable:
            following = _plan_next_round(current, convergence.select_invariant_diagnostics(), draw_budget)
        current = following


def _has_equal_smaller_model(model: Model, check: Step, outcomes: Outcomes) -> bool:
    """Return whether, at `check`, `model` gains less than MIN_CLASS_GAIN on any mixture with fewer classes.

    Merging classes misses such a case if the other parameters would have to adapt, or if the family is wrong.
    """
    elpd = outcomes[check.key].approximate_elpd
    keys = [Step(kind="check", model=name).key for name in MODELS if MODELS[name].class_count < model.class_count]
    smaller_elpds = [outcomes[key].approximate_elpd for key in keys if key in outcomes]
    return elpd is not None and any(other is not None and elpd < other + MIN_CLASS_GAIN for other in smaller_elpds)


def _plan_next_round(last: SamplingRound, convergence: ConvergenceResult, draw_budget: float) -> SamplingRound | None:
    """Return the next round, or None if the fit has converged or cannot within `draw_budget` and MAX_DRAW_COUNT.

    `draw_budget` is the number of draws per chain that the remaining budget allows with the settings of `last`.
    """
    if convergence.converged:
        return None
    following = replace(last, index=last.index + 1)
    assert convergence.min_acceptance is not None
    if convergence.has_excess_divergences or convergence.min_acceptance < MIN_ACCEPTANCE:
        following = replace(following, step_factor=max(last.step_factor * 0.55, MIN_STEP_FACTOR))
    # Doubling the path length about quadruples the squared jump distance of a slowly mixing parameter, but with NUTS
    # it triples the cost of a draw.
    if convergence.min_ess < 0.05 * convergence.draws:
        following = replace(following, extra_depth=min(last.extra_depth + 1, 2))
    draw_budget = draw_budget * last.cost_per_draw / following.cost_per_draw

    has_poor_mixing = convergence.max_rhat > 1.08 or convergence.divergent_share > 3 * MAX_DIVERGENT_SHARE
    if has_poor_mixing and last.restart_count < MAX_RESTART_COUNT and draw_budget > 2 * INITIAL_DRAW_COUNT:
        return replace(
            following, first_index=following.index, restart_count=last.restart_count + 1, draw_count=INITIAL_DRAW_COUNT
        )
    # The multiple of the present draws that reduces the divergent share enough and passes the other checks.
    required_ratio = 1.1 * max(convergence.divergent_share / MAX_DIVERGENT_SHARE, convergence.required_draw_ratio)
    present_count = convergence.draws // CHAIN_COUNT
    missing_count, draw_budget = present_count * (required_ratio - 1), min(draw_budget, MAX_DRAW_COUNT - present_count)
    if draw_budget < MIN_DRAW_COUNT or missing_count > 5 * draw_budget:
        return None
    # The maximum of many R-hats is biased upwards, so half of `missing_count` is often enough.
    draw_count = min(max(missing_count / 2, MIN_DRAW_COUNT, present_count / 6), present_count, draw_budget)
    return replace(following, draw_count=int(draw_count))
