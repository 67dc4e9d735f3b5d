"""Quadrature and expectation propagation for nested designs, as an inference engine."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from raterlens.arrays import Floats
from raterlens.errors import FitError
from raterlens.inference.accuracy import AccuracyResult
from raterlens.inference.engine import Engine, FitContext, FitResult, Outcome, Outcomes, QuantityFunction, Step
from raterlens.inference.nested.approximation import DRAW_COUNT, Approximation, fit_approximation
from raterlens.language import _
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import Model

FILE_NAME = "approximation.npz"
STEP_COST = 400  # see `Step.cost`
BYTES_PER_PATTERN = 4000  # about five arrays of 100 grid points


class NestedEngine(Engine):
    """The engine for posteriors that `supports_posterior` accepts. A fit is one step, and needs no CmdStan."""

    def iterate_stages(self, model: Model, budget: int, outcomes: Outcomes) -> Iterator[list[Step]]:
        yield [Step(kind="integrate", model=model.name, cost=STEP_COST)]

    def run_step(self, context: FitContext) -> Outcome:
        if not supports_posterior(context.posterior):
            raise ValueError(f"The design of step {context.step.key} is not nested.")
        approximation, accuracy = fit_approximation(context.posterior, context.rng)
        if approximation:
            approximation.save(context.output_directory / FILE_NAME)
        return Outcome(accuracy=accuracy)

    def load_fit(self, context: FitContext) -> FitResult:
        path = context.get_step_directory(Step(kind="integrate", model=context.step.model)) / FILE_NAME
        if not path.exists():
            raise FitError(_("The quadrature did not converge."))
        return FitResult(Approximation.load(path).draw_parameters(context.posterior, context.rng))

    def refit(
        self,
        posterior: Posterior,
        compute_quantities: QuantityFunction,
        draw_count: int,
        min_ess: int,
        rng: np.random.Generator,
        temporary_directory: Path,
    ) -> tuple[Floats | None, int]:
        draws, accuracy = fit_nested(posterior, rng, max(draw_count, min_ess))
        return None if draws is None or accuracy.failures else compute_quantities(draws), 0

    def get_stage_label(self, step: Step) -> str:
        return "Integrating"

    def estimate_memory_bytes(self, posterior: Posterior) -> int:
        layout = posterior.layout
        pattern_count = min(layout.size, np.prod(layout.threshold_counts + 2.0))
        return int(max(BYTES_PER_PATTERN * pattern_count, 4 * DRAW_COUNT * layout.effect_start[-1]))


def supports_posterior(posterior: Posterior) -> bool:
    """Return whether `posterior` is of GT-IRT, without a rater effect, pupils or a calibration."""
    has_raters = any("rater" in effect.name.split(":") for effect in posterior.effects)
    return posterior.model.kind == "gt" and not (has_raters or posterior.pupils or posterior.calibration)


def fit_nested(
    posterior: Posterior, rng: np.random.Generator, draw_count: int = DRAW_COUNT
) -> tuple[Parameters | None, AccuracyResult]:
    """Fit `posterior` in this process. The draws are None only if the accuracy's failures include "no_fit"."""
    approximation, accuracy = fit_approximation(posterior, rng)
    return approximation.draw_parameters(posterior, rng, draw_count) if approximation else None, accuracy
