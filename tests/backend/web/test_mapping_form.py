"""The mapping screen's form, without a browser."""

import json

import pytest

from raterlens.data import Mapping
from raterlens.errors import InputError
from raterlens_backend.web.forms.mapping_form import HIDDEN_FIELDS, MappingForm

LONG_FILE = {"teacher": "target", "item": "item_column", "score": "score_column"}


def build_long_form(items: dict[str, str], **fields: str) -> MappingForm:
    roles = [*LONG_FILE.values(), *items.values()]
    lists = {"columns": list(LONG_FILE), "long_items": list(items), "target_order": []}
    form_data = {name: json.dumps(names) for name, names in lists.items()}
    return MappingForm(**form_data, role=roles, scale=[""] * len(roles), **fields)


def test_form_covers_every_mapping_field():
    assert {*build_long_form({}).parse_mapping_fields(), *HIDDEN_FIELDS, "format_version"} == set(Mapping.model_fields)


def test_deselecting_all_long_format_items_is_rejected():
    assert build_long_form({"Q1": "item", "Q2": "item"}).build_mapping([]).items == []
    assert build_long_form({"Q1": "", "Q2": "item"}).build_mapping([]).items == ["Q2"]
    with pytest.raises(InputError, match="at least one of the items"):
        build_long_form({"Q1": "", "Q2": ""}).build_mapping([])


def test_single_rating_is_kept_out_of_the_scale():
    mapping = build_long_form({"Q1": "item", "Q2": "item", "Q3": "single_rating", "Q4": "comment"}).build_mapping([])
    assert (mapping.scales, mapping.comment_questions) == ({"Teaching quality": ["Q1", "Q2"]}, ["Q4"])


def test_incomplete_scale_range_is_rejected():
    with pytest.raises(InputError, match="both the lowest and the highest"):
        build_long_form({}, lowest="1").build_mapping([])
