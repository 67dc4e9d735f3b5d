"""Report messages that can be stored and later rendered in another language."""

from collections.abc import Callable
from typing import Any, Self

from pydantic_core import CoreSchema, core_schema

from raterlens.language import LocalizedText

ALL_LANGUAGES_CONTEXT = {"in_every_language": True}  # `model_dump` context that serializes all translations


class Note(str):
    """A string in the current language that retains its translations. It is stored as a `LocalizedText`."""

    option: str  # the related command-line option; only the CLI displays it
    render_text: Callable[[], str]  # renders the note in the language that is current at call time

    @classmethod
    def from_callable(cls, render: Callable[[], str], option: str = "") -> Self:
        """Create a note from the text that `render` returns in the current language.

        `render` is called again on serialization, so the variables that it captures must not change.
        """
        note = cls(render())
        note.render_text, note.option = render, option
        return note

    @property
    def text(self) -> LocalizedText:
        return LocalizedText.from_callable(self.render_text)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_callable, (self.text.__str__, self.option)

    @classmethod
    def _validate_note(cls, value: Any) -> Self:
        if isinstance(value, cls):
            return value
        return cls.from_callable(
            value.__str__ if isinstance(value, str) else LocalizedText.model_validate(value).__str__
        )

    def _serialize_note(self, info: core_schema.SerializationInfo) -> Any:
        return Note._validate_note(self).text.model_dump() if info.context == ALL_LANGUAGES_CONTEXT else str(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        serializer = core_schema.plain_serializer_function_ser_schema(cls._serialize_note, info_arg=True)
        return core_schema.no_info_plain_validator_function(cls._validate_note, serialization=serializer)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: Any) -> dict[str, str]:
        return {"type": "string"}
