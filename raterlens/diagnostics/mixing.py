"""Mixing diagnostics: R-hat and ESS by parameter, sampler statistics by chain, and traces."""

from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.diagnostics.variables import PosteriorVariable, build_target_variable, list_structural_variables
from raterlens.inference.chain_diagnostics import CHAIN_COUNT, compute_bfmi, compute_rhat_and_ess
from raterlens.inference.convergence import find_varying_columns
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.tables import write_table

MAX_TRACED_ELEMENTS = 8  # of a larger variable, only the elements that mixed worst are traced


def write_mixing_tables(
    posterior: Posterior, draws: Parameters, statistics: dict[str, Floats], trace_indices: Ints, output_directory: Path
) -> None:
    """Write parameters.table, traces.table and, unless `statistics` is empty, chains.table.

    They cover the parameters of the convergence check. The traces have the draws at `trace_indices`.
    """
    chain_length = len(draws) // CHAIN_COUNT
    tables, traces = [], {"chain": trace_indices // chain_length + 1, "draw": trace_indices % chain_length + 1}
    for variable in [*list_structural_variables(posterior, draws), build_target_variable(posterior, draws)]:
        values = variable.values.reshape(len(draws), -1)
        if len(table := _summarize_parameters(variable, values)):
            tables.append(table)
            worst = [table["rhat"].idxmax(), table["ess"].idxmin()]
            traced_rows = table if len(table) <= MAX_TRACED_ELEMENTS else table.loc[worst]
            traces |= {
                name: values[trace_indices, column].astype(float).round(4)
                for column, name in zip(traced_rows.index, traced_rows["parameter"], strict=True)
            }
    write_table(pd.concat(tables), output_directory / "parameters.table")
    write_table(pd.DataFrame(traces), output_directory / "traces.table")
    if statistics:
        write_table(_summarize_chains(statistics), output_directory / "chains.table")


def _summarize_parameters(variable: PosteriorVariable, values: Floats) -> pd.DataFrame:
    """Return mean, SD, R-hat, ESS and MCSE of each varying column of `values`, indexed by column."""
    columns, names = np.flatnonzero(find_varying_columns(values)), variable.list_element_names()
    # The columns are selected last, since a copy of all targets' draws may be large.
    rhat, ess = (each[columns] for each in compute_rhat_and_ess(values))
    sd = values.std(axis=0)[columns].astype(float)
    table = {
        "variable": variable.name,
        "parameter": [names[column] for column in columns],
        "mean": values.mean(axis=0, dtype=float)[columns],
        "sd": sd,
        "rhat": rhat,
        "ess": ess,
        "mcse": sd / np.sqrt(ess),
    }
    return pd.DataFrame(table, index=columns)


def _summarize_chains(statistics: dict[str, Floats]) -> pd.DataFrame:
    by_chain = {name: values.reshape(CHAIN_COUNT, -1) for name, values in statistics.items()}
    return pd.DataFrame(
        {
            "chain": np.arange(1, CHAIN_COUNT + 1),
            "draws": by_chain["energy__"].shape[1],
            "divergences": by_chain["divergent__"].sum(axis=1).astype(int),
            "tree_depth_hits": by_chain["depth_hit"].sum(axis=1).astype(int),
            "bfmi": compute_bfmi(by_chain["energy__"]),
            "acceptance": by_chain["accept_stat__"].mean(axis=1),
            "step_size": by_chain["stepsize__"].mean(axis=1),
            "steps_per_draw": by_chain["n_leapfrog__"].mean(axis=1),
        }
    )
