"""The scheduler, a pure function of options and outcomes that the command line and the job queue share."""

from collections.abc import Iterator
from dataclasses import replace

from raterlens.analysis.engines import get_engine
from raterlens.analysis.fits import EvaluationPlan, Fit, list_fits
from raterlens.analysis.options import Options
from raterlens.analysis.score_parts import SCORE_STAGES, ScorePart
from raterlens.inference.engine import Outcomes, Step
from raterlens.models.specification import MODELS
from raterlens.research.questions import PowerPlan

REPORT_STEP = Step(kind="report")  # the last step of every analysis

STUDIES_PER_STEP = 5
SCALE_SCORE_COST, SIMULATE_COST = 400, 8000  # see `Step.cost`


def list_next_steps(options: Options | EvaluationPlan, outcomes: Outcomes) -> list[Step]:
    """Return every step that has no outcome and whose inputs are ready; none once the analysis has finished."""
    # Small models come first, so that their results are available early. Later ones use the cores that they leave.
    fits = sorted(list_fits(options), key=lambda fit: MODELS[fit.model].class_count)
    ready: list[Step] = []
    unchecked_class_counts: list[int] = []  # of the fits before their first check; see `Engine.iterate_stages`
    for fit in fits:
        steps, class_count = list_model_steps(options, fit.key, outcomes), MODELS[fit.model].class_count
        pending = [step for step in steps if step.key not in outcomes]
        must_wait = any(count < class_count for count in unchecked_class_counts)
        ready += [step for step in pending if not (must_wait and step.kind == "check")]
        if pending and not any(step.kind == "check" and step.key in outcomes for step in steps):
            unchecked_class_counts.append(class_count)
    return ready or ([] if REPORT_STEP.key in outcomes else [Step(kind="report", outcomes=dict(outcomes))])


def list_model_steps(options: Options | EvaluationPlan, key: str, outcomes: Outcomes) -> list[Step]:
    """Return the steps of the fit `key` that have run, followed by those that can run now."""
    steps: list[Step] = []
    for stage in _iterate_stages(options, next(fit for fit in list_fits(options) if fit.key == key), outcomes):
        finished = [step for step in stage if step.key in outcomes]
        if any(outcomes[step.key].error for step in finished):
            return steps + finished
        steps += stage
        if len(finished) < len(stage):
            break
    return steps


def list_power_batches(plan: PowerPlan) -> list[tuple[int, int]]:
    """Return the scenario index and the study count of each simulate step."""
    starts = range(0, plan.replications, STUDIES_PER_STEP)
    sizes = [min(STUDIES_PER_STEP, plan.replications - start) for start in starts]
    return [(scenario, size) for scenario in range(len(plan.scenarios)) for size in sizes]


def iterate_fitting_stages(fit: Fit, budget: int, outcomes: Outcomes) -> Iterator[list[Step]]:
    """Yield the stages of each engine of `fit` in turn, until one needs no handover.

    See `Engine.iterate_stages` for `budget` and `outcomes`.
    """
    model = replace(MODELS[fit.model], name=fit.key)  # an engine names its steps after the model
    for name in fit.engines:
        stage: list[Step] = []
        for stage in get_engine(name).iterate_stages(model, budget, outcomes):
            yield [step.model_copy(update={"engine": name}) for step in stage]
        if stage and not fit.needs_handover(outcomes[stage[-1].key]):
            return


def _iterate_stages(options: Options | EvaluationPlan, fit: Fit, outcomes: Outcomes) -> Iterator[list[Step]]:
    """Yield the fitting stages, then those of scoring. The last stage of an accepted fit has the simulate steps too."""
    batch_count = len(list_power_batches(options.power)) if isinstance(options, Options) and options.power else 0
    score_stages = SCORE_STAGES if isinstance(options, Options) else ({ScorePart.COLLECTION: SCALE_SCORE_COST},)
    later_cost = sum(sum(costs.values()) for costs in score_stages) + batch_count * SIMULATE_COST
    for steps in iterate_fitting_stages(fit, options.budget, outcomes):
        yield [step.model_copy(update={"later_cost": step.later_cost + later_cost}) for step in steps]
    fields, outcome = steps[-1].model_dump(include={"model", "round", "engine", "settings"}), outcomes[steps[-1].key]
    fields["stacks_chains"] = outcome.convergence is not None and outcome.convergence.needs_chain_stacking
    batches = range(batch_count if outcome.is_accepted else 0)
    for costs in score_stages:
        later_cost -= sum(costs.values())
        stage = [
            Step(kind="score", chain=part.value, cost=cost, later_cost=later_cost, **fields)
            for part, cost in costs.items()
        ]
        if ScorePart.COLLECTION in costs:
            stage += [Step(kind="simulate", chain=index, cost=SIMULATE_COST, **fields) for index in batches]
        yield stage
