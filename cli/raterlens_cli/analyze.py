"""`raterlens analyze`: fit, compare and score without a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raterlens_cli.arguments import (
    create_option,
    parse_names,
    read_file,
    select_scale,
    validate_options,
)
from raterlens_cli.bad_cells_option import add_bad_cells_option
from raterlens_cli.mapping_options import MappingArguments, add_mapping_arguments
from raterlens_cli.preliminary_output import show_preliminary_results
from raterlens_cli.progress_bar import show_progress_bar
from raterlens_cli.rating_files import (
    AllowDuplicateFlag,
    AppendOption,
    FileOrRecords,
    RecurringOption,
    read_rating_files,
    read_records,
)
from raterlens_cli.research_options import ResearchArguments, add_research_options
from raterlens_cli.termination import exit_on_termination

if TYPE_CHECKING:
    from raterlens.analysis import Options
    from raterlens.data import Ratings

EXIT_NONE_CONVERGED = 3
RATINGS_FILE_NAME = "ratings.zip"  # in the results directory, for `raterlens documents`


@add_research_options
@add_mapping_arguments
@add_bad_cells_option
def analyze_file(
    file: FileOrRecords,
    mapping: MappingArguments,
    question: ResearchArguments,
    out: Annotated[Path, create_option("The folder for results.json and the tables.", "DIR")],
    models: Annotated[str, create_option("By default, those that `inspect` recommends.", "A,B")] = "",
    append: AppendOption = None,
    recurring: RecurringOption = None,
    allow_duplicate: AllowDuplicateFlag = False,
    scale: Annotated[
        str | None, create_option("Which scale, if the mapping file or folder has several.", "NAME")
    ] = None,
    seed: Annotated[int | None, create_option("The same seed gives the same results.")] = None,
    loo: Annotated[bool, create_option("Compare the models by leave-one-out cross-validation.")] = True,
    selection: Annotated[
        bool,
        create_option("Allow for lenient raters choosing whom they rate; --no-selection gives Bee and Koch's model."),
    ] = True,
    refits: Annotated[
        int | None, create_option("Refit without each of so many units with a high Pareto k.", "N")
    ] = None,
    interval: Annotated[float | None, create_option("The level of all intervals; 0.9 by default.")] = None,
    prior_scale: Annotated[float | None, create_option("Multiplies the width of every prior.")] = None,
    budget: Annotated[int | None, create_option("Gradient evaluations per model, after which sampling ends.")] = None,
    terms: Annotated[str | None, create_option("GT-IRT's terms, such as rater,target:rater.", "A,B")] = None,
    fixed_facets: Annotated[str, create_option("Facets whose levels are all that are of interest.", "A,B")] = "",
    calibration: Annotated[Path | None, create_option("Item parameters from an earlier GT-IRT fit.", "JSON")] = None,
    calibration_use: Annotated[
        str | None, create_option("Fix the items at them, or centre priors.", "fixed|prior")
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all.", rich_help_panel="Analysis")] = None,
) -> None:
    """Fit the models, compare them, and write scores and tables.

    The exit status is 2 for bad input, 3 if no model converged, and 1 if the toolchain or the last step failed. A model
    that fails leaves the others' results intact.
    """
    from raterlens import analysis
    from raterlens.data import save_ratings, strip_provenance
    from raterlens.presentation import format_results

    options = _build_options(
        calibration,
        models=[*question.models, *parse_names(models)],
        seed=seed,
        loo=loo,
        selection=selection,
        refits=refits,
        interval=interval,
        prior_scale=prior_scale,
        budget=budget,
        terms=None if terms is None else parse_names(terms),
        fixed_facets=parse_names(fixed_facets),
        calibration_use=calibration_use,
        **question.options,
    )
    if file.is_dir():
        ratings = _read_records(file, out, scale, bool(append or mapping.fields or mapping.mapping_file))
    else:
        files = read_rating_files([file, *(append or [])], mapping.to_mapping(), recurring, allow_duplicate)
        ratings = select_scale(strip_provenance(files.ratings), files.scales, scale)
    for note in analysis.ModelInput.from_options(ratings, options, question.pupils).list_question_notes():
        typer.echo(f"Before the fit: {note}", err=True)
    exit_on_termination()
    with show_progress_bar(needs_stan=True) as on_progress, show_preliminary_results(out) as on_model_done:
        results = analysis.analyze(
            ratings,
            out,
            options,
            pupils=question.pupils,
            cores=cores,
            on_progress=on_progress,
            on_model_done=on_model_done,
        )
    save_ratings(ratings, results.directory / RATINGS_FILE_NAME)
    typer.echo(f"{format_results(results)}\n\nResults are in {out}.")
    if results.summary.recommended is None:
        raise typer.Exit(EXIT_NONE_CONVERGED)


def _read_records(
    directory: Path, output_directory: Path, scale: str | None, has_file_options: bool = False
) -> "Ratings":
    """Return the ratings of `scale` in the records `directory`."""
    from raterlens.data import strip_provenance

    records = read_records(directory, output_directory, has_file_options)
    assert records.ratings
    return select_scale(strip_provenance(records.ratings), records.scales, scale)


def _build_options(calibration: Path | None, **fields: object) -> "Options":
    from raterlens.analysis import Options
    from raterlens.models import Calibration

    fields["calibration"] = calibration and Calibration.parse(read_file(calibration, "calibration"))
    return validate_options(Options, **fields)
