"""The form that starts an analysis."""

from tests.server import API, get_json, import_survey


def test_start_form_passes_and_validates_refit_count(client):
    dataset = f"/datasets/{import_survey(client)['id']}"
    assert 'name="refits" value="0"' in client.get(dataset).text
    started = client.post(f"{dataset}/analyses", data={"models": "mix-grm-1", "refits": "3"})
    assert get_json(client.get(API + started.raise_for_status().url.path))["options"]["refits"] == 3
    rejected = client.post(f"{dataset}/analyses", data={"models": "mix-grm-1", "refits": "21"})
    assert rejected.status_code == 422
    assert "Exact refits where Pareto k is high" in rejected.text
    assert "at most 20" in rejected.text
