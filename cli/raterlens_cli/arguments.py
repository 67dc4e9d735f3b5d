"""Option factories and parsers shared by the commands."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from raterlens.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from raterlens.data import Ratings

OptionsModel = TypeVar("OptionsModel", bound="BaseModel")
Result = TypeVar("Result")
OptionalString = str | None
OptionalStrings = list[str] | None


RatingsFile = Annotated[Path, typer.Argument(help="A CSV, TSV, XLSX, XLS, ODS or SPSS file.", show_default=False)]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def create_option(help_text: str, metavar: str | None = None, *, panel: str = "Analysis") -> Any:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


def create_flag(name: str, help_text: str, panel: str) -> Any:
    """Create a boolean option without the --no-… counterpart that Typer adds by default."""
    return typer.Option(name, help=help_text, rich_help_panel=panel)


def add_option_group(command: Callable[..., Result], argument: str, build: Callable[..., Any]) -> Callable[..., Result]:
    """Add the options of `build` to a Typer `command`, which receives the result of `build` as `argument`."""
    options = inspect.signature(build).parameters
    declared = [*inspect.signature(command).parameters.values(), *options.values()]
    parameters = [option.replace(kind=option.KEYWORD_ONLY) for option in declared if option.name != argument]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> Result:
        built = build(**{name: arguments.pop(name) for name in options})
        return command(**{argument: built}, **arguments)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def parse_list(text: str, separator: str = ",") -> list[str]:
    """Parse `text` as a CSV line, so that a name containing `separator` can be double-quoted."""
    line = " ".join(text.splitlines())
    parts = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [part.strip() for part in parts if part.strip()]


def parse_list_options(options: dict[str, OptionalStrings]) -> dict[str, list[str]]:
    """Parse each occurrence of the repeatable list `options`, and concatenate the values by option name."""
    return {name: [value for text in texts or [] for value in parse_list(text)] for name, texts in options.items()}


def parse_names(text: str) -> list[str]:
    """Parse a list of model, effect or facet names, converting them to lower case."""
    return parse_list(text.lower())


def parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} should be a name, an equals sign and a value, like Q1=1..5.")
    return name.strip(), value


def read_file(path: Path, description: str) -> bytes:
    """Return the bytes of `path`, or raise InputError. `description` names the kind of file in the message."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The {description} {path} cannot be opened: {error.strerror}.") from None


def select_scale(ratings: "Ratings", scales: dict[str, tuple[str, ...]], name: str | None) -> "Ratings":
    from raterlens.data import select_items

    if name is None and len(scales) <= 1:
        return select_items(ratings, *scales.values()) if scales else ratings.select_scored()
    if name is None or name not in scales:
        raise InputError(f"Give --scale one of the mapping's scales: {', '.join(scales) or 'it has none'}.")
    return select_items(ratings, scales[name])


def validate_options(model_class: type[OptionsModel], **fields: object) -> OptionsModel:
    """Validate `fields` as `model_class`, using defaults for None. The first invalid value raises an InputError."""
    from pydantic import ValidationError

    from raterlens.validation_messages import describe_validation_error

    try:
        return model_class.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        first_error = error.errors()[0]
        option_name = " ".join(map(str, first_error["loc"])).replace("_", "-")
        message = describe_validation_error(first_error)
        raise InputError(f"{option_name}: {message}" if option_name else message) from None
