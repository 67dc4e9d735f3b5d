"""Execution of one step, in a local or a worker process."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from raterlens.analysis.evaluation_steps import run_evaluation_report_step, run_scale_score_step
from raterlens.analysis.evaluation_workspace import EvaluationWorkspace
from raterlens.analysis.prediction_check import run_prediction_step
from raterlens.analysis.step_context import StepContext
from raterlens.analysis.workspace import Workspace
from raterlens.errors import FitError, ToolchainError
from raterlens.inference.engine import Outcome, ProgressCallback, Step
from raterlens.language import _

StepFunction = Callable[[StepContext[Any]], Outcome | None]


def run_step(
    workspace: Workspace | EvaluationWorkspace, step: Step, output_directory: Path, on_progress: ProgressCallback
) -> Outcome:
    """Run `step` and return its outcome, in which an exception becomes `error`.

    Files are written only to `output_directory`, which the caller renames to the step's directory if it accepts the
    outcome.
    """
    start_seconds = _get_cpu_seconds()
    try:
        # Steps run in parallel, one per core.
        with threadpool_limits(1):
            context = StepContext(workspace, step, output_directory, on_progress)
            if step.model:
                context.engine.prepare()
                start_seconds = _get_cpu_seconds()
            outcome = _select_step_function(workspace, step)(context) or Outcome()
    except (FitError, ToolchainError) as error:
        outcome = Outcome(error=str(error))
    except Exception:
        # The exception's message may quote the data, so it is only logged.
        logging.getLogger(__name__).exception("Step %s failed", step.key)
        outcome = Outcome(error=_("An unexpected error stopped it. The log has the details."))
    return outcome.model_copy(update={"cpu_seconds": _get_cpu_seconds() - start_seconds})


def _select_step_function(workspace: Workspace | EvaluationWorkspace, step: Step) -> StepFunction:
    functions: dict[str, StepFunction]
    if isinstance(workspace, EvaluationWorkspace):
        functions = {
            "score": run_scale_score_step,
            "report": run_evaluation_report_step,
            "predict": run_prediction_step,
        }
    else:
        functions = load_analysis_step_functions()
    return functions.get(step.kind, StepContext.run_engine_step)


def load_analysis_step_functions() -> dict[str, StepFunction]:
    """Import the functions of an analysis's steps, by kind. They need ArviZ, which evaluations do not load."""
    from raterlens.analysis.power_steps import run_simulate_step
    from raterlens.analysis.report import run_report_step
    from raterlens.analysis.scoring import run_score_step

    return {
        "score": run_score_step,
        "simulate": run_simulate_step,
        "report": lambda context: run_report_step(context.workspace, context.step.outcomes, context.output_directory),
    }


def _get_cpu_seconds() -> float:
    """Return the CPU time of this process and of the child processes that it has waited for."""
    return sum(os.times()[:4])
