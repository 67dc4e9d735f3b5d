"""The implementation of each step of a Stan fit, and the files that the steps exchange."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.class_alignment import (
    align_classes,
    compute_reassigned_shares,
    compute_sample_marginals,
    estimate_elpd,
    has_unsupported_class,
)
from raterlens.inference.convergence import check_convergence
from raterlens.inference.engine import FitContext, Outcome
from raterlens.inference.stan.arrays_file import load_arrays, load_concatenated_arrays, save_arrays
from raterlens.inference.stan.planning import SamplingRound, list_pilot_steps
from raterlens.inference.stan.stan_data import ChainState, Tuning
from raterlens.inference.stan.tuning import TUNING_DRAW_COUNT, Pilot, PilotResult, Tuner, Warmup, select_best_pilot
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

PILOT_DISAGREEMENT_SHARE = 0.2  # two pilots disagree if they assign a larger share of raters to different classes
PILOT_FILE, TUNING_FILE, WARMUP_FILE = "pilot.npz", "tuning.npz", "warmup.npz"
CHECKPOINT_FILE, DRAWS_FILE = "checkpoint.npz", "draws.npz"


@dataclass(frozen=True)
class ChainCheckpoint:
    """The inputs of a chain's next round: `tuning` and `state` to continue, or `pilot` to restart."""

    tuning: Tuning
    state: ChainState
    pilot: Pilot


@dataclass(frozen=True)
class ChainDraws:
    draws: Parameters
    statistics: dict[str, Floats]
    memberships: Floats  # (draw, sampled rater, class)
    log_likelihood: Floats  # (draw,), of the sampled raters


def run_pilot_step(context: FitContext, tuner: Tuner) -> None:
    save_arrays(context.output_directory / PILOT_FILE, tuner.run_pilot(context.step.chain, context.on_progress))


def run_tune_step(context: FitContext, tuner: Tuner) -> None:
    save_arrays(
        context.output_directory / TUNING_FILE, tuner.fix_approximations(select_best_pilot(load_pilots(context)))
    )


def run_warmup_step(context: FitContext, tuner: Tuner) -> None:
    warmup = tuner.run_warmup(_load_provisional_tuning(context), TUNING_DRAW_COUNT // CHAIN_COUNT)
    save_arrays(context.output_directory / WARMUP_FILE, warmup)


def run_chain_step(context: FitContext, tuner: Tuner) -> None:
    settings = SamplingRound(**context.step.settings)
    tuning, state = _initialize_chain(context, settings, tuner)
    scaled_tuning = replace(tuning, step_size=tuning.step_size * settings.step_factor)
    run = tuner.draw_samples(scaled_tuning, state, settings.draw_count, settings.extra_depth, context.on_progress)
    pilot = replace(Pilot.from_run(run, tuning.preconditioner.spread), step_size=tuning.step_size)
    save_arrays(context.output_directory / CHECKPOINT_FILE, ChainCheckpoint(tuning, run.last, pilot))
    max_depth = tuner.compute_max_depth(scaled_tuning) + settings.extra_depth
    statistics = run.statistics | {"depth_hit": (run.statistics["treedepth__"] >= max_depth).astype(float)}
    marginals = compute_sample_marginals(context.posterior, run.draws)
    save_arrays(context.output_directory / DRAWS_FILE, ChainDraws(run.draws, statistics, *marginals))


def run_check_step(context: FitContext) -> Outcome:
    posterior, chains = context.posterior, load_chains(context)
    convergence = check_convergence(
        posterior.layout,
        chains.draws,
        chains.statistics,
        context.compute_scores(chains.draws),
        chains.log_likelihood if posterior.model.class_count > 1 else None,
        has_unsupported_class(posterior, chains.draws),
    )
    elpd = estimate_elpd(posterior, chains.draws) if posterior.model.kind == "mix" else None
    return Outcome(convergence=convergence, approximate_elpd=elpd)


def load_pilots(context: FitContext) -> list[PilotResult]:
    steps = list_pilot_steps(context.posterior.model)
    return [load_arrays(context.get_step_directory(step) / PILOT_FILE, PilotResult) for step in steps]


def load_chains(context: FitContext) -> ChainDraws:
    """Concatenate each chain's rounds since the last restart, and align the classes."""
    rounds = range(SamplingRound(**context.step.settings).first_index, context.step.round + 1)
    paths = [
        _get_step_directory(context, "chain", round_index, chain) / DRAWS_FILE
        for chain in range(CHAIN_COUNT)
        for round_index in rounds
    ]
    chains = load_concatenated_arrays(paths, ChainDraws)
    return replace(chains, draws=align_classes(chains.draws, chains.memberships))


def compute_mode_gap(posterior: Posterior, pilots: list[PilotResult]) -> float | None:
    """Return the log likelihood difference between the best pilot and the best disagreeing one, or None."""
    pilots = sorted(pilots, key=lambda result: -result.log_likelihood)
    shares = compute_reassigned_shares(posterior, Parameters.stack([result.pilot.point for result in pilots]))
    disagreeing = np.flatnonzero(shares > PILOT_DISAGREEMENT_SHARE)
    return pilots[0].log_likelihood - pilots[disagreeing[0]].log_likelihood if disagreeing.size else None


def _get_step_directory(context: FitContext, kind: str, round_index: int = 0, chain: int = 0) -> Path:
    """Return the output directory of an earlier step of the same model."""
    step = context.step.model_copy(update={"kind": kind, "round": round_index, "chain": chain})
    return context.get_step_directory(step)


def _load_provisional_tuning(context: FitContext) -> Tuning:
    return load_arrays(_get_step_directory(context, "tune") / TUNING_FILE, Tuning)


def _initialize_chain(context: FitContext, settings: SamplingRound, tuner: Tuner) -> tuple[Tuning, ChainState]:
    chain = context.step.chain
    if settings.index == 0:
        warmups = [
            load_arrays(_get_step_directory(context, "warmup", chain=index) / WARMUP_FILE, Warmup)
            for index in range(CHAIN_COUNT)
        ]
        return tuner.finish_tuning(_load_provisional_tuning(context), warmups, warmups[chain].last)
    path = _get_step_directory(context, "chain", settings.index - 1, chain) / CHECKPOINT_FILE
    checkpoint = load_arrays(path, ChainCheckpoint)
    if not settings.is_restart:
        return checkpoint.tuning, checkpoint.state
    # Each chain restarts from its last position, so that R-hat still detects chains in different modes.
    return tuner.tune_single_chain(checkpoint.pilot)
