"""A data directory and a backup of commit 52adc58 open without loss."""

import json
import re

import pytest

from tests.backend.helpers import drain_queue
from tests.compatibility.simulated_files import COURSE_MAPPING
from tests.server import API, get_json

for_each_origin = pytest.mark.parametrize("installation", ["migrated", "sqlite", "postgresql"], indirect=True)

# Other strings are sentences, whose wording may change.
STABLE_STRING_KEYS = {"id", "email", "role", "state", "target", "department", "title", "model", "recommended"}
# By pattern of "URL JSON-path", with the reason for each.
INTENDED_CHANGES = {
    r"/mapping/format_version:": "stored mappings are upgraded when they are read",
    r"/p_above_average:": "it refers to the mean of the adjusted scores, which is the one shown",
    r"analyses/terms/.*/(who_rated|how_few):": "the effect of courses and terms is now which_courses",
    r"analyses/low_is_best/.*/category_frequencies/\d+/category:": "it is the questionnaire's own number",
}


def flatten_json(value, path=""):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_json(child, f"{path}/{key}")
    else:
        yield path, value


def find_differences(url, recorded, response):
    """Yield each status, media type, number or identifier of `recorded` that `response` does not have."""
    media_type = response.headers["content-type"].partition(";")[0]
    if (response.status_code, media_type) != (recorded["status"], recorded["type"]):
        yield f"{url} status: {recorded['status']} {recorded['type']} -> {response.status_code} {media_type}"
    elif recorded["json"] is not None:
        actual = dict(flatten_json(response.json()))
        for path, expected in flatten_json(recorded["json"]):
            is_stable = isinstance(expected, int | float) or path.rpartition("/")[2] in STABLE_STRING_KEYS
            comparand = pytest.approx(expected, 1e-6, 1e-9) if isinstance(expected, float) else expected
            if is_stable and actual.get(path) != comparand:
                yield f"{url} {path}: {expected} -> {actual.get(path)}"


@pytest.mark.slow
@for_each_origin
def test_each_account_gets_the_recorded_numbers_pages_and_documents(installation, baseline_directory):
    ids = [pair for kind in ("datasets", "analyses", "releases") for pair in installation.index[kind].items()]
    names = {object_id: name for name, object_id in ids}
    differences = []
    for account, responses in json.loads((baseline_directory / "responses.json").read_text()).items():
        client = installation.create_client(account)
        for url, recorded in responses.items():
            # A restore yields the same files as a migration, so their documents are rendered once.
            if recorded["type"] in ("application/json", "text/html") or installation.origin == "migrated":
                label = account + " " + re.sub("[0-9a-f]{16}", lambda match: names.get(match[0], ""), url)
                differences += find_differences(label, recorded, client.get(url))
    unexpected = [line for line in differences if not any(re.search(pattern, line) for pattern in INTENDED_CHANGES)]
    assert not unexpected, "\n".join(unexpected)


@pytest.mark.slow
@for_each_origin
def test_stored_passwords_authenticate_and_new_file_is_appended(installation):
    client, index = installation.create_client(), installation.index
    for account, status in (("teacher", 201), ("removed", 401)):
        credentials = {"email": f"{account}@example.org", "password": index["password"]}
        assert client.post(f"{API}/auth/tokens", json=credentials).status_code == status
    dataset = append_third_term(installation)
    assert (dataset["counts"]["ratings"], dataset["counts"]["targets"]) == (3 * 68, 12)
    assert [file["filename"] for file in dataset["files"]] == ["terms-1.csv", "terms-2.csv", "terms-3.csv"]


def test_an_old_file_is_not_appended_twice(installation):
    client, dataset_id = installation.create_client(), installation.index["datasets"]["terms"]
    (upload,) = (row for row in get_json(client.get(f"{API}/uploads"))["rows"] if row["filename"] == "terms-1.csv")
    body = {"mapping": COURSE_MAPPING, "dataset_id": dataset_id}
    assert client.post(f"{API}/uploads/{upload['id']}/import", json=body).status_code in (409, 422)
    assert get_json(client.get(f"{API}/datasets/{dataset_id}"))["counts"]["ratings"] == 2 * 68


@pytest.mark.parametrize("installation", ["migrated", "postgresql"], indirect=True)
def test_a_further_term_is_analysed_and_released(installation):
    client, dataset = installation.create_client(), append_third_term(installation)
    options = {"models": ["gt-grm"], "loo": False}
    analysis = get_json(client.post(f"{API}/datasets/{dataset['id']}/analyses", json=options))
    drain_queue(installation.app.state.queue)
    release = get_json(client.post(f"{API}/analyses/{analysis['id']}/releases", json={"title": "Autumn 2026"}))
    teacher = installation.create_client("teacher")
    report = get_json(teacher.get(f"{API}/reports/{release['id']}/target", params={"target": "T07"}))
    assert "2026 autumn" in json.dumps(report)
    assert not [path for path, value in flatten_json(report) if path.endswith("/withheld") and value]


def append_third_term(installation):
    index = installation.index
    body = {"mapping": COURSE_MAPPING, "dataset_id": index["datasets"]["terms"]}
    url = f"{API}/uploads/{index['uploads']['unmapped']}/import"
    return get_json(installation.create_client().post(url, json=body))
