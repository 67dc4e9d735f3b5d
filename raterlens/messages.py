"""Messages about results as typed codes with parameters, which the presentation layer formats as text."""

from functools import cache, singledispatch
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainSerializer,
    model_serializer,
    model_validator,
)

from raterlens.language import LocalizedText

# Imported by name on first use, like the gettext catalogs: its modules import the statistics, never the reverse.
WORDING_PACKAGE = "raterlens.presentation.messages"


class SerializedMessage(LocalizedText):
    """A message's code and parameters, with its text in each language."""

    code: str
    parameters: dict[str, Any]


class Message(BaseModel):
    """The base class of messages. A subclass narrows `code` to a `Literal`, and its other fields are the parameters.

    Codes and parameter names are stored, so they must not change. `str` gives the text in the current language.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    code: str

    def __str__(self) -> str:
        load_message_types()
        return describe_message(self)

    @property
    def en(self) -> str:
        return LocalizedText.from_callable(self.__str__).en

    @property
    def de(self) -> str:
        return LocalizedText.from_callable(self.__str__).de

    @model_serializer
    def _serialize_message(self) -> SerializedMessage:
        parameters = {name: value for name, value in self if name != "code"}
        return SerializedMessage(
            code=self.code, parameters=parameters, **dict(LocalizedText.from_callable(self.__str__))
        )

    @model_validator(mode="wrap")
    @classmethod
    def _deserialize_message(cls, value: Any, handler: ModelWrapValidatorHandler["Message"]) -> "Message":
        """Build the subclass that declares a stored code. The stored text is not read."""
        if not (isinstance(value, dict) and isinstance(value.get("parameters"), dict)):
            return handler(value)
        message_type = load_message_types().get(value.get("code", ""))
        if message_type is None or not issubclass(message_type, cls):
            raise ValueError(f"code {value.get('code')!r} is not a code of {cls.__name__}")
        return message_type(code=value["code"], **value["parameters"])


# Text without a code is from results of format 1. A code of a later version also falls back to its stored text.
StoredMessage = Annotated[Message | LocalizedText, Field(union_mode="left_to_right")]
# For API fields that are documented as plain strings in the request's language.
MessageAsString = Annotated[StoredMessage, PlainSerializer(str, return_type=str)]


@singledispatch
def describe_message(message: Message) -> str:
    """Return the text of `message`. Modules of `WORDING_PACKAGE` register an implementation for each subclass."""
    raise NotImplementedError(f"{WORDING_PACKAGE} has no wording for {type(message).__name__}, code {message.code!r}")


@cache
def load_message_types() -> dict[str, type[Message]]:
    """Import the modules of `WORDING_PACKAGE`, and return the message type of each code that they format."""
    for module in iter_modules(import_module(WORDING_PACKAGE).__path__, f"{WORDING_PACKAGE}."):
        import_module(module.name)
    types = [each for each in describe_message.registry if issubclass(each, Message)]
    return {code: each for each in types for code in get_args(each.model_fields["code"].annotation)}
