"""Parsing of stored JSON files, with a check of their format version."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from raterlens.errors import InputError
from raterlens.language import _

StoredModel = TypeVar("StoredModel", bound=BaseModel)


def read_stored_json(model_class: type[StoredModel], path: Path) -> StoredModel:
    """Parse the JSON file at `path` as `model_class`. Raise `InputError` if it is corrupt or of a newer format."""
    try:
        return model_class.model_validate_json(path.read_bytes())
    except ValidationError as error:
        check_content_version(model_class, error, path.name)
        raise InputError(_("{file} is damaged. Run the analysis again.").format(file=path.name)) from error


def check_content_version(model_class: type[BaseModel], error: ValidationError, source_name: str) -> None:
    """Raise `InputError` if `error`, from validating a `model_class`, is due to a newer format version.

    The other validation errors of such content are consequences of the version, so they are not reported.
    """
    for detail in error.errors():
        if detail["loc"] == ("format_version",):
            check_format_version(detail["input"], model_class.model_fields["format_version"].default, source_name)


def check_format_version(version: object, supported_version: int, source_name: str) -> None:
    """Raise `InputError`, naming `source_name`, if `version` is an integer above `supported_version`."""
    if isinstance(version, int) and version > supported_version:
        message = _("{file} has format {version}, which takes a newer version of Raterlens. Install that.")
        raise InputError(message.format(file=source_name, version=version)) from None
