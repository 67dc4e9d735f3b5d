"""`raterlens dstudy` and `raterlens chances`: queries on the stored draws of a finished analysis."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raterlens.errors import InputError
from raterlens_cli.arguments import JsonFlag, create_option, parse_names, validate_options

if TYPE_CHECKING:
    from raterlens.results import Results

ResultsDirectory = Annotated[Path, typer.Argument(help="The --out folder of `analyze`.", show_default=False)]
ModelName = Annotated[str | None, create_option("By default, the recommended one.", "NAME")]


def predict_reliability(
    directory: ResultsDirectory,
    model: ModelName = None,
    counts: Annotated[str, create_option("The planned numbers; the rest stay as in the data.", "rater=2,item=8")] = "",
    nested: Annotated[str | None, create_option("Facets of which each target has its own levels.", "A,B")] = None,
    fixed: Annotated[str | None, create_option("Facets whose levels are all that are of interest.", "A,B")] = None,
    goal: Annotated[float | None, create_option("Find the cheapest design that reaches this.")] = None,
    coefficient: Annotated[str | None, create_option("What the goal is for.", "reliability|agreement")] = None,
    costs: Annotated[
        str, create_option("Per rating, answer, rater, occasion, course or item.", "rating=1,rater=9")
    ] = "",
    minimum_raters: Annotated[
        int | None, create_option("The fewest raters per course, as a release needs; 5 by default.")
    ] = None,
    named_raters: Annotated[bool, create_option("The raters are named observers, so no minimum applies.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Predict reliability and agreement for another design, or find the cheapest design that reaches a goal."""
    from raterlens.presentation import format_estimate
    from raterlens.reliability import DesignGoal, Plan, cheapest_design

    results, model = open_usable_model(directory, model)
    study = results.dstudy(model)
    facets = {
        name: None if text is None else parse_names(text) for name, text in (("nested", nested), ("fixed", fixed))
    }
    plan = validate_options(Plan, counts=_parse_assignments(counts), **facets)
    prediction, cheapest = study.predict(plan), None
    if goal is not None or costs or coefficient:
        fields = {"coefficient": coefficient, "costs": _parse_assignments(costs), "minimum_raters": minimum_raters}
        cheapest = cheapest_design(
            study, validate_options(DesignGoal, value=goal, **fields), plan, named_raters=named_raters
        )
    if as_json:
        typer.echo(json.dumps(prediction.model_dump() | {"cheapest": cheapest and cheapest.model_dump()}, indent=2))
        return
    typer.echo(", ".join(f"{name}={count:.3g}" for name, count in prediction.counts.items()))
    typer.echo(f"Each target has its own: {', '.join(prediction.nested) or 'nothing'}")
    for name, held in study.held.items():
        typer.echo(f"The number of {name}s stays as it is: {held.reason}")
    for name, estimate in (("Reliability", prediction.reliability), ("Agreement", prediction.agreement)):
        typer.echo(f"{name}: {format_estimate(estimate)}")
    if cheapest:
        typer.echo(cheapest.sentence)


def print_probabilities(
    directory: ResultsDirectory,
    model: ModelName = None,
    cut: Annotated[float | None, create_option("A score on the questionnaire's scale.")] = None,
    target: Annotated[str | None, create_option("Another target, by its id or name.", "ID")] = None,
) -> None:
    """Print, as CSV, each target's probability of being better than a cut score or than another target."""
    from raterlens.tables import encode_csv

    results, model = open_usable_model(directory, model)
    if cut is not None and not math.isfinite(cut):
        raise InputError("Give --cut a number.")
    if cut is not None and target is None:
        probabilities = results.probability_better_than_cut(model, cut)
    elif target is not None and cut is None:
        probabilities = results.probability_better_than_target(model, target)
    else:
        raise InputError("Give either --cut or --target.")
    table = probabilities.reset_index().merge(results.targets(model)[["target", "name"]])
    typer.echo(encode_csv(table), nl=False)


def open_usable_model(directory: Path, model: str | None) -> tuple["Results", str]:
    """Return the results in `directory` and the name of `model`, by default the recommended one.

    Raises InputError if that model is absent or not usable.
    """
    from raterlens.results import open_results

    results = open_results(directory)
    name = model or results.summary.recommended
    if name is None:
        raise InputError("No model of this analysis converged.")
    if name not in results.summary.models:
        raise InputError(f"This analysis has no model {name!r}. It has {', '.join(results.summary.models)}.")
    if not results.summary.models[name].usable:
        raise InputError(f"{name} has not converged, so its draws answer no questions.")
    return results, name


def _parse_assignments(text: str) -> dict[str, str]:
    """Parse `text` of the form "a=1,b=2" into a dictionary of lower-case strings."""
    pairs = (entry.partition("=") for entry in parse_names(text))
    return {name.strip(): number.strip() for name, _, number in pairs}
