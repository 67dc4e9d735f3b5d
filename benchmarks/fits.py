"""Analyses and evaluations for the studies of evidence.py, each on one core."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from raterlens.analysis import Options, Results, Workspace, analyze, evaluate, run_step
from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.step_context import StepContext
from raterlens.data import Mapping, ratings_from_frame
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Ratings
from raterlens.errors import FitError
from raterlens.evaluation import Evaluation, EvaluationData, EvaluationOptions
from raterlens.inference.convergence import ConvergenceResult
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior


@dataclass(frozen=True)
class SampledFit:
    posterior: Posterior
    draws: Parameters
    convergence: ConvergenceResult
    cpu_seconds: float
    gradient_count: int


@contextmanager
def run_analysis(ratings: Ratings, pupils: Pupils | None = None, **options: object) -> Iterator[Results]:
    """Yield the results of an analysis in a temporary directory. Raise FitError if any model fails."""
    with tempfile.TemporaryDirectory() as output_directory:
        results = analyze(ratings, output_directory, Options(**options), pupils=pupils, cores=1)
        if errors := [f"{name}: {fit.error}" for name, fit in results.summary.models.items() if fit.error]:
            raise FitError(" ".join(errors))
        yield results


def import_sheets(sheets: pd.DataFrame, mapping_fields: dict) -> EvaluationData:
    mapping = Mapping.parse(mapping_fields)
    return EvaluationData.from_import(ratings_from_frame(sheets, mapping), mapping)


@contextmanager
def run_evaluation(sheets: pd.DataFrame, mapping_fields: dict, **options: object) -> Iterator[Evaluation]:
    """Yield the results of an evaluation in a temporary directory."""
    with tempfile.TemporaryDirectory() as output_directory:
        yield evaluate(import_sheets(sheets, mapping_fields), output_directory, EvaluationOptions(**options), cores=1)


def sample_models(ratings: Ratings, options: Options, pupils: Pupils | None = None) -> Iterator[SampledFit]:
    """Run each model's steps through its last convergence check, without scoring, and yield the draws."""
    with tempfile.TemporaryDirectory() as root:
        workspace = Workspace.create(Path(root), ratings, options, pupils)
        for model in workspace.options.models:
            yield _sample_model(workspace, model)


def _sample_model(workspace: Workspace, model: str) -> SampledFit:
    outcomes = {}
    while True:
        step = next(
            candidate
            for candidate in list_model_steps(workspace.options, model, outcomes)
            if candidate.key not in outcomes
        )
        output_directory = workspace.get_step_directory(step)
        if step.kind == "score":
            break
        output_directory.mkdir()
        last_outcome = outcomes[step.key] = run_step(workspace, step, output_directory, lambda _: None)
        if last_outcome.error:
            raise FitError(f"{step.key}: {last_outcome.error}")
    context = StepContext(workspace, step, output_directory, lambda _: None)
    return SampledFit(
        context.posterior,
        context.load_fit().draws,
        last_outcome.convergence,
        sum(outcome.cpu_seconds for outcome in outcomes.values()),
        sum(outcome.gradients for outcome in outcomes.values()),
    )
