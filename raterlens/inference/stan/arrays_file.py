"""Storage of nested dataclasses of arrays as .npz files, which unlike pickles cannot contain code."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_origin, get_type_hints

import numpy as np

T = TypeVar("T")


def save_arrays(path: Path, record: Any) -> None:
    np.savez(path, **_flatten_value(record, ""))


def load_arrays(path: Path, record_type: type[T]) -> T:
    with np.load(path) as file:
        record: T = _rebuild_value(record_type, dict(file), "")
    return record


def load_concatenated_arrays(paths: Sequence[Path], record_type: type[T]) -> T:
    """Load the records at `paths`, and concatenate their arrays along the first axis, whose length they must share.

    Unlike `np.concatenate`, this holds only one part in memory besides the result.
    """
    flat: dict[str, Any] = {}
    with ExitStack() as stack:
        files = [stack.enter_context(np.load(path)) for path in paths]
        ends = np.cumsum([len(file[file.files[0]]) for file in files])
        for file, end in zip(files, ends, strict=True):
            for name, part in file.items():
                if name not in flat:
                    flat[name] = np.empty((ends[-1], *part.shape[1:]), part.dtype)
                flat[name][end - len(part) : end] = part
    record: T = _rebuild_value(record_type, flat, "")
    return record


def _flatten_value(value: Any, prefix: str) -> dict[str, Any]:
    if is_dataclass(value):  # `asdict` would copy every array
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, dict):
        return {prefix.removesuffix("."): value}
    flat: dict[str, Any] = {}
    for name, member in value.items():
        flat |= _flatten_value(member, f"{prefix}{name}.")
    return flat


def _rebuild_value(record_type: Any, flat: dict[str, Any], prefix: str) -> Any:
    if isinstance(record_type, type) and is_dataclass(record_type):
        return record_type(
            **{
                name: _rebuild_value(field_type, flat, f"{prefix}{name}.")
                for name, field_type in get_type_hints(record_type).items()
            }
        )
    if get_origin(record_type) is dict:
        return {name.removeprefix(prefix): value for name, value in flat.items() if name.startswith(prefix)}
    value = flat[prefix.removesuffix(".")]
    return record_type(value) if record_type in (int, float) else value
