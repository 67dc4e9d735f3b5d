"""One run of the sampler, read from CmdStan's files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.stan.stan_data import OUTPUT_VARIABLES, ChainState, Tuning, extract_parameters
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

SAMPLER_STATISTICS = ("accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__")
STATE_VARIABLES = ("rater_z", "residual_z")
BLOCK_CELL_COUNT = 2_000_000  # of the rows that are converted at once


@dataclass(frozen=True)
class SamplerRun:
    """The draws of one run. Effects and coordinates, which can take hundreds of megabytes, are in single precision."""

    draws: Parameters
    statistics: dict[str, Floats]  # per draw, under CmdStan's names
    coordinates: Floats  # (draw, coordinate)
    gradients: Floats  # the log density's gradient in the coordinates; empty unless requested
    last: ChainState
    gradient_count: int  # warm-up included

    @property
    def step_size(self) -> float:
        return float(self.statistics["stepsize__"][0])


def read_run(
    posterior: Posterior,
    tuning: Tuning,
    output: Path | str,
    diagnostic_file: Path | str | None,
    warmup_count: int,
    leapfrog_count: int | None = None,
) -> SamplerRun:
    """Read CmdStan's `output` without its first `warmup_count` draws.

    `diagnostic_file` holds the gradients. `leapfrog_count` is given for static HMC, which reports no NUTS statistics.
    """
    parameters, coordinates, statistics = [], [], []
    for columns in _iterate_blocks(output, (*SAMPLER_STATISTICS, "raw", *OUTPUT_VARIABLES)):
        block, exact = extract_parameters(posterior, columns), tuning.preconditioner.to_coordinates(columns["raw"])
        parameters.append(replace(block, effects=block.effects.astype(np.float32)))
        coordinates.append(exact.astype(np.float32))
        statistics.append({name: columns[name].ravel() for name in SAMPLER_STATISTICS})
    by_draw = {name: np.concatenate([block[name] for block in statistics]) for name in SAMPLER_STATISTICS}
    if leapfrog_count:
        acceptance = by_draw["accept_stat__"]
        # The acceptance rate underflows at an energy error of 745, slightly below NUTS's threshold of 1,000.
        by_draw["divergent__"] = 1.0 * (acceptance == 0)
        by_draw |= {"n_leapfrog__": np.full_like(acceptance, leapfrog_count), "treedepth__": 0 * acceptance}
    gradients: Floats = np.empty((0, 0))
    if diagnostic_file:
        # CmdStan writes the gradient of the potential, which is minus the log density.
        blocks = _iterate_blocks(diagnostic_file, ("g_raw",))
        gradients = np.vstack([tuning.preconditioner.transform_gradients(-block["g_raw"]) for block in blocks])
    return SamplerRun(
        draws=Parameters.concatenate(parameters)[warmup_count:],
        statistics={name: values[warmup_count:] for name, values in by_draw.items()},
        coordinates=np.vstack(coordinates)[warmup_count:],
        gradients=gradients[warmup_count:],
        last=ChainState(exact[-1].copy(), columns["rater_z"][0], columns["residual_z"][0]),
        # Each transition evaluates one additional gradient at its start.
        gradient_count=int(np.sum(by_draw["n_leapfrog__"] + 1)),
    )


def _iterate_blocks(path: Path | str, variables: tuple[str, ...]) -> Iterator[dict[str, Floats]]:
    """Yield blocks of draws of `variables`, each of shape (draw, column), with only the last draw of STATE_VARIABLES.

    Most columns are rater and residual z, which CmdStanPy's reader would also parse and hold in memory.
    """
    with Path(path).open(encoding="utf-8") as file:
        lines = (line for line in file if not line.startswith("#"))
        variable = np.array([column.split(".")[0] for column in next(lines).strip().split(",")])
        indices = np.flatnonzero(np.isin(variable, variables))
        selected = {name: np.flatnonzero(variable[indices] == name) for name in variables}
        state = {name: np.flatnonzero(variable == name) for name in STATE_VARIABLES}
        while block := list(islice(lines, max(BLOCK_CELL_COUNT // len(variable), 1))):
            values = np.loadtxt(block, delimiter=",", usecols=indices.tolist(), ndmin=2)
            last = np.loadtxt(block[-1:], delimiter=",", ndmin=2)
            yield {name: values[:, each] for name, each in selected.items()} | {
                name: last[:, each] for name, each in state.items()
            }
