"""The research options of `raterlens analyze`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raterlens.errors import InputError
from raterlens_cli.arguments import add_option_group, create_flag, create_option, parse_list

if TYPE_CHECKING:
    from raterlens.data import Pupils


PANEL = "Research questions"


@dataclass(frozen=True)
class ResearchArguments:
    models: list[str]
    options: dict[str, Any]  # additional fields of Options
    pupils: "Pupils | None"


def add_research_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the research options to a Typer command, which receives their result as `question`."""
    return add_option_group(command, "question", _parse_research_options)


_create_option = partial(create_option, panel=PANEL)


def _parse_research_options(
    effects: Annotated[str, _create_option("Imported covariates whose effects are estimated.", "A,B")] = "",
    contrast: Annotated[
        list[str] | None, _create_option("Levels to compare; can be repeated.", "COVARIATE=A,B:C")
    ] = None,
    reference: Annotated[
        list[str] | None,
        _create_option("The level that others are compared with; by default the earlier one.", "COVARIATE=LEVEL"),
    ] = None,
    remove_effects: Annotated[str, _create_option("Covariates that adjusted scores remove.", "A,B")] = "",
    pupils: Annotated[Path | None, _create_option("A table with a row per pupil.", "FILE")] = None,
    pupil_target: Annotated[str, _create_option("Its column for the teacher; several are joined.", "COL[,COL]")] = "",
    outcome: Annotated[str, _create_option("Its column for the outcome.", "COL")] = "",
    pupil_covariates: Annotated[str, _create_option("Its columns to hold equal.", "A,B")] = "",
    interactions: Annotated[str, _create_option("Those of them with which the slope may vary.", "A,B")] = "",
    pupil_reference: Annotated[
        list[str] | None, _create_option("As --reference, for the pupils' covariates.", "COVARIATE=LEVEL")
    ] = None,
    pupil_mapping: Annotated[
        Path | None, _create_option("Further fields of its mapping, such as missing or sheet.", "JSON")
    ] = None,
    compare_sources: Annotated[
        bool, create_flag("--compare-sources", "Fit the usual models of several sources.", PANEL)
    ] = False,
    power_targets: Annotated[str, _create_option("Simulate studies with this many teachers.", "20,40")] = "",
    power_reliabilities: Annotated[str, _create_option("Simulate them at these reliabilities.", "0.6,0.8")] = "",
    power_studies: Annotated[int | None, _create_option("Studies per combination; 40 by default.")] = None,
) -> ResearchArguments:
    from raterlens.analysis import DEFAULT_SOURCE_MODELS

    contrasts, removed = [_parse_contrast(text) for text in contrast or []], parse_list(remove_effects)
    references = dict(map(_parse_reference, reference or []))
    covariate_names = [*parse_list(effects), *(entry["covariate"] for entry in contrasts), *references, *removed]
    options: dict[str, Any] = {
        "covariates": list(dict.fromkeys(covariate_names)),
        "contrasts": contrasts,
        "reference_levels": references,
        "pupil_reference_levels": dict(map(_parse_reference, pupil_reference or [])),
        "removed_covariates": removed,
        "interactions": parse_list(interactions),
    }
    if power_targets or power_reliabilities or power_studies is not None:
        options["power"] = {"targets": parse_list(power_targets), "reliabilities": parse_list(power_reliabilities)}
        options["power"] |= {} if power_studies is None else {"replications": power_studies}
    columns = {"target": parse_list(pupil_target), "outcome": outcome, "covariates": parse_list(pupil_covariates)}
    mapping_fields = {name: value for name, value in columns.items() if value}
    if pupils is None and (mapping_fields or pupil_mapping or pupil_reference):
        raise InputError("Name the table of pupils with --pupils.")
    models = list(DEFAULT_SOURCE_MODELS) * compare_sources
    return ResearchArguments(models, options, _read_pupils(pupils, pupil_mapping, mapping_fields) if pupils else None)


def _parse_contrast(text: str) -> dict[str, Any]:
    covariate, _, levels = text.partition("=")
    plus, _, minus = levels.partition(":")
    if not (covariate.strip() and parse_list(plus) and parse_list(minus)):
        raise InputError("Write a contrast as COVARIATE=LEVELS:LEVELS, such as --contrast Phase=after:before.")
    return {"covariate": covariate.strip(), "plus": parse_list(plus), "minus": parse_list(minus)}


def _parse_reference(text: str) -> tuple[str, str]:
    covariate, _, level = (part.strip() for part in text.partition("="))
    if not (covariate and level):
        raise InputError("Write a reference as COVARIATE=LEVEL, such as --reference Phase=before.")
    return covariate, level


def _read_pupils(path: Path, mapping_file: Path | None, mapping_fields: dict[str, Any]) -> "Pupils":
    from raterlens.data import ImportFailed, PupilMapping, read_pupils

    try:
        fields = dict(json.loads(mapping_file.read_bytes()) if mapping_file else {}) | mapping_fields
    except (OSError, ValueError, TypeError):
        raise InputError(f"{mapping_file} cannot be read as a JSON object.") from None
    if not {"target", "outcome"} <= fields.keys():
        raise InputError("A table of pupils needs --pupil-target and --outcome.")
    try:
        imported = read_pupils(path, PupilMapping.parse(fields))
    except ImportFailed as error:
        # The import options apply to the ratings, so each choice is printed as fields of the pupil mapping.
        changes = [
            f"{choice.label}: {json.dumps(choice.change, ensure_ascii=False)}"
            for problem in error.problems
            for choice in (problem.question.choices if problem.question else [])
        ]
        remedy = ["Put your choice into the file of --pupil-mapping:", *changes] if changes else []
        raise InputError("\n".join([f"{path.name}: {error}", *remedy])) from None
    for group in imported.report.rows.left_out:
        typer.echo(f"{path.name}: rows left out ({group.reason}): {group.count}", err=True)
    for warning in imported.report.warnings:
        typer.echo(f"Warning: {path.name}: {warning}", err=True)
    return imported.pupils
