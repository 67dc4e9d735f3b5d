"""Execution of a whole analysis or evaluation on this machine, without a server."""

import multiprocessing
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from numba import config as numba_config

from raterlens.analysis.engines import get_engine, list_analysis_engines
from raterlens.analysis.evaluation_workspace import EvaluationWorkspace
from raterlens.analysis.kernel_loading import load_analysis_kernels, load_evaluation_kernels, load_sampling_kernels
from raterlens.analysis.model_inputs import ModelInput
from raterlens.analysis.options import Options
from raterlens.analysis.preliminary import create_model_listener
from raterlens.analysis.progress import Progress, compute_progress
from raterlens.analysis.running import run_step
from raterlens.analysis.scheduler import REPORT_STEP, list_next_steps
from raterlens.analysis.workspace import Workspace
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Ratings
from raterlens.errors import FitError, InputError
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.options import EvaluationOptions
from raterlens.evaluation.prediction_results import PREDICTION_FILE_NAME
from raterlens.evaluation.stored import (
    EVALUATION_DIRECTORY_NAME,
    RATINGS_NAME,
    Evaluation,
    is_evaluation_directory,
    save_comments,
)
from raterlens.evaluation.window import Window
from raterlens.inference.engine import Outcome, Outcomes, Step
from raterlens.models.specification import MODELS
from raterlens.results.stored_results import MODEL_EXPORTS, STORED_DIRECTORY_NAME, Results

CORE_COUNT: int = numba_config.NUMBA_DEFAULT_NUM_THREADS  # unlike os.cpu_count(), respects the CPU affinity


def analyze(
    ratings: Ratings,
    out: Path | str,
    options: Options | None = None,
    *,
    pupils: Pupils | None = None,
    cores: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_model_done: Callable[[str, Results], None] | None = None,
) -> Results:
    """Fit, compare and score the models, and write results.json and the tables.

    Parameters
    ----------
    ratings
        The ratings of one scale.
    out
        The output directory. Earlier results in it are replaced once the new ones are complete; other files are
        preserved.
    options
        The models and settings. By default, the models that the design check recommends.
    pupils
        The pupils' outcomes, for a regression on the latent score.
    cores
        The maximum number of parallel processes. By default, the number of available cores.
    on_progress
        Called whenever a step reports progress or ends.
    on_model_done
        Called with the name of each model that is scored while others still run, and with the preliminary results of
        all such models. Their `summary.compared` is false, and they can be read only until `analyze` returns.

    Returns
    -------
    Results
        The stored results. A model whose fit failed has an `error` in the summary.

    Raises
    ------
    InputError
        If `options` are incompatible with the data, or `out` is not writable.
    ToolchainError
        If the Stan program cannot be compiled.
    FitError
        If the report step fails.
    """
    out = Path(out)
    # Validated first, so that invalid options create no directory.
    model_input = ModelInput.from_options(ratings, options or Options(), pupils)
    with _create_working_directory(out) as root:
        workspace = Workspace.create_from_input(root, model_input)
        get_engine(list_analysis_engines()[0]).prepare()  # later engines only if a step needs them
        load_sampling_kernels()
        on_outcome = create_model_listener(workspace, on_model_done) if on_model_done else None
        report_directory = _compute_report(workspace, cores, on_progress, on_outcome)
        _remove_earlier_results(out)
        results = Results(report_directory.rename(out / STORED_DIRECTORY_NAME))
    results.export_files(out)
    return results


def evaluate(
    data: EvaluationData,
    out: Path | str,
    options: EvaluationOptions | None = None,
    *,
    cores: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Evaluation:
    """Score every scale for one term, and write teacher_scores.csv and course_scores.csv.

    Parameters
    ----------
    data
        The ratings of all terms, with their questions. Only the evaluated term and up to five before it are used.
    out
        The output directory. An earlier evaluation in it is replaced once the new one is complete; other files are
        preserved. Its subdirectory "evaluation" holds the window's ratings and the term's comments, for a release.
    options
        By default the latest term, a minimum of five raters, and no removed circumstances.
    cores
        The maximum number of parallel processes. By default, the number of available cores.
    on_progress
        Called whenever a step reports progress or ends.

    Returns
    -------
    Evaluation
        The stored results. A scale without a fit has only raw figures, and a `failure` in the summary.

    Raises
    ------
    InputError
        If `options` name a term or circumstance that `data` lack, or `out` is not writable.
    FitError
        If the report step fails.
    """
    out, window = Path(out), Window.select(data, options or EvaluationOptions())
    destination = out / EVALUATION_DIRECTORY_NAME
    if destination.exists() and not is_evaluation_directory(out):
        raise InputError(f"Results cannot be written to {out}: {destination} exists and holds no evaluation.")
    with _create_working_directory(out) as root:
        workspace = EvaluationWorkspace.create_from_window(root, window)
        load_evaluation_kernels()
        report_directory = _compute_report(workspace, cores, on_progress)
        workspace.ratings_path.rename(report_directory / RATINGS_NAME)
        save_comments([each for each in data.comments if each.term == window.options.term], report_directory)
        (out / PREDICTION_FILE_NAME).unlink(missing_ok=True)  # of an earlier evaluation
        if destination.exists():
            destination.rename(root / "earlier")
        evaluation = Evaluation(report_directory.rename(destination))
    evaluation.export_files(out)
    return evaluation


@contextmanager
def _create_working_directory(out: Path) -> Iterator[Path]:
    """Yield a path for a workspace, which is deleted afterwards. Raise InputError if `out` is not writable."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        # Inside `out`, not in the system's temporary directory, because it holds the ratings.
        temporary_directory = tempfile.TemporaryDirectory(dir=out, prefix=".working-", ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(f"Results cannot be written to {out}: {error.strerror}.") from None
    with temporary_directory:
        yield Path(temporary_directory.name, "analysis")


def _compute_report(
    workspace: Workspace | EvaluationWorkspace,
    cores: int | None,
    on_progress: Callable[[Progress], None] | None,
    on_outcome: Callable[[Outcomes], None] | None = None,
) -> Path:
    """Run all steps, and return the report step's directory. Raise FitError if that step fails."""
    outcomes = run_all_steps(workspace, cores or CORE_COUNT, on_progress or (lambda _: None), on_outcome)
    if error_message := outcomes[REPORT_STEP.key].error:
        raise FitError(error_message)
    return workspace.get_step_directory(REPORT_STEP)


def run_all_steps(
    workspace: Workspace | EvaluationWorkspace,
    cores: int,
    on_progress: Callable[[Progress], None],
    on_outcome: Callable[[Outcomes], None] | None = None,
) -> dict[str, Outcome]:
    """Run each step in a separate process, so that a crash fails only its model, and return the outcomes.

    `on_outcome` receives all outcomes so far, whenever a step has ended and its directory is in place.
    """
    outcomes: dict[str, Outcome] = {}
    running: dict[Connection, _StepProcess] = {}
    # Scoring's modules take seconds to load, so that is postponed until a core is idle or a score step needs them.
    load_kernels = load_analysis_kernels if isinstance(workspace, Workspace) else load_evaluation_kernels
    try:
        while ready := list_next_steps(workspace.options, outcomes):
            running_keys = {process.step.key for process in running.values()}
            for step in [step for step in ready if step.key not in running_keys][: cores - len(running)]:
                if step.kind == "score":
                    load_kernels()
                process = _StepProcess.start(workspace, step)
                running[process.reader] = process
            if len(running) < cores:
                load_kernels()
            readable = wait(list(running))
            for process in [process for reader, process in running.items() if reader in readable]:
                if outcome := process.receive_outcome():
                    outcomes[process.step.key] = outcome
                    process.output_directory.rename(workspace.get_step_directory(process.step))
                    running.pop(process.reader).terminate()
                    if on_outcome:
                        on_outcome(outcomes)
            on_progress(
                compute_progress(
                    workspace.options, outcomes, {process.step.key: process.fraction for process in running.values()}
                )
            )
    finally:
        for process in running.values():
            process.terminate()
    return outcomes


@dataclass
class _StepProcess:
    """A forked process that runs one step and sends its progress and outcome through a pipe."""

    step: Step
    output_directory: Path
    process: BaseProcess
    reader: Connection
    fraction: float = 0.0

    @classmethod
    def start(cls, workspace: Workspace | EvaluationWorkspace, step: Step) -> "_StepProcess":
        output_directory = Path(tempfile.mkdtemp(dir=workspace.root))
        reader, writer = multiprocessing.Pipe(duplex=False)
        # A forked process has the library loaded, and scripts need no `if __name__ == "__main__"` guard.
        process = multiprocessing.get_context("fork").Process(
            target=_run_child_step, args=(workspace, step, output_directory, writer)
        )
        process.start()
        writer.close()
        return cls(step, output_directory, process, reader)

    def receive_outcome(self) -> Outcome | None:
        """Read one message; return it if it is the outcome, and otherwise store it as the progress."""
        try:
            message = self.reader.recv()
        except EOFError:
            return Outcome(error=f"Its {self.step.kind} step ended without a result, perhaps for lack of memory.")
        if isinstance(message, Outcome):
            return message
        self.fraction = message
        return None

    def terminate(self) -> None:
        """Kill the process. A running CmdStan exits when it next writes to the closed pipe."""
        self.process.kill()
        self.process.join()
        self.reader.close()


def _run_child_step(
    workspace: Workspace | EvaluationWorkspace, step: Step, output_directory: Path, writer: Connection
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent process reports Ctrl-C
    writer.send(run_step(workspace, step, output_directory, writer.send))


def _remove_earlier_results(output_directory: Path) -> None:
    """Delete earlier exports, so that tables of models that were not refitted do not appear current."""
    if not (output_directory / STORED_DIRECTORY_NAME).exists():
        return
    for name in (
        "loo.csv",
        "stacking.csv",
        "power.json",
        *(f"{model}/{file}" for model in MODELS for file in MODEL_EXPORTS),
    ):
        (output_directory / name).unlink(missing_ok=True)
    for directory in (output_directory / model for model in MODELS):
        if directory.is_dir() and not any(directory.iterdir()):
            directory.rmdir()
    shutil.rmtree(output_directory / STORED_DIRECTORY_NAME)
