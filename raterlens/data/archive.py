"""Deterministic ZIP archives of JSON metadata and NumPy arrays: equal content gives identical bytes."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from raterlens.data.ratings import Covariate
from raterlens.errors import InputError
from raterlens.formats import check_format_version
from raterlens.language import _

Arrays = dict[str, NDArray[Any]]
Content = TypeVar("Content")


def write_archive(path: Path | str, kind: str, version: int, metadata: dict[str, Any], arrays: Arrays) -> None:
    """Write `metadata` and the format `version` to `<kind>.json`, and each array to `<name>.npy`, atomically."""
    temporary_path = Path(f"{path}.part")
    with zipfile.ZipFile(temporary_path, "w") as archive:
        # A default ZipInfo has a fixed timestamp and no compression; compressed bytes would vary by zlib version.
        archive.writestr(zipfile.ZipInfo(f"{kind}.json"), json.dumps({"format_version": version} | metadata))
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getvalue())
    temporary_path.replace(path)


def read_archive(
    path: Path | str, kind: str, version: int, deserialize: Callable[[dict[str, Any], Arrays], Content]
) -> Content:
    """Return `deserialize(metadata, arrays)` for an archive that `write_archive` wrote.

    Raise `InputError` if the archive is corrupt, is of another `kind`, or has a format newer than `version`.
    """
    stored_version = None
    with suppress(zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError), zipfile.ZipFile(path) as archive:
        metadata = json.loads(archive.read(f"{kind}.json"))
        if (stored_version := metadata["format_version"]) in range(1, version + 1):
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
            return deserialize(metadata, arrays)
    check_format_version(stored_version, version, Path(path).name)
    message = _("{file} is damaged or holds other data. Import the data again.")
    raise InputError(message.format(file=Path(path).name))


def serialize_covariates(covariates: Sequence[Covariate], kind: str = "covariate") -> tuple[dict[str, Any], Arrays]:
    """Return the metadata entries and the arrays that represent `covariates` in an archive, named after `kind`."""
    entries = [{"name": covariate.name, "levels": covariate.levels} for covariate in covariates]
    arrays = {f"{kind}-{index}": covariate.values.astype("<f8") for index, covariate in enumerate(covariates)}
    return ({f"{kind}s": entries} if covariates else {}), arrays


def deserialize_covariates(metadata: dict[str, Any], arrays: Arrays, kind: str = "covariate") -> tuple[Covariate, ...]:
    """Restore the covariates that `serialize_covariates` stored."""
    return tuple(
        Covariate(entry["name"], arrays[f"{kind}-{index}"], tuple(entry["levels"]))
        for index, entry in enumerate(metadata.get(f"{kind}s", []))
    )
