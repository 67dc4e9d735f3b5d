"""The queue and the log of an analysis. No model is fitted."""

from datetime import date, timedelta

from sqlalchemy import select

from raterlens.analysis import Outcome
from raterlens_backend.storage.tables import Job
from tests.backend.helpers import drain_queue, get_error, get_tab_html
from tests.server import API, get_json, import_survey, start_analysis


def claim_next_job(queue):
    with queue.store.transaction() as session:
        job_id = session.scalar(select(Job.id).where(Job.state == "queued").order_by(Job.key))
    return queue.claim_job(job_id)[0]


def test_progress_is_reported_per_chain(client, queue):
    url = start_analysis(client, import_survey(client, name="<b>Spring</b>"))
    assert "No worker is running" in client.get("/jobs").text
    for _ in ("pilot", "tune"):
        job = claim_next_job(queue)
        queue.store.directory.get_attempt_path(job).mkdir()
        queue.finish_job(job, Outcome(cpu_seconds=1.5))
    queue.renew_lease(claim_next_job(queue), 0.25)

    steps = get_json(client.get(f"{url}/steps"))["steps"]
    assert [(step["stage"], step["cpu_seconds"]) for step in steps[:2]] == [("Exploring", 1.5), ("Tuning", 1.5)]
    chains = [(step["chain"], step["state"], step["fraction"]) for step in steps[2:]]
    assert chains == [(1, "running", 0.25), (2, "queued", 0), (3, "queued", 0), (4, "queued", 0)]
    assert 'Chain 1 <progress value="0.25">' in get_tab_html(client, url, "log")
    assert "&lt;b&gt;Spring" in client.get("/jobs").text


def test_rerun_keeps_the_options(client, queue):
    url = start_analysis(client, import_survey(client), seed=7)
    drain_queue(queue, fail_models=True)
    assert "Out of &lt;memory&gt;." in get_tab_html(client, url, "log")
    assert get_json(client.get(f"{url}/steps"))["steps"][0]["state"] == "failed"

    rerun = get_json(client.post(f"{url}/again"))
    assert rerun["options"] == get_json(client.get(url))["options"]
    jobs = get_json(client.get(f"{API}/jobs"))
    ids = {name: [entry["analysis"]["id"] for entry in entries] for name, entries in jobs.items()}
    assert ids == {"unfinished": [rerun["id"]], "ended": [url.split("/")[-1]]}
    assert f"/analyses/{rerun['id']}" in client.get("/").text
    get_error(client.post(f"{API}/analyses/0/again"), 404)


def test_retention_form_sets_and_clears_the_deletion_date(client):
    url = f"/datasets/{import_survey(client)['id']}"
    day = date(date.today().year + 2, 3, 1)
    assert f"deleted on 1 Mar {day.year}" in client.post(f"{url}/retention", data={"delete_on": day}).text
    assert f"am 01.03.{day.year} gelöscht" in client.get(url, headers={"Accept-Language": "de"}).text
    past = client.post(f"{url}/retention", data={"delete_on": date.today() - timedelta(2)})
    assert past.status_code == 422
    assert "stays until somebody deletes it" in client.post(f"{url}/retention", data={"delete_on": ""}).text
