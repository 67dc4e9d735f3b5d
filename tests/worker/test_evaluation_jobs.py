"""The faculty case through the API, with a real Redis and a worker that has no Stan."""

import io

import pandas as pd
import pytest

from tests.backend.batches.helpers import get_batch_url, list_open_questions, post_files
from tests.backend.batches.test_faculty import TERMS, choose_answer, melt_answers, read_exports
from tests.backend.evaluations.helpers import get_outdated_reasons, list_evaluations
from tests.backend.helpers import get_error
from tests.postgres import create_database
from tests.server import API, get_json, wait_until
from tests.worker.cluster import TIMEOUT, run_cluster

OVERALL = "Overall, the course is good."


@pytest.fixture(params=["sqlite", "postgresql"])
def cluster(request, tmp_path):
    settings = {}
    if request.param == "postgresql":
        settings["database_url"] = create_database(request.getfixturevalue("postgres_socket_directory"))
    with run_cluster(tmp_path, **settings) as cluster:
        yield cluster


def import_paths(client, paths) -> str:
    """Upload, answer and import `paths`, in the request or in jobs, and return the data set's id."""
    url = get_batch_url(get_json(post_files(client, {path.name: path.read_bytes() for path in paths})))
    wait_until(lambda: get_json(client.get(url))["review"], TIMEOUT, 0.2)
    choices = {each["id"]: choose_answer(each) for each in list_open_questions(get_json(client.get(url)))}
    get_json(client.post(f"{url}/import", json={"answers": {"choices": choices}}))
    wait_until(lambda: get_json(client.get(url))["state"] == "imported", TIMEOUT, 0.2)
    return get_json(client.get(url))["dataset_id"]


def wait_for_scores(client, dataset_id: str) -> str:
    """Wait until the newest evaluation of the latest term has finished, and return its URL."""
    url = f"{API}/evaluations/{list_evaluations(client, dataset_id)[0]['id']}"
    wait_until(lambda: get_json(client.get(url))["ended_at"], TIMEOUT, 0.2)
    evaluation = get_json(client.get(url))
    assert (evaluation["state"], evaluation["progress"]["fraction"]) == ("finished", 1), evaluation
    return url


def test_faculty_is_scored_term_by_term_without_stan(cluster, shared):
    client, directory = cluster.api.client, shared / "cases/faculty"
    cluster.start_worker("import", "evaluation")
    dataset_id = import_paths(client, [directory / "staff.csv", *directory.glob("term1*")])
    first_url = wait_for_scores(client, dataset_id)
    first_scores = client.get(f"{first_url}/files/course_scores.csv").content

    import_paths(client, list(directory.glob("term2*")))
    superseded_url = wait_for_scores(client, dataset_id)
    assert get_outdated_reasons(client, dataset_id) == {TERMS[1]: [], TERMS[0]: []}
    assert client.get(f"{first_url}/files/course_scores.csv").content == first_scores

    settings_url = f"{API}/datasets/{dataset_id}/evaluation-settings"
    available = get_json(client.get(settings_url))["available_circumstances"]
    names = [each["name"] for each in available if each["kind"] != "course_type"]
    get_json(client.put(settings_url, json={"removed_circumstances": names}))
    url = wait_for_scores(client, dataset_id)
    wait_until(lambda: client.get(superseded_url).status_code == 404)
    summary = get_json(client.get(f"{url}/summary"))
    assert summary["terms"] == TERMS[:2]
    assert {each["name"] for each in summary["circumstances"]} == set(names) > {"enrolment"}
    assert {(scale["engine"], scale["direction"], scale["failure"]) for scale in summary["scales"]} == {
        ("quadrature", -1, None)
    }

    answers = melt_answers(read_exports(directory)).query("Periode == @TERMS[1] and question == @OVERALL")
    expected = answers.groupby("Kennung").value.agg(["mean", "size"])
    (scale,) = [each["name"] for each in summary["scales"] if each["items"] == [OVERALL]]
    rows = get_json(client.get(f"{url}/offerings", params={"scale": scale, "size": 1000}))["rows"]
    assert all(row["offering_id"] and row["person_id"] and row["title"] for row in rows)
    shown = {row["course"]: row["raw_mean"] for row in rows if not row["withheld"]}
    assert shown == pytest.approx(expected["mean"][expected["size"] >= 5].to_dict())
    assert all(row["adjusted_lower"] < row["adjusted_mean"] < row["adjusted_upper"] for row in rows if row["ratings"])
    teachers = pd.read_csv(io.BytesIO(client.get(f"{url}/files/teacher_scores.csv").content))
    assert get_json(client.get(f"{url}/teachers"))["total"] == len(teachers)
    assert get_json(client.get(f"{url}/teachers", params={"terms": "all"}))["total"] > len(teachers)
    get_error(client.get(f"{url}/teachers", params={"scale": "Charisma"}), 422)

    get_json(client.post(f"{url}/prediction-check"))
    wait_until(lambda: get_json(client.get(f"{url}/prediction-check"))["state"] not in ("queued", "running"), TIMEOUT)
    check = get_json(client.post(f"{url}/prediction-check"))
    assert (check["state"], check["result"]["earlier_terms"]) == ("finished", TERMS[:1])
    assert any(each["errors"] for each in check["result"]["scales"])
    get_error(client.post(f"{url}/prediction-check/cancel"), 409)

    analysis = get_json(client.post(f"{url}/analyses", params={"scale": summary["scales"][0]["name"]}))
    assert (analysis["state"], len(analysis["options"]["removed_covariates"])) == ("queued", len(names))
    assert get_json(client.post(f"{url}/analyses", params={"scale": analysis["scale"]}))["id"] == analysis["id"]
    get_error(client.post(f"{API}/analyses/{analysis['id']}/again"), 409)

    import_paths(client, list(directory.glob("term3*")))  # in which a teacher has a new name
    wait_for_scores(client, dataset_id)
    assert get_outdated_reasons(client, dataset_id) == {TERMS[2]: [], TERMS[1]: [], TERMS[0]: ["settings"]}
    assert get_json(client.get(f"{API}/health"))["workers"] == "absent"
    assert "Traceback" not in cluster.read_logs()
