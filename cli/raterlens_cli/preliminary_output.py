"""The results that `raterlens analyze` shows of each model while the others still run."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from raterlens_cli.progress_bar import print_above_progress_bar

if TYPE_CHECKING:
    from raterlens.results import Results


@contextmanager
def show_preliminary_results(output_directory: Path) -> Iterator[Callable[[str, "Results"], None]]:
    """Yield a function that prints a model's diagnostics and writes its scores, which are deleted on exit.

    So are the scores that a killed run has left in `output_directory`.
    """
    from raterlens.models import MODELS
    from raterlens.presentation import describe_preliminary_model
    from raterlens.tables import encode_csv

    paths = {model: output_directory / f"preliminary-{model}.csv" for model in MODELS}

    def show_model(model: str, results: "Results") -> None:
        text = describe_preliminary_model(model, results.summary.models[model])
        if results.has_scores and results.summary.models[model].usable:
            paths[model].write_bytes(encode_csv(results.targets(model)))
            text += f"\n  Until the analysis ends, its scores are in {paths[model]}"
        print_above_progress_bar(text)

    try:
        yield show_model
    finally:
        # Unlike Path.is_file, os.path.isfile does not raise for a directory that `analyze` refused as inaccessible.
        for path in filter(os.path.isfile, paths.values()):
            path.unlink()
