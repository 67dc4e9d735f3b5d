"""Properties of the whole API: its OpenAPI document, pagination, error format, and no 5xx for any input."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies as st

from raterlens_backend.web.errors import ErrorReply
from tests.backend.helpers import on_both_databases
from tests.backend.populated_store import OWN_QUERY, list_routes, populate_store
from tests.server import API
from tests.surveys import MAPPING

# For a longer run: RATERLENS_FUZZ_EXAMPLES=100 pytest -s -k generated tests/backend/web/test_api_contract.py
EXAMPLE_COUNT = int(os.environ.get("RATERLENS_FUZZ_EXAMPLES", "3"))
# Valid values for fields that random text would never satisfy.
REAL_FIELDS = OWN_QUERY | {"other": OWN_QUERY["target"], "mapping": MAPPING, "email": "dean@example.org"}


@pytest.fixture
def openapi_document(anonymous_client) -> dict:
    # Python's regular expressions, from which values are generated, do not support Unicode property classes.
    text = anonymous_client.get(f"{API}/openapi.json").text
    return json.loads(text.replace(r"\\P{Cc}", r"[^\\x00-\\x1f\\x7f-\\x9f]"))


def iter_operations(openapi_document):
    for path, operations in openapi_document["paths"].items():
        for method, operation in operations.items():
            yield f"{method.upper()} {path}", operation


def test_openapi_declares_security_and_error_format(openapi_document):
    for name, operation in iter_operations(openapi_document):
        assert ("security" in operation) == ("/auth/" not in name and not name.endswith("/health")), name
        assert "422" not in operation["responses"]
        assert "ErrorReply" in str(operation["responses"]["4XX"])


def test_manual_lists_exactly_the_existing_routes(openapi_document):
    manual = (Path(__file__).parents[3] / "docs/reference/rest.md").read_text(encoding="utf-8")
    documented = re.findall(r"(?m)^\| `([A-Z]+ /[^`]+)`", manual)
    assert set(documented) == {name.replace(API, "") for name, _ in iter_operations(openapi_document)}


def test_list_routes_are_paginated(openapi_document):
    unpaginated, paginated_count = [], 0
    for name, operation in iter_operations(openapi_document):
        response = operation["responses"].get("200", {}).get("content", {}).get("application/json", {})
        schema = response.get("schema", {})
        fields = openapi_document["components"]["schemas"].get(schema.get("$ref", "").split("/")[-1], {})
        if {"total", "page", "pages", "rows"} <= fields.get("properties", {}).keys():
            assert {"page", "size"} <= {parameter["name"] for parameter in operation["parameters"]}, name
            paginated_count += 1
        elif schema.get("type") == "array":
            unpaginated.append(name)
    assert paginated_count
    assert unpaginated == []


@on_both_databases
@pytest.mark.slow
def test_generated_requests_cause_no_5xx_and_use_error_format(anonymous_client, store, openapi_document, linked_fit):
    populated = populate_store(anonymous_client.app, store, linked_fit)
    admin = {"Authorization": f"Bearer {populated.accounts['admin'].token}"}
    schema, statuses, failures = schemathesis.openapi.from_dict(openapi_document), Counter(), {}

    def send_request(case, should_use_real_ids: bool, should_use_real_fields: bool) -> None:
        if should_use_real_ids:
            case.path_parameters = {name: populated.parameters[name] for name in case.path_parameters or {}}
        for part in (case.query, case.body):
            if should_use_real_fields and isinstance(part, dict):
                part.update({name: REAL_FIELDS[name] for name in part.keys() & REAL_FIELDS.keys()})
        request = case.as_transport_kwargs(base_url="http://localhost")
        # Schemathesis would otherwise corrupt or drop the token.
        request["headers"] = dict(request["headers"]) | admin
        body = request.pop("data", None)
        request |= {"content" if isinstance(body, str | bytes) else "data": body, "cookies": None}
        try:
            response = anonymous_client.request(**request)
            statuses[response.status_code] += 1
            assert response.status_code < 500
            if response.status_code >= 400:
                assert ErrorReply.model_validate_json(response.content).error.status == response.status_code
        except Exception as error:  # collect all failures, because a run is slow
            failures.setdefault(case.operation.label, (error, case.path_parameters, case.query, case.body))

    for method, path in list_routes(anonymous_client.app):
        path = path.replace(":path}", "}")
        if method.lower() not in openapi_document["paths"].get(path, {}):
            continue
        modes = schemathesis.GenerationMode
        cases = st.one_of([schema[path][method].as_strategy(generation_mode=mode) for mode in modes])

        @seed(1)
        @settings(
            max_examples=EXAMPLE_COUNT,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.sampled_from([True, True, True, False]), st.sampled_from([True, True, False]))
        def fuzz_operation(case, should_use_real_ids, should_use_real_fields):
            send_request(case, should_use_real_ids, should_use_real_fields)

        fuzz_operation()
    print(f"{statuses.total()} requests: {dict(sorted(statuses.items()))}")
    assert failures == {}
    assert statuses[401] <= 2 * EXAMPLE_COUNT  # from the two routes that take a password or a link
    assert statuses[200] > statuses.total() / 10
