"""The results of a finished model while another still runs, on a real analysis whose last steps are undone."""

import re
import shutil

import pytest
from sqlalchemy import delete, select

from raterlens.analysis import REPORT_STEP, Workspace
from raterlens_backend.jobs import orphan_cleanup
from raterlens_backend.jobs.queue import schedule_jobs
from raterlens_backend.storage.tables import Analysis, Job
from raterlens_backend.web.pages.result_page import PRELIMINARY_TABS
from tests.backend.helpers import drain_queue, get_error, get_tab_html
from tests.fit_fixtures import TEACHERS, install_analysis
from tests.server import API, get_json

NOTICE = "Preliminary: the models have not been compared yet."
PRELIMINARY = {"preliminary": "true"}


def install_running_analysis(store, fit, *unscored_models: str) -> str:
    """Install `fit` as it was before the score steps of `unscored_models` and the report, and return its API URL."""
    analysis = install_analysis(store, fit)
    workspace = Workspace(store.directory.get_analysis_path(analysis))
    prefixes = (REPORT_STEP.key, *(f"{model}.score." for model in unscored_models))
    with store.transaction() as session:
        for job in session.scalars(select(Job).filter_by(analysis_id=analysis.id)).all():
            if job.key.startswith(prefixes):
                shutil.rmtree(workspace.root / "steps" / job.key)
                session.execute(delete(Job).filter_by(id=job.id))
    with store.transaction() as session:
        run = session.get_one(Analysis, analysis.id)
        run.state, run.ended_at = "running", None
        schedule_jobs(session, run)
    return f"{API}/analyses/{analysis.id}"


@pytest.fixture
def url(store, linked_fit):
    return install_running_analysis(store, linked_fit, "mix-grm-2")


def test_api_gives_final_scores_of_finished_model_only_on_request(client, store, url, linked_fit):
    final_url = f"{API}/analyses/{install_analysis(store, linked_fit).id}"
    for path, query in (("targets", {}), ("departments", {}), ("diagnostics", {}), ("target", {"name": TEACHERS[4]})):
        route = f"/models/mix-grm-1/{path}"
        get_error(client.get(url + route, params=query), 409)
        final = get_json(client.get(final_url + route, params=query | PRELIMINARY))
        assert final["compared"]
        assert get_json(client.get(url + route, params=query | PRELIMINARY)) == final | {"compared": False}
    get_error(client.get(f"{url}/models/mix-grm-2/targets", params=PRELIMINARY), 404)
    get_error(client.get(f"{url}/results"), 409)
    summary = get_json(client.get(f"{url}/results", params=PRELIMINARY))
    assert (summary["compared"], summary["recommended"], list(summary["models"])) == (False, None, ["mix-grm-1"])


def test_pages_are_marked_and_link_only_to_available_pages(client, url):
    page_url = url.removeprefix(API)
    progress = client.get(page_url).text
    assert re.findall(r'overview\?model=([\w-]+)"', progress) == ["mix-grm-1"]
    links = set()
    for tab in PRELIMINARY_TABS:
        text = get_tab_html(client, url, tab, name=TEACHERS[4]) if tab == "target" else get_tab_html(client, url, tab)
        assert NOTICE in text
        links |= set(re.findall(rf'href="((?:{API})?{page_url}/[\w/.-]+)', text))
    assert links == {f"{page_url}/{tab}" for tab in (*PRELIMINARY_TABS, "log")}


def test_classes_are_not_interpreted_before_comparison(client, store, linked_fit):
    url = install_running_analysis(store, linked_fit, "mix-grm-1")
    fit = get_json(client.get(f"{url}/results", params=PRELIMINARY))["models"]["mix-grm-2"]
    assert (fit["usable"], fit["classes_interpreted"]) == (True, False)
    for tab in ("overview", "diagnostics"):
        assert "responders" not in get_tab_html(client, url, tab)


def test_nothing_is_released_downloaded_or_shown_outside_office(client, url, create_client_with_role):
    get_error(client.post(f"{url}/releases", params=PRELIMINARY, json={"model": "mix-grm-1"}), 409)
    for path in ("release-preview", "documents/report.html", "files/mix-grm-1/targets.csv", "models/mix-grm-1/draws"):
        get_error(client.get(f"{url}/{path}", params=PRELIMINARY | {"model": "mix-grm-1"}), 409)
    for tab in ("release", "downloads", "models", "classes"):
        assert client.get(f"{url.removeprefix(API)}/{tab}").status_code == 409
    teacher = create_client_with_role("teacher", target=TEACHERS[4])
    get_error(teacher.get(f"{url}/models/mix-grm-1/targets", params=PRELIMINARY), 403)
    assert teacher.get(f"{url.removeprefix(API)}/targets").status_code == 403


def test_no_results_before_first_model_or_after_cancellation(client, store, url, linked_fit):
    unscored_url = install_running_analysis(store, linked_fit, "mix-grm-1", "mix-grm-2")
    get_error(client.get(f"{unscored_url}/results", params=PRELIMINARY), 409)
    client.post(f"{url}/cancel").raise_for_status()
    get_error(client.get(f"{url}/results", params=PRELIMINARY), 409)


@pytest.mark.slow
def test_final_results_replace_preliminary_ones_whose_files_outlast_open_requests(
    client, store, queue, linked_fit, monkeypatch
):
    url = install_running_analysis(store, linked_fit)
    assert NOTICE in get_tab_html(client, url, "targets")
    drain_queue(queue)
    assert NOTICE not in get_tab_html(client, url, "targets")
    assert get_json(client.get(f"{url}/results", params=PRELIMINARY))["recommended"] == "mix-grm-2"
    assert list(store.directory.datasets.glob("*/analyses/*/steps/*.score.*"))
    monkeypatch.setattr(orphan_cleanup, "READ_GRACE_PERIOD", 0 * orphan_cleanup.READ_GRACE_PERIOD)
    orphan_cleanup.remove_step_files(store)
    assert [path.name for path in store.directory.datasets.glob("*/analyses/*/steps/*")] == [REPORT_STEP.key]
