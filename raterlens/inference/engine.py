"""The interface of an inference engine, which computes draws and diagnostics from a posterior.

An engine divides a fit into steps. They exchange data only through files and outcomes, so any process can run them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from raterlens.arrays import Floats
from raterlens.inference.accuracy import AccuracyResult
from raterlens.inference.convergence import ConvergenceResult
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import Model

INITIAL_DRAW_COUNT = 360  # per chain

ProgressCallback = Callable[[float], None]  # receives the completed fraction of a step
QuantityFunction = Callable[[Parameters], Floats]  # maps draws to an array of shape (quantity, draw)


class Outcome(BaseModel):
    """The part of a step's result that the scheduler reads and the job queue stores."""

    error: str | None = None
    cpu_seconds: float = 0.0
    gradients: int = 0
    # Stored job outcomes may use the second alias.
    convergence: ConvergenceResult | None = Field(None, validation_alias=AliasChoices("convergence", "verdict"))
    accuracy: AccuracyResult | None = None  # replaces `convergence` if the engine runs no chains
    approximate_elpd: float | None = None  # of a mixture's draws so far, to plan the sampling of larger mixtures

    @property
    def is_accepted(self) -> bool:
        """Whether this is the last outcome of a fit that has passed its engine's checks."""
        if self.convergence:
            return self.convergence.is_usable
        return self.accuracy is not None and not self.accuracy.failures


Outcomes = Mapping[str, Outcome]  # by `Step.key`


class Step(BaseModel):
    """A unit of work. The kinds "score", "simulate" and "report" are run by the analysis, all others by an engine."""

    model_config = ConfigDict(frozen=True)

    kind: str
    model: str | None = None
    round: int = 0
    chain: int = 0  # the index among parallel steps: of a pilot, a chain or a batch of simulated studies
    engine: str = "stan"  # set by the scheduler
    settings: dict[str, Any] = {}  # read only by the engine
    draws: int = 0  # the number that the step adds to its chain
    cost: float = 1.0  # the expected run time, relative to one draw of a Stan chain
    later_cost: float = 0.0  # the expected cost of the model's later stages
    stacks_chains: bool = False  # of a score step; see `ConvergenceResult.needs_chain_stacking`
    outcomes: dict[str, Outcome] = {}  # of all other steps, for the report

    @property
    def key(self) -> str:
        return f"{self.model}.{self.kind}.{self.round}.{self.chain}" if self.model else self.kind

    @property
    def is_short(self) -> bool:
        return self.kind in ("check", "report")


@dataclass(frozen=True)
class FitContext:
    """The inputs of one step of a fit."""

    step: Step
    posterior: Posterior
    rng: np.random.Generator
    output_directory: Path
    get_step_directory: Callable[[Step], Path]  # returns the output directory of a finished step
    compute_scores: Callable[[Parameters], Floats | None]  # returns the `scores` for `check_convergence`
    on_progress: ProgressCallback


@dataclass(frozen=True)
class FitResult:
    """The draws of a finished fit, with the diagnostics that are not in its `ConvergenceResult`."""

    draws: Parameters  # CHAIN_COUNT concatenated chains of equal length, with aligned classes
    statistics: dict[str, Floats] = field(default_factory=dict)  # per draw; empty unless the engine runs HMC
    mode_gap: float | None = None  # the log likelihood difference to another class solution, if one was found


class Engine(ABC):
    """An algorithm that draws from a `Posterior`."""

    @abstractmethod
    def iterate_stages(self, model: Model, budget: int, outcomes: Outcomes) -> Iterator[list[Step]]:
        """Yield the steps of a fit, in stages whose steps can run in parallel.

        The next stage is requested only once `outcomes` has a success for every earlier step. The last step's outcome
        holds the fit's checks; unless it `is_accepted`, the next engine runs, if there is one.
        `budget` limits the number of gradient evaluations. A step of the kind "check" starts only after the first
        checks of all models with fewer classes, so the later stages may depend on their outcomes.
        """

    @abstractmethod
    def run_step(self, context: FitContext) -> Outcome:
        """Run `context.step`, and write its files to `context.output_directory`."""

    @abstractmethod
    def load_fit(self, context: FitContext) -> FitResult:
        """Load the finished fit. `context.step` has the round and the settings of the fit's last step."""

    @abstractmethod
    def refit(
        self,
        posterior: Posterior,
        compute_quantities: QuantityFunction,
        draw_count: int,
        min_ess: int,
        rng: np.random.Generator,
        temporary_directory: Path,
    ) -> tuple[Floats | None, int]:
        """Fit `posterior` in this process with one chain, for tasks that need a few quantities from many fits.

        Return the quantities, or None if the fit fails or an ESS is below `min_ess`, and the gradient count.
        """

    def prepare(self) -> None:  # noqa: B027
        """Install or compile the engine's dependencies, unless they are already available."""

    def get_stage_label(self, step: Step) -> str:
        """Return the English label of `step` for progress displays."""
        return "Sampling"

    def get_versions(self) -> dict[str, str]:
        """Return the versions of the engine's dependencies, by name."""
        return {}

    def estimate_memory_bytes(self, posterior: Posterior) -> int:
        """Estimate the peak memory of a step, in addition to the interpreter and the arrays per answer."""
        return 0

    def estimate_disk_bytes(self, posterior: Posterior, draw_count: int) -> int:
        """Estimate the size of the temporary files of a step that adds `draw_count` draws."""
        return 0
