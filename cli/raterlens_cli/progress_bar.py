"""The progress bar of a running analysis or evaluation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from raterlens_cli.termination import exit_if_terminated

if TYPE_CHECKING:
    from rich.console import Console

    from raterlens.analysis import Progress

IDLE_STAGES = ("Waiting", "Done", "Failed")


def print_above_progress_bar(text: str) -> None:
    """Print `text` to standard error, whether or not a progress bar is shown."""
    _get_console().print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def show_progress_bar(needs_stan: bool) -> Iterator[Callable[["Progress"], None]]:
    from rich import progress

    from raterlens import inference

    console = _get_console()
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn(compact=True))
    # Refresh on each progress update instead of in a thread, because steps are forked from this process.
    with progress.Progress(
        *columns,
        progress.TextColumn("{task.description}"),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        speed_estimate_period=300,
        disable=not console.is_terminal,
    ) as bar:
        is_compiling = needs_stan and not inference.is_program_compiled()
        description = "Compiling the models, once; this takes a few minutes" if is_compiling else "Starting"
        task_id = bar.add_task(description, total=1)

        def update_bar(state: "Progress") -> None:
            exit_if_terminated()
            stages = {name: model.stage for name, model in state.models.items()}
            active_stages = [f"{name}: {stage.lower()}" for name, stage in stages.items() if stage not in IDLE_STAGES]
            bar.update(task_id, completed=state.fraction, description=", ".join(active_stages), refresh=True)

        yield update_bar


@cache
def _get_console() -> "Console":
    from rich.console import Console

    return Console(stderr=True)
