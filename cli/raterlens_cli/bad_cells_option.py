"""`--bad-cells`: write the invalid cells of an import to a CSV file."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from raterlens.errors import InputError
from raterlens_cli.arguments import add_option_group, create_option


def add_bad_cells_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--bad-cells` to a command that imports its argument `file`. Apply it below `add_mapping_options`."""

    @functools.wraps(command)
    def run_command(output_path: Path | None, **arguments: Any) -> None:
        from raterlens.data import ImportFailed, format_bad_cells

        input_paths = [arguments["file"], *(arguments.get("append") or [])]
        if output_path and output_path.resolve() in [path.resolve() for path in input_paths]:
            raise InputError(f"--bad-cells would overwrite the ratings in {output_path}. Name another file.")
        _write_file(output_path, format_bad_cells([]))  # overwrite the list of an earlier run
        try:
            command(**arguments)
        except ImportFailed as error:
            _write_file(output_path, format_bad_cells(error.problems) if output_path else b"")
            raise

    return add_option_group(run_command, "output_path", _get_output_path)


def _get_output_path(
    bad_cells: Annotated[
        Path | None, create_option("Write every cell that cannot be read to this file.", "CSV", panel="File")
    ] = None,
) -> Path | None:
    return bad_cells


def _write_file(path: Path | None, content: bytes) -> None:
    try:
        if path:
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"The file {path} cannot be written: {error.strerror}.") from None
