"""`raterlens stack`: model weights that vary with covariates of the raters."""

from typing import Annotated

import typer

from raterlens_cli.analyze import EXIT_NONE_CONVERGED
from raterlens_cli.arguments import JsonFlag, create_option, parse_list
from raterlens_cli.result_queries import ResultsDirectory


def stack_models(
    directory: ResultsDirectory,
    by: Annotated[str, create_option("Covariates of the raters, or number_of_ratings.", "A,B")],
    as_json: JsonFlag = False,
) -> None:
    """Estimate whether different models predict different groups of raters best (hierarchical stacking).

    The first use compiles a small Stan program. The exit status is 3 if its chains have not converged.
    """
    from raterlens.comparison import STACKING_PROGRAM, build_weights_table
    from raterlens.inference import is_program_compiled
    from raterlens.presentation import Words, build_stacking_finding, fit_labelled_stacking
    from raterlens.results import open_results, select_stacking_covariates

    results, names = open_results(directory), parse_list(by)
    select_stacking_covariates(results, names)
    if not is_program_compiled(STACKING_PROGRAM):
        typer.echo("Compiling the stacking model, once; this takes a minute or two.", err=True)
    stacking = fit_labelled_stacking(results, names)
    if as_json:
        typer.echo(stacking.model_dump_json(indent=2))
    else:
        finding = build_stacking_finding(stacking, Words())
        typer.echo("\n".join(filter(None, [finding.headline, finding.detail, finding.aside])))
    if not stacking.convergence.converged:
        raise typer.Exit(EXIT_NONE_CONVERGED)
    if not as_json:
        typer.echo(f"\n{build_weights_table(stacking).to_string(index=False, float_format='{:.2f}'.format)}")
