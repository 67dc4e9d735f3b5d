"""The `raterlens` command. Commands import their heavy dependencies lazily, so that --help is fast."""

import atexit
import gc
import sys
from importlib import metadata
from typing import Annotated

import typer

from raterlens.errors import FitError, InputError, ToolchainError
from raterlens_cli import (
    analyze,
    documents,
    evaluate,
    import_files,
    inspect,
    maintenance,
    recover,
    result_queries,
    serve,
    stack,
)

EXIT_BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("serve")(serve.start_server)
app.command("inspect")(inspect.inspect_file)
app.command("import")(import_files.import_files)
app.command("analyze")(analyze.analyze_file)
app.command("evaluate")(evaluate.evaluate_term)
app.command("dstudy")(result_queries.predict_reliability)
app.command("chances")(result_queries.print_probabilities)
app.command("stack")(stack.stack_models)
app.command("documents")(documents.export_documents)
app.command("worker")(serve.start_worker)
app.command("compile")(serve.compile_models)
app.command("backup")(maintenance.back_up_installation)
app.command("restore")(maintenance.restore_installation)
app.command("doctor")(maintenance.diagnose_installation)
app.command("recover")(recover.recover_account)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"raterlens {metadata.version('raterlens')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Fair scores, rater classes and honest uncertainty for ratings of teachers."""


def main() -> None:
    """Run the command line, and convert expected errors to a message and an exit status."""
    atexit.register(gc.freeze)  # garbage collection of the loaded libraries at exit would take a second
    try:
        app(prog_name="raterlens")
    except (InputError, FitError, ToolchainError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else 1)
