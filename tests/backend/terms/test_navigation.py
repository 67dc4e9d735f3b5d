"""The office's terms come first, and studies are one link away."""

import html
import re

import pytest

from tests import term_samples as samples
from tests.accounts import add_account
from tests.backend.batches.helpers import build_files, import_files
from tests.backend.helpers import drain_queue
from tests.backend.html_forms import load_form
from tests.backend.terms.test_home import release_current_term
from tests.server import API, get_json, import_survey

START_BUTTON, DELETE_BUTTON = "Start analysis", "Delete data set"


def get_page(client, path: str) -> str:
    return html.unescape(client.get(path).raise_for_status().text)


def get_active_menu_path(page: str) -> str:
    return re.search(r'<nav class="menu".*?href="([^"]*)" aria-current', page, re.S)[1]


def get_current_step(page: str) -> str:
    return re.sub("<.*?>", "", re.search('<li aria-current="step">(.*?)</li>', page, re.S)[1])


def test_data_set_of_terms_shows_its_studies_on_a_second_tab(client):
    batch = import_files(client, build_files("Spring 2026"))
    path = f"/datasets/{batch['dataset_id']}"
    page = get_page(client, path)
    assert (get_active_menu_path(page), START_BUTTON in page, DELETE_BUTTON in page) == ("/terms", False, True)
    assert f'href="/terms/{batch["term_id"]}?' in page
    for query in ("tab=studies", "search=a", "classical=true"):
        page = get_page(client, f"{path}?{query}")
        assert (get_active_menu_path(page), START_BUTTON in page, DELETE_BUTTON in page) == ("/studies", True, False)
    assert 'name="tab" value="studies"' in page  # an empty search must not leave the tab
    for origin in ("/studies", f"/terms/{batch['term_id']}"):
        assert f'href="{path}?tab=studies"' in get_page(client, origin)
    assert "Latest analysis" not in get_page(client, "/")


def test_data_set_of_a_study_has_one_page(client):
    path = f"/datasets/{import_survey(client)['id']}"
    assert f'href="{path}"' in get_page(client, "/studies")
    for page in (get_page(client, path), get_page(client, f"{path}?tab=terms")):
        assert (get_active_menu_path(page), START_BUTTON in page, DELETE_BUTTON in page) == ("/studies", True, True)


@pytest.mark.slow
def test_steps_and_reminders_follow_the_term(client, queue, store):
    dataset_id = samples.import_sheets(client, samples.simulate_sheets())["id"]
    assert get_current_step(get_page(client, "/")) == "Scores"
    load_form(client, "/", "/evaluations").submit(client)
    drain_queue(queue, fail_models=True)
    page = get_page(client, "/")
    assert (get_current_step(page), "Choose before you release" in page) == ("Release", True)
    term_page = get_page(client, f"/terms/{samples.find_term_id(client)}")
    assert term_page.index("Save for all terms") < term_page.index("Preview the release")
    load_form(client, f"/terms/{samples.find_term_id(client)}", "/evaluation-settings").submit(client)
    drain_queue(queue, fail_models=True)
    assert "Choose before you release" not in get_page(client, "/")

    lists = ("/terms", f"/datasets/{dataset_id}")
    assert all("Not released" in get_page(client, path) for path in lists)
    release_current_term(client)
    (release,) = get_json(client.get(f"{API}/term-reports"))["rows"]
    assert all(f'href="/term-reports/{release["id"]}"' in get_page(client, path) for path in lists)
    assert get_current_step(get_page(client, "/")) == "Reports"

    for count, teacher in zip((4, 3, 2, 1), (samples.ANNA, samples.BEN, samples.CLARA, samples.DORA), strict=True):
        for path in ("/", f"/releases/{release['id']}"):
            assert f"Teachers who have no account yet: {count}." in get_page(client, path)
        add_account(store, f"teacher{count}@example.org", "teacher", teacher)
    assert "no account yet" not in get_page(client, "/")
