"""The home page leads with the current term and its next step."""

import html
import re

import pytest

from tests import term_samples as samples
from tests.backend.batches.helpers import build_files, import_files, post_files
from tests.backend.helpers import drain_queue
from tests.backend.html_forms import load_form
from tests.server import API, get_json, import_survey
from tests.term_samples import SUMMER, WINTER, import_sheets, simulate_sheets


def get_headings(client) -> tuple[str, str]:
    """Return the page's title and its first section's heading."""
    page = html.unescape(client.get("/").raise_for_status().text)
    return re.search("<h1>(.*)</h1>", page)[1], re.search("<h2>(.*)</h2>", page)[1]


def release_current_term(client) -> None:
    preview_path = re.search(r'href="([^"]+)">Preview the release', client.get("/").text)[1]
    load_form(client, preview_path, "/evaluations/").submit(client).raise_for_status()


def test_new_installation_says_what_to_do_first(client):
    assert get_headings(client) == ("Ratings, read fairly", "First, upload a term's exports")


def test_data_set_without_terms_is_listed_below_the_upload(client):
    dataset = import_survey(client)
    assert get_headings(client) == ("Ratings, read fairly", "First, upload a term's exports")
    assert f'href="/datasets/{dataset["id"]}"' in client.get("/").text


@pytest.mark.slow
def test_next_step_follows_the_term_from_upload_to_release(client, queue):
    samples.upload_course_list(client, WINTER)
    assert get_headings(client) == (WINTER, "Next: upload this term's exports")
    dataset_id = import_sheets(client, simulate_sheets())["id"]
    samples.upload_course_list(client, SUMMER)
    assert get_headings(client) == (WINTER, "Next: compute the scores")

    load_form(client, "/", "/evaluations").submit(client)
    assert get_headings(client) == (WINTER, "Computing the scores")
    load_form(client, "/", "/cancel").submit(client)
    assert get_headings(client) == (WINTER, "Next: compute the scores")
    assert "The computation was cancelled." in client.get("/").text
    load_form(client, "/", "/evaluations").submit(client)
    drain_queue(queue, fail_models=True)
    assert get_headings(client) == (WINTER, "Next: release the results")

    get_json(client.patch(f"{API}/comments/settings", json={"requires_review": True}))
    assert get_headings(client) == (WINTER, "Next: review the comments")
    for comment in samples.list_comments(client):
        get_json(client.post(f"{API}/comments/{comment['id']}/review", json={"state": "approved"}))
    release_current_term(client)
    assert get_headings(client) == (SUMMER, "Next: upload this term's exports")

    import_sheets(client, simulate_sheets(SUMMER, 2), dataset_id=dataset_id)
    assert get_headings(client) == (SUMMER, "Computing the scores")
    winter = get_json(client.get(f"{API}/terms/{samples.find_term_id(client)}/results"))
    assert winter["progress"]["step"] == "released"


@pytest.mark.slow
def test_late_sheets_of_a_released_term_lead_to_a_correction(client, queue):
    dataset_id = import_sheets(client, simulate_sheets(offerings=samples.OFFERINGS[1:]))["id"]
    load_form(client, "/", "/evaluations").submit(client)
    drain_queue(queue, fail_models=True)
    release_current_term(client)
    assert get_headings(client) == (WINTER, "This term is released")
    import_sheets(client, simulate_sheets(seed=2, offerings=samples.OFFERINGS[:1]), dataset_id=dataset_id)
    assert get_headings(client) == (WINTER, "Computing the scores")
    drain_queue(queue, fail_models=True)
    assert get_headings(client) == (WINTER, "Next: release a correction")


def test_upload_from_before_the_last_import_does_not_hide_the_next_step(client):
    files = build_files("Spring 2026")
    abandoned = get_json(post_files(client, files))
    import_files(client, files)
    assert get_headings(client)[1] == "Computing the scores"
    assert f'href="/batches/{abandoned["id"]}"' in client.get("/").text


def test_outdated_scores_are_not_offered_for_release(client, queue):
    import_sheets(client, simulate_sheets())
    load_form(client, "/", "/evaluations").submit(client)
    drain_queue(queue, fail_models=True)
    offering_id = samples.find_offering_id(client, "PSY-1", samples.ANNA)
    get_json(client.patch(f"{API}/offerings/{offering_id}", json={"course_type": "Tutorial"}))
    assert get_headings(client) == (WINTER, "Next: compute the scores")
    assert "Details of offerings have changed." in client.get("/").text


def test_open_review_precedes_the_terms_step(client):
    import_sheets(client, simulate_sheets())
    content = simulate_sheets(SUMMER, 2).to_csv(index=False).encode()
    batch = get_json(client.post(f"{API}/batches", files={"files": ("summer.csv", content)}))
    assert get_headings(client) == (WINTER, "Next: review the upload")
    assert f'href="/batches/{batch["id"]}"' in client.get("/").text
