"""Timings of the NumPyro, nutpie, JAGS and plain Stan baselines in the reference directory, for benchmarks/speed.py."""

import json
import os
import resource
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from reference_data import get_shared_directory

from raterlens.inference.stan import toolchain

JAGS_WARMUP, JAGS_DRAWS = 1000, 2000
MAX_ESS = 1000


@dataclass(frozen=True)
class BaselineChain:
    """One chain of a baseline, from which the time of a complete run is extrapolated."""

    warmup_seconds: float
    sampling_seconds: float
    ess: float  # the minimum over all parameters
    sampling_gradients: int = 0

    def estimate_seconds(self, ess: float) -> float:
        """Return the CPU time of four warm-ups, and of sampling until the minimum ESS is `ess` (at most MAX_ESS)."""
        return 4 * self.warmup_seconds + self.sampling_seconds * min(ess, MAX_ESS) / self.ess

    def rescale_gradient_cost(self, seconds_per_gradient: float) -> "BaselineChain":
        """Return this chain with its times rescaled to `seconds_per_gradient`."""
        factor = seconds_per_gradient * self.sampling_gradients / self.sampling_seconds
        return BaselineChain(factor * self.warmup_seconds, factor * self.sampling_seconds, self.ess)


def time_command(command: list, directory: Path) -> float:
    """Run `command` in `directory`, and return its CPU seconds."""
    start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds


def run_general_sampler(name: str, python: str, frame: pd.DataFrame, directory: Path) -> BaselineChain:
    """Run one chain of the sampler `name`, "numpyro" or "nutpie", on one core."""
    frame.to_csv(directory / "survey.csv", index=False)
    script = get_shared_directory() / f"baselines/mixture_{name}.py"
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    measurements = json.loads(subprocess.check_output([*one_core, python, script, directory / "survey.csv"]))
    names = ("warmup_cpu_seconds", "sampling_cpu_seconds", "min_ess", "sampling_gradients")
    return BaselineChain(*(measurements[each] for each in names))


def run_jags(jags: str, frame: pd.DataFrame, directory: Path) -> BaselineChain:
    answers = frame.filter(regex=r"^q\d+$").to_numpy()
    index = {name: pd.factorize(frame[column])[0] + 1 for name, column in zip("tro", frame.columns[:3], strict=True)}
    values = {"N": len(answers), "K": answers.shape[1], "J": answers.max() - 1}
    values |= {f"N{name.upper()}": codes.max() for name, codes in index.items()}
    values |= {f"{name}i": f"c{tuple(codes.tolist())}" for name, codes in index.items()}
    values["y"] = f"structure(c{tuple(answers.ravel('F').tolist())}, .Dim=c{answers.shape})"
    (directory / "data.R").write_text("".join(f'"{name}" <- {value}\n' for name, value in values.items()))
    script = ["load glm", f'model in "{get_shared_directory() / "baselines/gtirt.jags"}"', "data in data.R", "compile"]
    script += ["initialize", f"adapt {JAGS_WARMUP}", *(f"monitor {name}" for name in "adtv")]
    (directory / "run.txt").write_text("\n".join([*script, f"update {JAGS_DRAWS}", "coda *", "exit", ""]))
    per_iteration = time_command([jags, "run.txt"], directory) / (JAGS_WARMUP + JAGS_DRAWS)
    draws = np.loadtxt(directory / "CODAchain1.txt")[:, 1].reshape(-1, 1, JAGS_DRAWS)
    return BaselineChain(per_iteration * JAGS_WARMUP, per_iteration * JAGS_DRAWS, float(array_stats.ess(draws).min()))


def compile_paper_form(directory: Path) -> Path:
    """Compile the paper's parameterization with the product's compiler and flags, and return the executable."""
    source = Path(shutil.copy(get_shared_directory() / "baselines/mixture_paper_form.stan", directory))
    environment = toolchain.build_environment()
    command = ["make", "-C", environment["CMDSTAN"], *toolchain.MAKE_FLAGS, source.with_suffix("")]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return source.with_suffix("")


def time_paper_form(program: Path, frame: pd.DataFrame, family: str, quadrature: bool) -> float:
    """Return the CPU seconds of `program` per gradient or, with `quadrature`, per draw of its quadrature.

    The time is the difference of two runs, which cancels the start-up time.
    """
    frame = frame.sort_values("student")
    answers, threshold_count = frame.filter(regex=r"^q\d+$").to_numpy(), 4
    cumulative_shares = np.stack([(answers <= category).mean(axis=0) for category in range(1, threshold_count + 1)])
    target, rater = (pd.factorize(frame[column])[0] + 1 for column in ("teacher", "student"))
    data = {
        "N": len(answers),
        "NT": target.max(),
        "NR": rater.max(),
        "K": answers.shape[1],
        "J": threshold_count,
        "C": 2,
    }
    data |= {"gpcm": int(family == "gpcm"), "quadrature": int(quadrature), "t": target, "r": rater, "y": answers}
    data["anchor"] = np.abs(cumulative_shares - 0.5).argmin(axis=0) + 1
    (program.parent / "data.json").write_text(json.dumps(data, default=lambda array: array.tolist()))

    def time_run(count: int) -> float:
        tiny_steps = ["adapt", "engaged=0", "algorithm=hmc", "stepsize=1e-5", "engine=static"]
        method = ["num_samples=1", *tiny_steps, f"int_time={(count + 0.5) * 1e-5}"]
        method = [f"num_samples={count}", "algorithm=fixed_param"] if quadrature else method
        input_arguments = ["data", "file=data.json", "init=0.5", "random", "seed=1"]
        return time_command([program, "sample", "num_warmup=0", *method, *input_arguments], program.parent)

    count = 10 if quadrature else 200
    return (time_run(1 + count) - time_run(1)) / count
