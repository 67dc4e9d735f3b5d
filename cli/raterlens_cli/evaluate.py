"""`raterlens evaluate`: score every scale of one term without a server."""

from pathlib import Path
from typing import Annotated

import typer

from raterlens_cli.analyze import EXIT_NONE_CONVERGED
from raterlens_cli.arguments import create_flag, create_option, parse_list, validate_options
from raterlens_cli.bad_cells_option import add_bad_cells_option
from raterlens_cli.mapping_options import MappingArguments, add_mapping_arguments
from raterlens_cli.progress_bar import show_progress_bar
from raterlens_cli.rating_files import (
    AllowDuplicateFlag,
    AppendOption,
    FileOrRecords,
    RecurringOption,
    read_evaluation_data,
)
from raterlens_cli.termination import exit_on_termination


@add_mapping_arguments
@add_bad_cells_option
def evaluate_term(
    file: FileOrRecords,
    mapping: MappingArguments,
    out: Annotated[Path, create_option("The folder for teacher_scores.csv and course_scores.csv.", "DIR")],
    append: AppendOption = None,
    recurring: RecurringOption = None,
    allow_duplicate: AllowDuplicateFlag = False,
    for_term: Annotated[str | None, create_option("The term to score; by default the latest.", "TERM")] = None,
    remove_effects: Annotated[
        str, create_option("Remove these circumstances: enrolment, or columns mapped as with --covariates.", "A,B")
    ] = "",
    minimum_raters: Annotated[int | None, create_option("Smaller cells are left out; 5 by default.", "N")] = None,
    named_raters: Annotated[
        bool, create_flag("--named-raters", "The raters are named observers, so no minimum applies.", "Analysis")
    ] = False,
    interval: Annotated[float | None, create_option("The level of all intervals; 0.9 by default.")] = None,
    seed: Annotated[int | None, create_option("The same seed gives the same results.")] = None,
    family: Annotated[str | None, create_option("The response model; grm by default.", "grm|gpcm")] = None,
    engine: Annotated[
        str | None, create_option("By default quadrature, and Stan where that fails.", "auto|quadrature|stan")
    ] = None,
    check_predictions: Annotated[
        bool,
        create_flag(
            "--check-predictions",
            "Also measure how well the earlier terms predict this term's course means.",
            "Analysis",
        ),
    ] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all.", rich_help_panel="Analysis")] = None,
) -> None:
    """Score every scale for one term, from that term and up to five before it.

    The exit status is 2 for bad input, and 3 if every fit failed.
    """
    from raterlens import analysis, presentation
    from raterlens.evaluation import PREDICTION_FILE_NAME, EvaluationOptions

    options = validate_options(
        EvaluationOptions,
        term=for_term,
        removed_circumstances=parse_circumstances(remove_effects, mapping),
        minimum_raters=minimum_raters,
        named_raters=named_raters,
        interval=interval,
        seed=seed,
        family=family,
        engine=engine,
    )
    data = read_evaluation_data([file, *(append or [])], mapping, out, recurring, allow_duplicate)
    exit_on_termination()
    with show_progress_bar(needs_stan=options.engine == "stan") as on_progress:
        summary = analysis.evaluate(data, out, options, cores=cores, on_progress=on_progress).summary
    typer.echo(presentation.format_evaluation(summary))
    if check_predictions:
        check = analysis.check_predictions(data, options)
        (out / PREDICTION_FILE_NAME).write_text(check.model_dump_json(indent=1), encoding="utf-8")
        typer.echo(f"\n{presentation.format_prediction_check(check)}")
    typer.echo(f"\nResults are in {out}.")
    if any(scale.model for scale in summary.scales) and not any(scale.fit for scale in summary.scales):
        raise typer.Exit(EXIT_NONE_CONVERGED)


def parse_circumstances(text: str, mapping: MappingArguments) -> list[str]:
    """Parse the value of --remove-effects, in which the mapping's enrolment column denotes the class size."""
    from raterlens.data import normalize_name
    from raterlens.evaluation import CLASS_SIZE

    column = normalize_name(mapping.to_change().get("enrolment") or "")
    return [CLASS_SIZE if normalize_name(name) == column else name for name in parse_list(text)]
