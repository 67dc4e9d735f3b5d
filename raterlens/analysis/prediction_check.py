"""The prediction check of an evaluation: a fit of each scale's earlier terms, scored on the evaluated term."""

import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from raterlens.analysis.engines import get_engine
from raterlens.analysis.evaluation_workspace import EvaluationWorkspace, plan_fit
from raterlens.analysis.fits import has_reportable_draws
from raterlens.analysis.scheduler import iterate_fitting_stages
from raterlens.analysis.step_context import StepContext
from raterlens.arrays import Floats
from raterlens.errors import FitError
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.options import EvaluationOptions
from raterlens.evaluation.prediction import HeldOutTerm
from raterlens.evaluation.prediction_results import (
    PREDICTION_FILE_NAME,
    PredictionCheck,
    PredictionSkipped,
    ScalePrediction,
)
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.window import Window
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.convergence import select_thinned_indices
from raterlens.inference.engine import FitContext, Outcome, ProgressCallback, Step
from raterlens.models.parameters import Parameters

PREDICTION_STEP = Step(kind="predict")  # runs on request; the scheduler never lists it
# The Monte Carlo error then adds at most 1% of a prediction's posterior variance to its squared error.
DRAW_COUNT = 500


def check_predictions(
    data: EvaluationData, options: EvaluationOptions | None = None, *, on_progress: ProgressCallback | None = None
) -> PredictionCheck:
    """Measure how well the earlier terms predict the evaluated term's raw course means, beside simpler predictions.

    Parameters
    ----------
    data, options
        As for `evaluate`, with the same window, minimum, circumstances and engines.
    on_progress
        Called with the completed fraction after each scale.

    Returns
    -------
    PredictionCheck
        For each scale, the errors or the reason why it cannot be checked.

    Raises
    ------
    InputError
        If `options` are invalid for `data`.
    ToolchainError
        If a scale needs Stan, and its program cannot be compiled.
    """
    window = Window.select(data, options or EvaluationOptions())
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        return _check_window(window, Path(directory), on_progress or (lambda _: None))


def run_prediction_step(context: StepContext[EvaluationWorkspace]) -> None:
    """Write the check of the workspace's window for `read_prediction_check`."""
    with tempfile.TemporaryDirectory(dir=context.output_directory) as directory:
        check = _check_window(context.workspace.window, Path(directory), context.on_progress)
    (context.output_directory / PREDICTION_FILE_NAME).write_text(check.model_dump_json(), encoding="utf-8")


def fit_predictions(held_out: HeldOutTerm, temporary_directory: Path) -> Floats | None:
    """Return the posterior means of `held_out.predict_means`, or None if its fit would give an evaluation no scores."""
    rng = np.random.default_rng(held_out.data.window.options.seed)
    with tempfile.TemporaryDirectory(dir=temporary_directory) as directory:
        try:
            draws = _fit_earlier_terms(held_out, rng, Path(directory))
        except FitError:
            return None
    if draws is None:
        return None
    thinned = draws[select_thinned_indices(draws, DRAW_COUNT // CHAIN_COUNT)]
    return np.asarray(held_out.predict_means(thinned, rng).mean(axis=1))


def _fit_earlier_terms(held_out: HeldOutTerm, rng: np.random.Generator, directory: Path) -> Parameters | None:
    """Run the scheduler's fitting steps in this process, and return the draws if they are reportable."""
    fit, outcomes = plan_fit("held-out", held_out.posterior, held_out.data), dict[str, Outcome]()

    def get_step_directory(step: Step) -> Path:
        return directory / step.model_copy(update={"model": fit.key}).key

    for step in chain.from_iterable(iterate_fitting_stages(fit, held_out.data.window.options.budget, outcomes)):
        engine, output_directory = get_engine(step.engine), get_step_directory(step)
        engine.prepare()
        output_directory.mkdir()
        context = FitContext(
            step, held_out.posterior, rng, output_directory, get_step_directory, lambda _: None, lambda _: None
        )
        outcomes[step.key] = engine.run_step(context)
    return engine.load_fit(context).draws if has_reportable_draws(outcomes[step.key]) else None


def _check_window(window: Window, temporary_directory: Path, on_progress: ProgressCallback) -> PredictionCheck:
    scales = []
    for scale in window.scales:
        scales.append(_check_scale(ScaleData.select(window, scale), temporary_directory))
        on_progress(len(scales) / len(window.scales))
    options = window.options
    return PredictionCheck(term=options.term, earlier_terms=window.terms[:-1], interval=options.interval, scales=scales)


def _check_scale(data: ScaleData, temporary_directory: Path) -> ScalePrediction:
    held_out, name = HeldOutTerm(data), data.scale.name
    if reason := held_out.find_skip_reason():
        return ScalePrediction(scale=name, skip_reason=reason)
    predictions = fit_predictions(held_out, temporary_directory)
    if predictions is None:
        return ScalePrediction(scale=name, skip_reason=PredictionSkipped(code="prediction_no_fit"))
    return ScalePrediction(scale=name, errors=held_out.compare_predictions(predictions))
