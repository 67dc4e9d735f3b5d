"""The example faculty needs no Stan, reaches its reports, and stays apart from an institution's own data."""

import io

import pandas as pd
import pytest
from sqlalchemy import select

from raterlens.language import speaking
from raterlens.presentation import simulate_example_faculty
from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.storage.tables import Job
from tests.backend.batches.helpers import build_files, list_open_questions, post_files
from tests.backend.helpers import drain_queue, on_both_databases
from tests.backend.html_forms import load_form
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def list_names(client, collection: str) -> list[str]:
    return [row["name"] for row in get_json(client.get(f"{API}/{collection}"))["rows"]]


def test_example_is_evaluated_without_stan_and_released(client, queue, store):
    term_path = load_form(client, "/", "/example/faculty").submit(client).url.path
    assert client.post("/example/faculty/release").status_code == 409
    drain_queue(queue)
    with store.transaction() as session:
        assert set(session.scalars(select(Job.queue))) == {EVALUATION_QUEUE}
    (dataset,) = get_json(client.get(f"{API}/datasets"))["rows"]
    evaluations = get_json(client.get(f"{API}/datasets/{dataset['id']}/evaluations"))["rows"]
    assert dataset["simulated"]
    assert [(each["state"], each["outdated"]) for each in evaluations] == [("finished", False)] * 4

    content = client.get(f"{API}/evaluations/{evaluations[0]['id']}/files/teacher_scores.csv").content
    scores = pd.read_csv(io.BytesIO(content)).dropna(subset="term").query("scale == 'Explanation'").set_index("target")
    truth = simulate_example_faculty().scores["explanation"]
    assert scores["adjusted_mean"].corr(truth) > scores["raw_mean"].corr(truth) > 0.5

    reports = load_form(client, term_path, "/example/faculty/release").submit(client).raise_for_status()
    assert reports.url.path.startswith("/term-reports/")
    assert len(get_json(client.get(f"{API}/datasets/{dataset['id']}/releases"))["rows"]) == 4


@on_both_databases
def test_example_exists_once_and_stays_apart_from_real_data(client):
    term_path = client.post("/example/faculty").url.path
    assert client.post("/example/faculty").url.path == term_path
    assert list_names(client, "people") == []
    assert "First, upload a term" in client.get("/").text

    batch = get_json(post_files(client, build_files("Spring 2025")))
    assert batch["dataset_id"] is None
    assert [term["name"] for term in batch["review"]["terms"]] == ["Spring 2025"]
    assert "terms" not in {question["topic"] for question in list_open_questions(batch)}

    load_form(client, term_path, "/delete").submit(client).raise_for_status()
    for collection in ("datasets", "terms", "departments", "programmes"):
        assert list_names(client, collection) == []


def test_example_has_the_same_answers_in_german():
    english = simulate_example_faculty().sheets
    with speaking("de"):
        german = simulate_example_faculty().sheets
    pd.testing.assert_frame_equal(english.select_dtypes("number"), german.select_dtypes("number"))
    assert german["term"].iloc[0] == "Frühjahr 2024 (Beispiel)"
