"""The inputs of a step that belongs to one fit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar
from zlib import crc32

import numpy as np

from raterlens.analysis.engines import get_engine
from raterlens.analysis.evaluation_workspace import EvaluationWorkspace
from raterlens.analysis.options import Options
from raterlens.analysis.score_parts import ScorePart
from raterlens.analysis.workspace import Workspace
from raterlens.arrays import Floats
from raterlens.inference.engine import Engine, FitContext, FitResult, Outcome, ProgressCallback, Step
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.scoring.scores import Scorer

AnyWorkspace = TypeVar("AnyWorkspace", bound=Workspace | EvaluationWorkspace, covariant=True)
BLOCK_CELL_COUNT = 4_000_000  # draws times levels


@dataclass(frozen=True)
class StepContext(Generic[AnyWorkspace]):
    """A step with its workspace, and the objects that are built from them on first use."""

    workspace: AnyWorkspace
    step: Step
    output_directory: Path
    on_progress: ProgressCallback

    @property
    def engine(self) -> Engine:
        return get_engine(self.step.engine)

    @cached_property
    def posterior(self) -> Posterior:
        assert self.step.model
        return self.workspace.build_posterior(self.step.model)

    @cached_property
    def scorer(self) -> Scorer:
        options = self.workspace.options
        if not isinstance(options, Options):
            return Scorer(self.posterior, removed_covariates=[each.name for each in self.posterior.ratings.covariates])
        return Scorer(self.posterior, options.fixed_facets, options.removed_covariates)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator that depends only on the seed and the step's key, not on the process or the order of steps."""
        return np.random.default_rng([self.workspace.options.seed, crc32(self.step.key.encode())])

    def run_engine_step(self) -> Outcome:
        return self.engine.run_step(self._build_fit_context())

    def load_fit(self) -> FitResult:
        return self.engine.load_fit(self._build_fit_context())

    def compute_latent_scores(self, draws: Parameters) -> Floats:
        """Return the scorer's latent scores in single precision. Blocks of draws keep its temporary arrays small."""
        scores = np.empty((len(draws), self.posterior.ratings.target.size), np.float32)
        block_size = max(BLOCK_CELL_COUNT // draws.effects.shape[1], 1)
        for block in (slice(start, start + block_size) for start in range(0, len(draws), block_size)):
            scores[block] = self.scorer.compute_latent_scores(draws[block])
        return scores

    def get_score_directory(self, part: ScorePart) -> Path:
        """Return the directory of an earlier `part` of this score step's model."""
        return self.workspace.get_step_directory(self.step.model_copy(update={"chain": part.value}))

    def _get_step_directory(self, step: Step) -> Path:
        """Return the directory of this fit's `step`, which an engine may have named after the posterior's model."""
        return self.workspace.get_step_directory(step.model_copy(update={"model": self.step.model}))

    def _build_fit_context(self) -> FitContext:
        return FitContext(
            self.step,
            self.posterior,
            self.rng,
            self.output_directory,
            self._get_step_directory,
            lambda draws: None if self.posterior.sources else self.compute_latent_scores(draws),
            self.on_progress,
        )


AnalysisContext = StepContext[Workspace]
