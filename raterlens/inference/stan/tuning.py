"""Pilot runs and tuning of the sampler's parameterisation, preconditioner and step size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from raterlens.arrays import Floats
from raterlens.inference.engine import ProgressCallback
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.stan.coordinate_groups import compute_step_multipliers, count_leading_coordinates
from raterlens.inference.stan.coordinates import (
    compute_initial_coordinates,
    estimate_initial_scales,
)
from raterlens.inference.stan.effect_shifts import estimate_effect_shifts
from raterlens.inference.stan.gaussian_approximations import build_gaussian_approximations
from raterlens.inference.stan.preconditioner import Preconditioner, estimate_matched_scales, estimate_preconditioner
from raterlens.inference.stan.runs import SamplerRun
from raterlens.inference.stan.sampler import TARGET_ACCEPTANCE, run_hmc, run_nuts
from raterlens.inference.stan.stan_data import ChainState, Tuning
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import Model

MIXTURE_PILOT_COUNT = 4
MAX_PILOT_STAGES = 15
SHORT_PILOT_LEVEL_COUNT, MAX_PILOT_LENGTH_FACTOR = 1000, 2.5  # see `Tuner._run_pilot_stage`
TUNING_DRAW_COUNT = 240  # of all chains together
NUTS_WARMUP_COUNT = 8  # transitions, each with a path that spans the posterior
MAX_PROBE_COUNT, PROBE_DRAW_COUNT = 4, 15  # of the runs that adapt the step size
MAX_STEP_GROWTH = 1.5  # per probe, since a high acceptance rate in so few draws says little about the limit
OVERDISPERSION = 1.5  # of the initial points, without which R-hat could not detect a chain that fails to move
# For standard normal coordinates, half a period is an integration time of pi. A longer path mostly negates a draw,
# which raises the ESS of the mean but not of the tails, and the tails determine R-hat.
MIN_PATH_LENGTH = 2.2  # for NUTS, whose jump distance is about half the path length
MAX_LEAPFROG_STEPS = 100
PATH_LENGTH = 1.65  # for static HMC


@dataclass(frozen=True)
class Pilot:
    """The mean position, the coordinate scales and the step size at the end of a run."""

    point: Parameters
    coordinates: Floats
    spread: Floats
    step_size: float

    @classmethod
    def from_run(cls, run: SamplerRun, spread: Floats) -> "Pilot":
        last_draws = slice(len(run.draws) // 3, None)
        return cls(
            run.draws[last_draws].average_draws(), run.coordinates[last_draws].mean(axis=0), spread, run.step_size
        )


@dataclass(frozen=True)
class PilotResult:
    pilot: Pilot
    log_likelihood: float  # marginal, at the pilot's point


@dataclass(frozen=True)
class Warmup:
    """One chain's draws for estimating the preconditioner."""

    coordinates: Floats
    gradients: Floats
    last: ChainState
    step_size: float


def estimate_step_size(run: SamplerRun) -> float:
    """Return the step size for TARGET_ACCEPTANCE, given that the rate of `run` is about 2 Phi(-c step^2)."""
    rate = np.clip(run.statistics["accept_stat__"].mean(), 0.05, 0.97)
    return float(run.statistics["stepsize__"].mean() * np.sqrt(ndtri(TARGET_ACCEPTANCE / 2) / ndtri(rate / 2)))


def select_best_pilot(results: list[PilotResult]) -> Pilot:
    return max(results, key=lambda result: result.log_likelihood).pilot


def count_pilots(model: Model) -> int:
    return MIXTURE_PILOT_COUNT if model.class_count > 1 else 1


def compute_tree_depth(step_size: float) -> int:
    """Return the NUTS tree depth whose path reaches MIN_PATH_LENGTH, within 3 to 8."""
    return int(np.clip(np.ceil(np.log2(1 + MIN_PATH_LENGTH / step_size)), 3, 8))


@dataclass
class Tuner:
    """The runs of one step on `posterior`, with their total `gradient_count`."""

    posterior: Posterior
    rng: np.random.Generator
    temporary_directory: Path
    gradient_count: int = 0

    def run_pilot(self, start: int, on_progress: ProgressCallback) -> PilotResult:
        """Repeat short runs from initial point number `start`, at most MAX_PILOT_STAGES times.

        It stops once the marginal log likelihood has risen by less than 5 over the last two runs.
        """
        point = build_initial_parameters(self.posterior, start, self.rng)
        pilot = Pilot(
            point, compute_initial_coordinates(self.posterior, point), estimate_initial_scales(self.posterior), 0.1
        )
        quadrature = Quadrature(self.posterior.layout, self.posterior.model, nodes=(3, 5))
        history = [-np.inf, -np.inf]
        for stage in range(MAX_PILOT_STAGES):
            pilot = self._run_pilot_stage(pilot, warmup_count=4, draw_count=6)
            history.append(float(quadrature.evaluate_point(pilot.point).by_rater.sum()))
            on_progress(1 - 0.7 ** (stage + 1))
            if history[-1] < history[-3] + 5:
                break
        return PilotResult(pilot, history[-1])

    def fix_approximations(self, pilot: Pilot) -> Tuning:
        """Build the final Gaussian approximations near `pilot`, with a provisional preconditioner and step size."""
        tuning = self._build_tuning(self._run_pilot_stage(pilot, warmup_count=8, draw_count=20))
        shifts = estimate_effect_shifts(self.posterior, tuning, self.temporary_directory)
        tuning = replace(tuning, approximations=tuning.approximations | shifts)
        return self._rescale_metric(tuning, tuning.preconditioner)

    def run_warmup(self, tuning: Tuning, draw_count: int) -> Warmup:
        """Run a chain from an overdispersed point, and record its last `draw_count` draws with their gradients."""
        centre, spread = tuning.preconditioner.centre, tuning.preconditioner.spread / self._step_multipliers
        state = self._draw_chain_state(self.rng.normal(centre, OVERDISPERSION * spread))
        # NUTS adapts the step size, as the tuned one can be too large far from the mode.
        settings = {"warmup_count": NUTS_WARMUP_COUNT, "draw_count": 2, "max_depth": self.compute_max_depth(tuning)}
        run = self._run_sampler(run_nuts, tuning, state, **settings)
        tuning, state = self._adapt_step_size(replace(tuning, step_size=run.step_size), run.last)
        # A quarter period estimates variances best, since half a period leaves squared coordinates unchanged.
        run = self._run_static_hmc(tuning, state, np.pi / 2, draw_count=draw_count, save_gradients=True)
        return Warmup(run.coordinates, run.gradients, run.last, estimate_step_size(run))

    def finish_tuning(self, tuning: Tuning, warmups: list[Warmup], state: ChainState) -> tuple[Tuning, ChainState]:
        """Estimate the preconditioner from all `warmups`, and adapt the step size on the chain that is at `state`."""
        tuning = replace(tuning, step_size=float(np.median([warmup.step_size for warmup in warmups])))
        # A run without an accepted proposal gives no estimate.
        if moving := [warmup for warmup in warmups if np.ptp(warmup.coordinates, axis=0).all()]:
            # Differences between chains are the best evidence of a slowly mixing direction. But a mixture's chains may
            # be in different modes, which would inflate the scales.
            is_mixture = self.posterior.model.class_count > 1
            parts = [each.coordinates for each in moving]
            coordinates = np.vstack([x - x.mean(axis=0) + state.coordinates for x in parts] if is_mixture else parts)
            gradients = np.vstack([each.gradients for each in moving])
            counts = count_leading_coordinates(self.posterior), self.posterior.structural_parameter_count
            preconditioner = estimate_preconditioner(coordinates, gradients, *counts)
            tuning = self._rescale_metric(tuning, preconditioner)
        return self._adapt_step_size(tuning, state)

    def tune_single_chain(self, pilot: Pilot) -> tuple[Tuning, ChainState]:
        """Run all stages of tuning after `pilot` on one chain, and return the result with that chain's position."""
        tuning = self.fix_approximations(pilot)
        warmup = self.run_warmup(tuning, TUNING_DRAW_COUNT)
        return self.finish_tuning(tuning, [warmup], warmup.last)

    def draw_samples(
        self,
        tuning: Tuning,
        state: ChainState,
        draw_count: int,
        extra_depth: int = 0,
        on_progress: ProgressCallback | None = None,
    ) -> SamplerRun:
        """Draw by static HMC or, with `extra_depth`, by NUTS, whose random path lengths avoid resonance."""
        settings: dict[str, Any] = {"draw_count": draw_count, "on_progress": on_progress}
        if not extra_depth:
            return self._run_static_hmc(tuning, state, PATH_LENGTH, **settings)
        depth = self.compute_max_depth(tuning) + extra_depth
        return self._run_sampler(run_nuts, tuning, state, warmup_count=0, max_depth=depth, **settings)

    def compute_max_depth(self, tuning: Tuning) -> int:
        return compute_tree_depth(self._compute_effective_step(tuning))

    @cached_property
    def _step_multipliers(self) -> Floats:
        return compute_step_multipliers(self.posterior)

    def _compute_effective_step(self, tuning: Tuning) -> float:
        """Return the step size in posterior standard deviations of the coordinates in the convergence check."""
        return float(tuning.step_size * self._step_multipliers.max())

    def _run_static_hmc(self, tuning: Tuning, state: ChainState, length: float, **settings: Any) -> SamplerRun:
        """Run static HMC with 3 to MAX_LEAPFROG_STEPS steps, adjusting the step size towards the path `length`."""
        steps = length / self._compute_effective_step(tuning)
        leapfrog_count = int(np.clip(np.ceil(steps - 0.3), 3, MAX_LEAPFROG_STEPS))
        adjusted_tuning = replace(tuning, step_size=tuning.step_size * min(steps / leapfrog_count, 1.05))
        return self._run_sampler(run_hmc, adjusted_tuning, state, leapfrog_count=leapfrog_count, **settings)

    def _rescale_metric(self, tuning: Tuning, unit: Preconditioner) -> Tuning:
        return replace(tuning, preconditioner=replace(unit, spread=self._step_multipliers * unit.spread))

    def _run_sampler(
        self, sampler: Callable[..., SamplerRun], tuning: Tuning, state: ChainState, **settings: Any
    ) -> SamplerRun:
        run = sampler(
            self.posterior, tuning, state, rng=self.rng, temporary_directory=self.temporary_directory, **settings
        )
        self.gradient_count += run.gradient_count
        return run

    def _draw_chain_state(self, coordinates: Floats) -> ChainState:
        layout = self.posterior.layout
        return ChainState(
            coordinates, *(self.rng.normal(size=n) for n in (layout.leniency_count, layout.residual_count))
        )

    def _adapt_step_size(self, tuning: Tuning, state: ChainState) -> tuple[Tuning, ChainState]:
        """Adapt the step size from acceptance rates at fixed sizes; a short warm-up would have an error of 20%."""
        for _ in range(MAX_PROBE_COUNT):
            run = self.draw_samples(tuning, state, PROBE_DRAW_COUNT)
            factor, state = estimate_step_size(run) / tuning.step_size, run.last
            if 0.8 < factor < 1.2:  # within the noise of so few draws, so only half of the change is made
                return replace(tuning, step_size=tuning.step_size * np.sqrt(factor)), state
            tuning = replace(tuning, step_size=tuning.step_size * min(factor, MAX_STEP_GROWTH))
        return tuning, state

    def _run_pilot_stage(self, pilot: Pilot, warmup_count: int, draw_count: int) -> Pilot:
        """Run NUTS near `pilot`. `draw_count` is scaled up for more than SHORT_PILOT_LEVEL_COUNT levels.

        With many levels the steps are short, and the overall scale drifts too slowly for a short stage to detect.
        """
        factor = np.clip(np.sqrt(len(pilot.point.effects) / SHORT_PILOT_LEVEL_COUNT), 1, MAX_PILOT_LENGTH_FACTOR)
        tuning = self._build_tuning(pilot)
        settings = {"warmup_count": warmup_count, "draw_count": int(factor * draw_count), "save_gradients": True}
        run = self._run_sampler(
            run_nuts, tuning, self._draw_chain_state(self._draw_initial_coordinates(tuning)), max_depth=4, **settings
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = estimate_matched_scales(run.coordinates, run.gradients) / pilot.spread
        # The draws are few and may be identical, so the change of scale is bounded.
        return Pilot.from_run(run, pilot.spread * np.clip(np.nan_to_num(ratio, nan=0.5), 0.2, 5))

    def _build_tuning(self, pilot: Pilot) -> Tuning:
        # New Gaussian approximations recentre the effects at z = 0, so their previous z are obsolete.
        level_count = len(pilot.point.effects)
        centre = np.append(pilot.coordinates[:-level_count], np.zeros(level_count))
        return Tuning(
            build_gaussian_approximations(self.posterior.layout, self.posterior.model, pilot.point),
            Preconditioner.from_diagonal(centre, pilot.spread),
            pilot.step_size,
        )

    def _draw_initial_coordinates(self, tuning: Tuning) -> Floats:
        start, level_count = tuning.preconditioner.centre.copy(), self.posterior.layout.effect_start[-1]
        start[-level_count:] = self.rng.normal(size=level_count)
        return start
