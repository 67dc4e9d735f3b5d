"""Execution of one chain of stan/ratings.stan in CmdStan."""

import contextlib
import io
import logging
import re
import subprocess
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from cmdstanpy import CmdStanModel
from pydantic_core import to_json

from raterlens.arrays import Floats
from raterlens.errors import FitError
from raterlens.inference.engine import ProgressCallback
from raterlens.inference.stan import toolchain
from raterlens.inference.stan.runs import SamplerRun, read_run
from raterlens.inference.stan.stan_data import ChainState, Tuning, build_stan_data, build_stan_inits
from raterlens.models.posterior import Posterior

TARGET_ACCEPTANCE = 0.83
STEP_SIZE_JITTER = 0.15  # relative to the step size, so that the path length does not resonate with a parameter

# CmdStanPy warns of every rejected proposal, and adds a console handler unless the logger has one.
logging.getLogger("cmdstanpy").addHandler(logging.NullHandler())
logging.getLogger("cmdstanpy").propagate = False


def run_nuts(
    posterior: Posterior,
    tuning: Tuning,
    start: ChainState,
    *,
    warmup_count: int,
    draw_count: int,
    max_depth: int,
    rng: np.random.Generator,
    temporary_directory: Path,
    save_gradients: bool = False,
    on_progress: ProgressCallback | None = None,
) -> SamplerRun:
    """Run NUTS from `start`. Warm-up adapts only the step size, as `tuning` scales parameters to unit variance."""
    program = CmdStanModel(exe_file=toolchain.compile_program())
    adaptation: dict[str, Any] = {
        "adapt_delta": TARGET_ACCEPTANCE,
        "adapt_init_phase": 0,
        "adapt_metric_window": 0,
        "adapt_step_size": warmup_count,
    }
    with tempfile.TemporaryDirectory(dir=temporary_directory) as directory:
        try:
            with contextlib.redirect_stdout(_ProgressReader(on_progress)):
                fit = program.sample(
                    data=_write_json(Path(directory, "data.json"), build_stan_data(posterior, tuning)),
                    inits=_write_json(Path(directory, "inits.json"), build_stan_inits(tuning, start)),
                    chains=1,
                    seed=int(rng.integers(2**31)),
                    metric="unit_e",
                    step_size=tuning.step_size,
                    max_treedepth=max_depth,
                    iter_warmup=warmup_count,
                    iter_sampling=draw_count,
                    save_warmup=warmup_count > 0,
                    save_diagnostics=save_gradients,
                    adapt_engaged=warmup_count > 0,
                    output_dir=directory,
                    refresh=max((warmup_count + draw_count) // 50, 1),
                    show_console=True,
                    **adaptation if warmup_count else {},
                )
        except RuntimeError as error:
            raise _build_fit_error(str(error).split("Command and output files")[0]) from error
        diagnostic_file = fit.diagnostic_files[0] if fit.diagnostic_files else None
        return read_run(posterior, tuning, fit.csv_files[0], diagnostic_file, warmup_count)


def run_hmc(
    posterior: Posterior,
    tuning: Tuning,
    start: ChainState,
    *,
    draw_count: int,
    leapfrog_count: int,
    rng: np.random.Generator,
    temporary_directory: Path,
    save_gradients: bool = False,
    on_progress: ProgressCallback | None = None,
) -> SamplerRun:
    """Run static HMC with `leapfrog_count` steps per path, which CmdStanPy does not offer.

    NUTS starts in the middle of its path on average, so its jump distance is half as large at equal cost.
    """
    with tempfile.TemporaryDirectory(dir=temporary_directory) as directory:
        output = Path(directory, "draws.csv")
        diagnostic_file = Path(directory, "diagnostics.csv") if save_gradients else None
        arguments = [
            *("sample", f"num_samples={draw_count}", "num_warmup=0", "adapt", "engaged=0", "algorithm=hmc"),
            *("engine=static", f"int_time={(leapfrog_count + 0.5) * tuning.step_size}", "metric=unit_e"),
            *(f"stepsize={tuning.step_size}", f"stepsize_jitter={STEP_SIZE_JITTER}"),
            *("random", f"seed={rng.integers(2**31)}"),
            f"init={_write_json(Path(directory, 'inits.json'), build_stan_inits(tuning, start))}",
            *("output", f"file={output}", f"refresh={max(draw_count // 50, 1)}"),
            *([f"diagnostic_file={diagnostic_file}"] if diagnostic_file else []),
        ]
        _run_program(posterior, tuning, arguments, Path(directory), on_progress)
        return read_run(posterior, tuning, output, diagnostic_file, warmup_count=0, leapfrog_count=leapfrog_count)


def compute_gradients(posterior: Posterior, tuning: Tuning, points: Floats, temporary_directory: Path) -> Floats:
    """Return the log density's gradient at each row of `points`, whose columns are raw, rater_z and residual_z.

    CmdStanPy would need one call per row.
    """
    with tempfile.TemporaryDirectory(dir=temporary_directory) as directory:
        points_file = _write_json(Path(directory, "points.json"), {"params_r": points})
        output = Path(directory, "gradients.csv")
        arguments = ["log_prob", f"unconstrained_params={points_file}", "output", f"file={output}"]
        _run_program(posterior, tuning, arguments, Path(directory))
        # pandas takes five times as long over so many columns. The header starts with lp__.
        return np.loadtxt(output, delimiter=",", comments=("#", "lp__"), ndmin=2)[:, 1:]


def _run_program(
    posterior: Posterior,
    tuning: Tuning,
    arguments: list[str],
    directory: Path,
    on_progress: ProgressCallback | None = None,
) -> None:
    data = _write_json(directory / "data.json", build_stan_data(posterior, tuning))
    command = [str(toolchain.compile_program()), *arguments, "data", f"file={data}"]
    reader, last_lines = _ProgressReader(on_progress), deque[str](maxlen=6)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            reader.write(line)
            last_lines.append(line)
    if process.returncode:
        raise _build_fit_error(f"Its exit status was {process.returncode}. {''.join(last_lines)}")


def _build_fit_error(reason: str) -> FitError:
    return FitError(f"Stan stopped before the chain was complete. {reason.strip()[:500]}")


def _write_json(path: Path, values: dict[str, object]) -> str:
    # Several times faster than the standard library's encoder, and than CmdStanPy's, which encodes in Python.
    path.write_bytes(to_json(values, fallback=lambda array: array.tolist()))
    return str(path)


class _ProgressReader(io.StringIO):
    """A text stream that reports progress from CmdStan's iteration lines, as CmdStanPy has no callback."""

    def __init__(self, on_progress: ProgressCallback | None) -> None:
        super().__init__()
        self._on_progress = on_progress

    def write(self, text: str) -> int:
        if self._on_progress and (match := re.search(r"Iteration:\s*(\d+) / (\d+)", text)):
            self._on_progress(int(match[1]) / int(match[2]))
        return len(text)
