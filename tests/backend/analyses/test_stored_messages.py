"""Stored results hold a code for every message, and each text is formatted from that code."""

import json
import shutil

import pytest

from raterlens.language import speaking
from raterlens.results.stored_results import Results
from raterlens_backend.analyses.lifecycle import open_results
from tests.backend.helpers import get_tab_html
from tests.fit_fixtures import install_analysis
from tests.server import API

STALE_TEXT = "Text of an earlier wording"


def list_messages(node):
    """Return every object with `en` and `de` in parsed JSON."""
    if isinstance(node, list):
        return [message for child in node for message in list_messages(child)]
    return [node] * ("en" in node) + list_messages([*node.values()]) if isinstance(node, dict) else []


def overwrite_stored_texts(directory):
    """Replace each message's text in results.json with `STALE_TEXT`, and return the original content."""
    path = directory / "results.json"
    original, changed = json.loads(path.read_bytes()), json.loads(path.read_bytes())
    for message in list_messages(changed):
        message.update(en=STALE_TEXT, de=STALE_TEXT)
    path.write_text(json.dumps(changed))
    return original


@pytest.mark.parametrize("fit_name", ["anonymous_fit", "linked_fit"])
def test_summary_is_formatted_from_codes_and_not_from_stored_text(fit_name, request, tmp_path):
    shutil.copy(request.getfixturevalue(fit_name).open_results().directory / "results.json", tmp_path)
    original = overwrite_stored_texts(tmp_path)
    assert len(list_messages(original)) >= 3
    assert all(message.keys() == {"code", "parameters", "en", "de"} for message in list_messages(original))

    summary = Results(tmp_path).summary
    assert json.loads(summary.model_dump_json()) == original
    assert str(summary.recommendation) == summary.recommendation.en == original["recommendation"]["en"]
    with speaking("de"):
        assert str(summary.recommendation) == summary.recommendation.de == original["recommendation"]["de"]


def test_pages_and_api_format_messages_from_codes(client, store, linked_fit):
    analysis = install_analysis(store, linked_fit)
    url = f"{API}/analyses/{analysis.id}"
    original = overwrite_stored_texts(open_results(store, analysis.id).directory)
    assert client.get(f"{url}/results").json() == original

    client.headers["Accept-Language"] = "de"
    page, model = get_tab_html(client, url, "overview"), original["recommended"]
    assert STALE_TEXT not in page
    assert original["recommendation"]["de"] in page
    assert original["notes"][-1]["de"] in page
    curves = client.get(f"{url}/models/{model}/item-curves").json()
    labels = [each["label"]["de"] for each in original["models"][model]["classes"]]
    assert [each["label"] for each in curves["classes"]] == labels
