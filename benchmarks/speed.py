"""CPU time to converged results, against the baselines on the same simulated data. Run it on an idle machine.

python benchmarks/speed.py --numpyro PYTHON_WITH_NUMPYRO [--seed N] [ROW ...]

Pilots and warm-up are included; compilation and LOO are not. Memory is that of the largest single process.
"""

import argparse
import os
import re
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
from reference_data import import_simulated_ratings, load_simulator
from threadpoolctl import threadpool_limits

from raterlens.analysis import Options, Workspace, load_kernels
from raterlens.analysis.local import CORE_COUNT, run_all_steps
from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.step_context import StepContext
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.inference.quadrature.modes import split_batches
from raterlens.inference.stan import toolchain
from raterlens.results.summary import Summary

ROWS = ("samplers", "paper-form", "quadrature", "jags", "six-models", "ten-times")


@dataclass(frozen=True)
class AnalysisRun:
    summary: Summary
    wall_seconds: float
    megabytes: float
    workspace: Workspace
    outcomes: dict

    @property
    def cpu_seconds(self) -> float:
        return sum(outcome.cpu_seconds for outcome in self.outcomes.values())

    def format_summary(self, model: str) -> str:
        fit = self.summary.models[model]
        return (
            f"{model}: {fit.cpu_seconds:.1f} s, converged {fit.converged}, R-hat {fit.max_rhat:.3f}, "
            f"ESS {fit.min_ess:.0f}, {fit.gradients} gradients, {self.megabytes:.0f} MB, "
            f"scoring {fit.scoring_cpu_seconds:.1f} s"
        )

    def print_comparison(self, model: str, name: str, chain: baselines.BaselineChain) -> None:
        fit = self.summary.models[model]
        seconds = chain.estimate_seconds(fit.min_ess)
        print(f"{self.format_summary(model)}\n  {name}: {seconds:.0f} s from {chain}")
        print(f"  ratio {seconds / fit.cpu_seconds:.1f}")


@dataclass(frozen=True)
class Benchmark:
    seed: int
    numpyro_python: str
    jags_program: str
    directory: Path

    def measure_samplers(self) -> None:
        run = _measure_analysis(self, "survey", "grm", ("mix-grm-2",))
        print(f"{run.cpu_seconds / run.wall_seconds:.2f} of {CORE_COUNT} cores busy, scoring included")
        for name in ("numpyro", "nutpie"):
            run.print_comparison("mix-grm-2", name, _run_general_sampler(self, name))

    def measure_paper_form(self) -> None:
        for family in ("grm", "gpcm"):
            frame, model = _simulate_frame(self.seed, "survey", family), f"mix-{family}-2"
            seconds = baselines.time_paper_form(_compile_paper_form(self), frame, family, quadrature=False)
            name = f"plain Stan at {1000 * seconds:.1f} ms a gradient"
            _measure_analysis(self, "survey", family, (model,)).print_comparison(
                model, name, _run_general_sampler(self, "numpyro").rescale_gradient_cost(seconds)
            )

    def measure_quadrature(self) -> None:
        run = _measure_analysis(self, "survey", "grm", ("mix-grm-2",))
        score_step = list_model_steps(run.workspace.options, "mix-grm-2", run.outcomes)[-1]
        context = StepContext(run.workspace, score_step, self.directory, lambda _: None)
        draws, posterior = context.load_fit().draws, context.posterior
        draws, start_time = draws.thin_draws(1000), time.process_time()
        with threadpool_limits(1):  # as in a step
            marginals = compute_marginals(posterior, draws, lambda _: None)
        seconds = (time.process_time() - start_time) / len(draws)
        fine_quadrature = Quadrature(posterior.layout, posterior.model, nodes=(9, 19))
        exact = np.concatenate([fine_quadrature(batch).by_rater for batch in split_batches(posterior.layout, draws)])
        error = np.abs(marginals.log_likelihood - exact).max()
        baseline_seconds = baselines.time_paper_form(
            _compile_paper_form(self), _simulate_frame(self.seed, "survey", "grm"), "grm", True
        )
        print(f"quadrature with its checks: {1000 * seconds:.2f} ms a draw, largest error {error:.1e}")
        print(f"  plain Stan: {1000 * baseline_seconds:.0f} ms\n  ratio {baseline_seconds / seconds:.1f}")

    def measure_jags(self) -> None:
        chain = baselines.run_jags(self.jags_program, _simulate_frame(self.seed, "observation", "gpcm"), self.directory)
        _measure_analysis(self, "observation", "gpcm", ("gt-gpcm",)).print_comparison("gt-gpcm", "JAGS", chain)

    def measure_six_models(self) -> None:
        single_run, six_run = (
            _measure_analysis(self, "survey", "grm", ("mix-grm-2",)),
            _measure_analysis(self, "survey", "grm", ()),
        )
        print(*map(six_run.format_summary, six_run.summary.models), sep="\n")
        cpu = six_run.cpu_seconds, single_run.cpu_seconds
        print(f"  all six with LOO: {cpu[0]:.0f} CPU s, {six_run.wall_seconds:.0f} s on {CORE_COUNT} cores")
        fit_seconds = single_run.summary.models["mix-grm-2"].cpu_seconds
        print(f"  {cpu[0] / cpu[1]:.1f} times mix-grm-2 with its LOO, {cpu[0] / fit_seconds:.1f} times without")

    def measure_ten_times(self) -> None:
        base_run, large_run = (_measure_analysis(self, "survey", "grm", ("mix-grm-2",), *size) for size in ([], [10.0]))
        ratio = large_run.summary.models["mix-grm-2"].cpu_seconds / base_run.summary.models["mix-grm-2"].cpu_seconds
        print(f"ten times the survey, {large_run.format_summary('mix-grm-2')}\n  {ratio:.1f} times the time")


def _simulate_frame(seed: int, design: str, family: str, size: float = 1.0) -> pd.DataFrame:
    return getattr(load_simulator(), design)(np.random.default_rng(seed), size, family)[0]


@cache
def _run_general_sampler(benchmark: Benchmark, name: str) -> baselines.BaselineChain:
    frame = _simulate_frame(benchmark.seed, "survey", "grm")
    return baselines.run_general_sampler(name, benchmark.numpyro_python, frame, benchmark.directory)


@cache
def _compile_paper_form(benchmark: Benchmark) -> Path:
    return baselines.compile_paper_form(benchmark.directory)


@cache
def _measure_analysis(
    benchmark: Benchmark, design: str, family: str, models: tuple[str, ...], size: float = 1.0
) -> AnalysisRun:
    ratings = import_simulated_ratings(_simulate_frame(benchmark.seed, design, family, size))
    root = Path(tempfile.mkdtemp(dir=benchmark.directory))
    # In a separate process, RUSAGE_CHILDREN gives the peak memory of this analysis only.
    with ProcessPoolExecutor(1) as process:
        return process.submit(_run_analysis, Workspace.create(root, ratings, Options(models=models))).result()


def _run_analysis(workspace: Workspace) -> AnalysisRun:
    start_time = time.monotonic()
    outcomes = run_all_steps(workspace, CORE_COUNT, lambda _: None)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return AnalysisRun(workspace.open_results().summary, time.monotonic() - start_time, megabytes, workspace, outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    parser.add_argument("--numpyro", default="python", help="a Python that has NumPyro, nutpie and pandas")
    parser.add_argument("--jags", default="jags")
    parser.add_argument("--seed", type=int, default=1, help="of the data")
    arguments = parser.parse_args()
    toolchain.compile_program()
    load_kernels()
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    print(*processor, f"{CORE_COUNT} cores, {memory:.0f} GB, CmdStan {toolchain.read_cmdstan_version()}", sep=", ")
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(arguments.seed, arguments.numpyro, arguments.jags, Path(directory))
        for row in arguments.rows:
            getattr(benchmark, "measure_" + row.replace("-", "_"))()
            print(flush=True)


if __name__ == "__main__":
    main()
