"""Hamiltonian Monte Carlo in CmdStan, as an inference engine."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.engine import Engine, FitContext, FitResult, Outcome, Outcomes, QuantityFunction, Step
from raterlens.inference.stan import planning, steps, toolchain
from raterlens.inference.stan.effect_shifts import count_difference_cells
from raterlens.inference.stan.refitting import refit_model
from raterlens.inference.stan.tuning import Tuner
from raterlens.models.posterior import Posterior
from raterlens.models.specification import Model

SAMPLING_STEPS = {
    "pilot": steps.run_pilot_step,
    "tune": steps.run_tune_step,
    "warmup": steps.run_warmup_step,
    "chain": steps.run_chain_step,
}
STAGE_LABELS = {
    "pilot": "Exploring",
    "tune": "Tuning",
    "warmup": "Tuning",
    "chain": "Sampling",
    "check": "Checking convergence",
}

# Measured by benchmarks/step_memory.py.
BYTES_PER_DIFFERENCE = 50  # as an array, as Python floats and as text
CHARACTERS_PER_NUMBER = 12
TUNING_ROW_COUNT = 1000  # the size of CmdStan's two output files together, in rows of one draw
LOADED_TUNING_ROW_COUNT = 600  # CmdStanPy loads a whole file to validate it; the chains' files are streamed


class StanEngine(Engine):
    """The CmdStan MCMC implementation of `Engine`. It supports every model."""

    def iterate_stages(self, model: Model, budget: int, outcomes: Outcomes) -> Iterator[list[Step]]:
        return planning.iterate_stages(model, budget, outcomes)

    def run_step(self, context: FitContext) -> Outcome:
        if context.step.kind == "check":
            return steps.run_check_step(context)
        tuner = Tuner(context.posterior, context.rng, context.output_directory)
        SAMPLING_STEPS[context.step.kind](context, tuner)
        return Outcome(gradients=tuner.gradient_count)

    def load_fit(self, context: FitContext) -> FitResult:
        mode_gap = steps.compute_mode_gap(context.posterior, steps.load_pilots(context))
        chains = steps.load_chains(context)
        return FitResult(chains.draws, chains.statistics, mode_gap)

    def refit(
        self,
        posterior: Posterior,
        compute_quantities: QuantityFunction,
        draw_count: int,
        min_ess: int,
        rng: np.random.Generator,
        temporary_directory: Path,
    ) -> tuple[Floats | None, int]:
        tuner = Tuner(posterior, rng, temporary_directory)
        return refit_model(tuner, compute_quantities, draw_count, min_ess), tuner.gradient_count

    def prepare(self) -> None:
        toolchain.compile_program()

    def get_stage_label(self, step: Step) -> str:
        return "Sampling further" if step.kind == "chain" and step.round else STAGE_LABELS[step.kind]

    def get_versions(self) -> dict[str, str]:
        return {"cmdstanpy": version("cmdstanpy"), "cmdstan": toolchain.read_cmdstan_version()}

    def estimate_memory_bytes(self, posterior: Posterior) -> int:
        difference_bytes = BYTES_PER_DIFFERENCE * count_difference_cells(posterior)
        return max(LOADED_TUNING_ROW_COUNT * _estimate_row_bytes(posterior), difference_bytes)

    def estimate_disk_bytes(self, posterior: Posterior, draw_count: int) -> int:
        return max(draw_count, TUNING_ROW_COUNT) * _estimate_row_bytes(posterior)


def _estimate_row_bytes(posterior: Posterior) -> int:
    """Estimate the size of one draw in CmdStan's CSV output, which has every parameter."""
    layout = posterior.layout
    count = layout.size * layout.has_residual + layout.rater_count * layout.has_rater + 2 * layout.effect_start[-1]
    return int(CHARACTERS_PER_NUMBER * count)
