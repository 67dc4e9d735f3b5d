"""CPU seconds that the checks and the file of draws add to a two-class model's score step, with ten items.

python benchmarks/diagnostics_cost.py

The draws are noise around the initial values, since the cost depends on their number and not on their values.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from raterlens.analysis import load_kernels
from raterlens.diagnostics.draws_file import ARVIZ_NAMES, PointwiseLikelihood, write_draws
from raterlens.diagnostics.mixing import write_mixing_tables
from raterlens.diagnostics.predictive import run_predictive_checks
from raterlens.inference.initialization import build_initial_parameters
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import build_numbered_facet, simulate_survey
from raterlens.models.specification import MODELS

DRAW_COUNT, THINNED_DRAW_COUNT = 2400, 1000


def time_call(function, *arguments):
    """Return the CPU seconds of `function(*arguments)`."""
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def measure_diagnostics(target_count, rater_count, output_directory):
    rng = np.random.default_rng(1)
    ratings = simulate_survey(rng, targets=target_count, raters=rater_count, items=tuple("ABCDEFGHIJ")).ratings
    posterior = Posterior.from_ratings(
        replace(ratings, department=build_numbered_facet("D", ratings.target.codes % 10)), MODELS["mix-grm-2"]
    )
    initial_draws = Parameters.stack([build_initial_parameters(posterior, 0, rng)] * DRAW_COUNT)
    draws = Parameters(
        **{name: values * rng.normal(1, 0.01, values.shape) for name, values in initial_draws.to_dict().items()}
    )
    draws = replace(draws, effects=rng.normal(0, 0.3, draws.effects.shape))
    statistics, thinned_indices = (
        {name: rng.random(DRAW_COUNT) for name in ARVIZ_NAMES},
        np.linspace(0, DRAW_COUNT - 1, THINNED_DRAW_COUNT).astype(int),
    )
    pointwise = PointwiseLikelihood(
        rng.normal(-35, 0.5, (THINNED_DRAW_COUNT, rater_count)), np.arange(rater_count), list(ratings.rater.labels)
    )
    check_seconds = time_call(run_predictive_checks, posterior, draws, rng, 0.9)
    mixing_seconds = time_call(write_mixing_tables, posterior, draws, statistics, thinned_indices, output_directory)
    file_seconds = time_call(
        write_draws, posterior, draws, statistics, thinned_indices, pointwise, output_directory / "draws.nc"
    )
    print(
        f"{ratings.size:,} ratings of {target_count:,} targets: predictive checks {check_seconds:.1f} s, "
        f"R-hat and ESS {mixing_seconds:.1f} s, draws.nc {file_seconds:.1f} s and "
        f"{(output_directory / 'draws.nc').stat().st_size / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    load_kernels()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as directory:
        measure_diagnostics(200, 1_333, Path(directory))
        measure_diagnostics(3_000, 33_333, Path(directory))
