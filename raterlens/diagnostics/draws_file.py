"""Draws and pointwise log likelihood as a NetCDF file in ArviZ's layout."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import h5netcdf
import numpy as np
from h5py import string_dtype  # type: ignore[import-untyped]

from raterlens.arrays import Floats, Ints
from raterlens.diagnostics.variables import (
    DimensionLabels,
    PosteriorVariable,
    build_effect_variable,
    build_selection_variable,
    build_target_variable,
    list_structural_variables,
)
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.quadrature.marginals import get_loo_unit
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

# Variables whose size grows with the data are rounded to this, a quarter of the quadrature's tolerance. Rounding
# to a power of two zeroes the low bits, which more than halves the compressed file.
RESOLUTION = 2.0**-12
NETCDF_CHUNK_SIZE = 512  # units or levels per converted and compressed chunk
ARVIZ_NAMES = {
    "accept_stat__": ("acceptance_rate", "f4"),
    "stepsize__": ("step_size", "f4"),
    "treedepth__": ("tree_depth", "i4"),
    "n_leapfrog__": ("n_steps", "i4"),
    "energy__": ("energy", "f8"),
    "divergent__": ("diverging", "bool"),
    "depth_hit": ("reached_max_tree_depth", "bool"),
}


@dataclass(frozen=True)
class PointwiseLikelihood:
    """The log likelihood of each leave-one-out unit at the thinned draws."""

    log_likelihood: Floats  # (thinned draw, unit)
    order: Ints  # the columns, in the order of `units`
    units: list[str]


def write_draws(
    posterior: Posterior,
    draws: Parameters,
    statistics: dict[str, Floats],
    draw_indices: Ints,
    pointwise: PointwiseLikelihood | None,
    path: Path,
) -> None:
    """Write the groups posterior, sample_stats and log_likelihood to the NetCDF file `path`.

    Every group has only the draws at `draw_indices`, because ArviZ pairs the groups by chain and draw. The second group
    is omitted if `statistics` is empty, and the third if `pointwise` is None.
    """
    with h5netcdf.File(path, "w") as file:
        file.attrs.update(format_version=2, model=posterior.model.name, draws_before_thinning=len(draws))
        group, thinned = _create_group(file, "posterior", len(draw_indices)), draws[draw_indices]
        for variable in list_structural_variables(posterior, thinned):
            _write_variable(group, variable)
        _write_chunked_variable(group, build_target_variable(posterior, thinned))
        if posterior.layout.has_selection:
            _write_chunked_variable(group, build_selection_variable(posterior, thinned))
        for effect in posterior.effects:
            if effect.name in posterior.layout.effect_names and effect.name != "target":
                _write_chunked_variable(group, build_effect_variable(posterior, thinned, effect))
        if statistics:
            sample_stats = _create_group(file, "sample_stats", len(draw_indices))
            for name, (arviz_name, dtype) in ARVIZ_NAMES.items():
                _write_variable(sample_stats, PosteriorVariable(arviz_name, statistics[name][draw_indices], {}), dtype)
        if pointwise:
            answers = PosteriorVariable("answers", pointwise.log_likelihood, {get_loo_unit(posterior): pointwise.units})
            _write_chunked_variable(_create_group(file, "log_likelihood", len(draw_indices)), answers, pointwise.order)


def _create_group(file: h5netcdf.File, name: str, draw_count: int) -> h5netcdf.Group:
    group = file.create_group(name)
    group.attrs.update(inference_library="raterlens", inference_library_version=version("raterlens"))
    _add_dimensions(group, {"chain": list(range(CHAIN_COUNT)), "draw": list(range(draw_count // CHAIN_COUNT))})
    return group


def _add_dimensions(group: h5netcdf.Group, dimensions: dict[str, DimensionLabels]) -> None:
    for name, labels in dimensions.items():
        if name not in group.dimensions:
            group.dimensions[name] = len(labels)
            if isinstance(labels[0], str):  # NetCDF's text cannot hold a null character
                text = [str(label).replace("\0", "\N{REPLACEMENT CHARACTER}") for label in labels]
                group.create_variable(name, (name,), string_dtype())[:] = np.array(text, dtype=object)
            else:
                group.create_variable(name, (name,), data=np.array(labels))


def _write_variable(group: h5netcdf.Group, variable: PosteriorVariable, dtype: str = "f4") -> None:
    _add_dimensions(group, variable.dimensions)
    values = variable.values.reshape(CHAIN_COUNT, -1, *variable.values.shape[1:])
    data = values.astype("i1" if dtype == "bool" else dtype)
    dataset = group.create_variable(variable.name, ("chain", "draw", *variable.dimensions), data=data)
    if dtype == "bool":
        dataset.attrs["dtype"] = "bool"  # NetCDF has no such type, and this is how xarray marks it


def _write_chunked_variable(group: h5netcdf.Group, variable: PosteriorVariable, order: Ints | None = None) -> None:
    """Write a (draw, level) `variable` rounded to RESOLUTION and compressed, with its columns in `order`."""
    _add_dimensions(group, variable.dimensions)
    draw_count, size = variable.values.shape
    order, shape = np.arange(size) if order is None else order, (CHAIN_COUNT, draw_count // CHAIN_COUNT)
    dataset = group.create_variable(
        variable.name,
        ("chain", "draw", *variable.dimensions),
        "f4",
        chunks=(*shape, min(size, NETCDF_CHUNK_SIZE)),
        compression="gzip",
        compression_opts=1,
        shuffle=True,
    )
    for start in range(0, size, NETCDF_CHUNK_SIZE):
        block = variable.values[:, order[start : start + NETCDF_CHUNK_SIZE]].reshape(*shape, -1)
        dataset[:, :, start : start + block.shape[2]] = np.round(block / RESOLUTION) * RESOLUTION
