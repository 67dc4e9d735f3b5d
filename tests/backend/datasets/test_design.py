"""The server's responses about a data set before any fit, and the options for starting an analysis."""

import pandas as pd
import pytest

from raterlens.data import Mapping, ratings_from_frame
from raterlens.reliability.classical import classical_analysis
from raterlens_backend.web.pages import datasets
from tests.backend.helpers import get_error
from tests.server import API, get_json, import_survey
from tests.surveys import OBSERVATION_MAPPING, simulate_observation_table, simulate_survey_table, to_csv_bytes

THREE_WAY = "target:rater:occasion"


@pytest.fixture
def dataset_path(client) -> str:
    return (
        "/datasets/"
        + import_survey(client, to_csv_bytes(simulate_observation_table()), mapping=OBSERVATION_MAPPING)["id"]
    )


def test_classical_reliability_is_available_after_import(client, dataset_path):
    ratings = ratings_from_frame(simulate_observation_table(), Mapping(**OBSERVATION_MAPPING)).ratings
    expected = classical_analysis(ratings)
    actual = get_json(client.get(f"{API}{dataset_path}/classical"))
    assert actual["icc"] == pytest.approx(expected.icc)
    assert len(actual["icc"]) == 6
    assert actual["variance_components"] == pytest.approx(expected.variance_components)
    assert f"reliability of {expected.reliability:.2f}" in client.get(dataset_path).text

    fixed = get_json(client.post(f"{API}{dataset_path}/classical/dstudy", json={"plan": {"fixed": ["occasion"]}}))
    with_fixed_lessons = classical_analysis(ratings, ["occasion"]).reliability
    assert fixed["prediction"]["reliability"]["mean"] == pytest.approx(with_fixed_lessons)


def test_large_dataset_defers_classical_reliability(client, dataset_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_INLINE_ANSWER_COUNT", 10)
    assert "ICC1" not in client.get(dataset_path).text
    assert "ICC1" in client.get(dataset_path, params={"classical": "true"}).text


def test_appended_ratings_change_classical_result(client):
    dataset = import_survey(client)
    before = get_json(client.get(f"{API}/datasets/{dataset['id']}/classical"))
    import_survey(client, to_csv_bytes(simulate_survey_table(seed=2)), dataset_id=dataset["id"])
    assert get_json(client.get(f"{API}/datasets/{dataset['id']}/classical")) != before


def test_single_target_has_no_classical_reliability(client):
    dataset_path = (
        "/datasets/" + import_survey(client, to_csv_bytes(simulate_survey_table().assign(teacher="Only")))["id"]
    )
    assert get_json(client.get(f"{API}{dataset_path}/classical")) is None
    assert "no D-study" in get_error(client.post(f"{API}{dataset_path}/classical/dstudy", json={}), 422)["message"]
    assert "no classical reliability" in client.get(dataset_path).text


def test_unsupported_effect_is_explained(client, dataset_path):
    reason = "each of its levels has a single rating"
    design = get_json(client.get(f"{API}{dataset_path}/design", params={"terms": ["rater", THREE_WAY]}))
    assert sorted(design["terms"]) == ["rater", "target"]
    assert any(THREE_WAY in note and reason in note for note in design["notes"])
    assert reason in client.get(dataset_path).text
    error = get_error(client.get(f"{API}{dataset_path}/design", params={"terms": "course"}), 422)
    assert "needs a column for 'course'" in error["message"]


def test_start_form_passes_its_options(client, dataset_path):
    form = {"models": "gt-pcm", "terms": ["target", "rater"], "fixed_facets": "rater", "interval": 0.8}
    client.post(f"{dataset_path}/analyses", data=form).raise_for_status()
    options = get_json(client.get(f"{API}{dataset_path}/analyses"))["rows"][0]["options"]
    assert (options["terms"], options["fixed_facets"], options["interval"]) == (form["terms"], ["rater"], 0.8)


def test_default_effects_are_dropped_for_mixture_model(client, dataset_path):
    terms = get_json(client.get(f"{API}{dataset_path}"))["scales"][0]["terms"]
    client.post(f"{dataset_path}/analyses", data={"models": "mix-grm-1", "terms": terms}).raise_for_status()
    assert get_json(client.get(f"{API}{dataset_path}/analyses"))["rows"][0]["options"]["terms"] is None


@pytest.mark.parametrize(
    ("form", "file", "status", "cause"),
    [
        ({}, b"teacher,Q1", 422, "no calibration saved by Raterlens"),
        ({"saved_calibration": "abc/gt-pcm"}, b"{}", 422, "not both"),
        ({"saved_calibration": "abc/gt-pcm"}, None, 404, "Not found"),
        ({"saved_calibration": "abc"}, None, 422, "saved_calibration"),
        ({"fixed_facets": "course"}, None, 422, "cannot be a fixed facet"),
    ],
)
def test_invalid_options_start_no_analysis(client, dataset_path, form, file, status, cause):
    response = client.post(f"{dataset_path}/analyses", data=form, files=file and {"calibration_file": file})
    assert (response.status_code, cause in response.text) == (status, True)
    assert get_json(client.get(f"{API}{dataset_path}/analyses"))["rows"] == []


def test_small_group_warning_counts_distinct_raters(client, dataset_path):
    row = get_json(client.get(f"{API}{dataset_path}/targets"))["rows"][0]
    assert (row["ratings"], row["raters"]) == (9, 3)
    assert "under 5 raters" in client.get(dataset_path).text
    assert "under 5 raters" not in client.get(f"/datasets/{import_survey(client)['id']}").text


def test_pages_name_no_command_line_option(client):
    table = simulate_survey_table()
    table["Q3"] = table["Q3"].clip(upper=3)
    dataset = import_survey(client, to_csv_bytes(pd.concat([table] * 2)))
    assert dataset["files"][0]["report"]["warnings"]
    assert "(--" not in client.get(f"/datasets/{dataset['id']}").text
