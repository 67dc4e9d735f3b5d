"""Every message code has a formatter, and stored messages are formatted from their codes."""

import ast
import json
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest
from pydantic import BaseModel

import raterlens
from raterlens.comparison.ranking import Recommendation
from raterlens.language import LocalizedText, speaking
from raterlens.messages import Message, MessageAsString, StoredMessage, load_message_types

LIBRARY_DIRECTORY = Path(raterlens.__file__).parent
STATISTICS_LAYERS = (
    "models",
    "inference",
    "scoring",
    "comparison",
    "reliability",
    "diagnostics",
    "research",
    "results",
)
GETTEXT_NAMES = {"_", "gettext", "ngettext"}
RECOMMENDATION = Recommendation(code="simplest_near_best", model="mix-grm-1", best="mix-grm-2")


class Container(BaseModel):
    message: StoredMessage


def list_subclasses(base):
    return [each for child in base.__subclasses__() for each in (child, *list_subclasses(child))]


def list_declared_codes():
    for path in LIBRARY_DIRECTORY.rglob("*.py"):
        if "raterlens.messages" in path.read_text(encoding="utf-8"):
            import_module(".".join(path.relative_to(LIBRARY_DIRECTORY.parent).with_suffix("").parts))
    types = [each for each in list_subclasses(Message) if each.__module__.startswith("raterlens.")]
    return [(each, code) for each in types for code in get_args(each.model_fields["code"].annotation)]


def build_sample_value(annotation):
    """Return a valid value of the type `annotation`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return arguments[0]
    if origin in (Union, UnionType, Annotated):
        return build_sample_value(arguments[0])
    if origin in (list, tuple):
        return [build_sample_value(arguments[0])] * 2
    if origin is dict:
        return {build_sample_value(arguments[0]): build_sample_value(arguments[1])}
    if annotation is Message:
        return RECOMMENDATION
    if issubclass(annotation, BaseModel):
        return annotation(**build_sample_fields(annotation))
    return {str: "target", int: 3, float: 0.5, bool: True}[annotation]


def build_sample_fields(model_type):
    return {name: build_sample_value(field.annotation) for name, field in model_type.model_fields.items()}


@pytest.mark.parametrize(("message_type", "code"), list_declared_codes())
def test_code_is_unique_formatted_and_translated_and_round_trips(message_type, code):
    message = message_type(**build_sample_fields(message_type) | {"code": code})
    assert load_message_types()[code] is message_type
    assert message.en != message.de
    assert "{" not in message.en + message.de
    assert Container.model_validate_json(Container(message=message).model_dump_json()).message == message


def test_message_without_formatter_raises():
    class UnregisteredMessage(Message):
        code: Literal["unworded"]

    with pytest.raises(NotImplementedError, match="UnregisteredMessage"):
        str(UnregisteredMessage(code="unworded"))


def test_json_has_code_parameters_and_both_languages():
    assert json.loads(Container(message=RECOMMENDATION).model_dump_json())["message"] == {
        "code": "simplest_near_best",
        "parameters": {"model": "mix-grm-1", "best": "mix-grm-2"},
        "en": "mix-grm-1 is the simplest model that predicts about as well as the best one, mix-grm-2.",
        "de": RECOMMENDATION.de,
    }


@pytest.mark.parametrize(
    "code", [{}, {"code": "from_a_later_version", "parameters": {}}, {"code": "empty_classes", "parameters": None}]
)
def test_stored_text_is_used_without_a_known_code(code):
    container = Container(message={"en": "Text", "de": "Wortlaut"} | code)
    assert container.message == LocalizedText(en="Text", de="Wortlaut")
    assert container.model_dump() == {"message": {"en": "Text", "de": "Wortlaut"}}


def test_string_field_is_serialized_in_the_current_language():
    class Response(BaseModel):
        note: MessageAsString

    with speaking("de"):
        assert Response(note=RECOMMENDATION).model_dump() == {"note": RECOMMENDATION.de}


def find_gettext_outside_errors(source):
    """Return the line numbers of gettext calls whose text is not raised as an error.

    The call must be in a `raise` statement, or be assigned to a name that the next statement raises.
    """
    tree, raised_nodes = ast.parse(source), set()
    blocks = [field for node in ast.walk(tree) for _, field in ast.iter_fields(node) if isinstance(field, list)]
    for block in blocks:
        for previous, statement in zip([None, *block], block, strict=False):
            if isinstance(statement, ast.Raise):
                raised_nodes.update(ast.walk(statement))
                names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
                if isinstance(previous, ast.Assign) and ast.unparse(previous.targets[0]) in names:
                    raised_nodes.update(ast.walk(previous))
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and node not in raised_nodes]
    return sorted(call.lineno for call in calls if ast.unparse(call.func).rpartition(".")[2] in GETTEXT_NAMES)


def test_gettext_search_accepts_raised_text_only():
    lines = ["raise E(_('a'))", "m = _('b')", "raise E(m)", "n = _('c')", "raise E(m)", "f(language.ngettext('d'))"]
    assert find_gettext_outside_errors("\n".join(lines)) == [4, 6]


@pytest.mark.parametrize("layer", STATISTICS_LAYERS)
def test_statistics_packages_call_gettext_only_for_raised_errors(layer):
    paths = list((LIBRARY_DIRECTORY / layer).rglob("*.py"))
    assert paths
    line_numbers = {path.name: find_gettext_outside_errors(path.read_text(encoding="utf-8")) for path in paths}
    assert {name: numbers for name, numbers in line_numbers.items() if numbers} == {}
