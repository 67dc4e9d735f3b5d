"""The steps of a power analysis, which simulate and refit studies, and the summary of their results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from raterlens.analysis.scheduler import list_power_batches
from raterlens.analysis.step_context import AnalysisContext
from raterlens.analysis.workspace import Workspace
from raterlens.arrays import Floats
from raterlens.estimates import compute_interval_bounds
from raterlens.inference.engine import Outcome, Step
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.research.answers import Estimand, Power, PowerScenario
from raterlens.research.effects import compute_effect_draws
from raterlens.research.power import GeneratingModel, estimate_power
from raterlens.research.questions import Contrast

# One short chain per study suffices: the Monte Carlo error of an interval bound is small compared with the
# variation between studies, and averages out over them.
STUDY_DRAW_COUNT, MIN_STUDY_ESS = 400, 50


class StudyBatch(BaseModel):
    reliability: float
    assumed: list[tuple[Estimand, float]]
    bounds: list[list[list[float]]]  # (converged study, effect, 2)


def run_simulate_step(context: AnalysisContext) -> Outcome:
    """Simulate and refit one batch of studies, and write the intervals of their effects."""
    options = context.workspace.options
    assert options.power
    scenario, study_count = list_power_batches(options.power)[context.step.chain]
    targets, reliability = options.power.scenarios[scenario]
    truth = GeneratingModel.from_draws(context.posterior, context.load_fit().draws, options.fixed_facets, reliability)
    assumed = compute_effect_draws(context.posterior, Parameters.stack([truth.point]), options.contrasts)
    bounds, total_gradient_count = [], 0
    for index in range(study_count):
        study = truth.simulate_study(targets, context.rng)
        compute_effects = partial(_stack_effect_draws, study, options.contrasts)
        effects, gradient_count = context.engine.refit(
            study, compute_effects, STUDY_DRAW_COUNT, MIN_STUDY_ESS, context.rng, context.output_directory
        )
        if effects is not None:
            bounds.append(compute_interval_bounds(effects.T, options.interval).T.tolist())
        total_gradient_count += gradient_count
        context.on_progress((index + 1) / study_count)
    batch = StudyBatch(reliability=truth.reliability, assumed=[(q, v[0]) for q, v in assumed.items()], bounds=bounds)
    (context.output_directory / "batch.json").write_text(batch.model_dump_json(), encoding="utf-8")
    return Outcome(gradients=total_gradient_count)


def _stack_effect_draws(posterior: Posterior, contrasts: Sequence[Contrast], draws: Parameters) -> Floats:
    return np.array(list(compute_effect_draws(posterior, draws, contrasts).values()))


def write_power(workspace: Workspace, steps: Sequence[Step], path: Path) -> None:
    """Write the power summary of the successful simulate `steps`; studies of other steps count as `unsettled`."""
    options = workspace.options
    assert options.power
    scenario_indices, scenarios = [scenario for scenario, _ in list_power_batches(options.power)], []
    for index, (targets, requested_reliability) in enumerate(options.power.scenarios):
        files = [workspace.get_step_directory(s) / "batch.json" for s in steps if scenario_indices[s.chain] == index]
        if not (batches := [StudyBatch.model_validate_json(file.read_bytes()) for file in files]):
            continue
        bounds = np.array([study for batch in batches for study in batch.bounds])
        assumed = batches[0].assumed if len(bounds) else []
        scenarios.append(
            PowerScenario(
                targets=targets or workspace.ratings.target.size,
                wanted_reliability=requested_reliability,
                reliability=batches[0].reliability,
                replications=len(bounds),
                unsettled=options.power.replications - len(bounds),
                effects=[estimate_power(*effect, bounds[:, i], options.interval) for i, effect in enumerate(assumed)],
            )
        )
    power = Power(model=options.models[0], interval=options.interval, scenarios=scenarios)
    path.write_text(power.model_dump_json(indent=1), encoding="utf-8")
