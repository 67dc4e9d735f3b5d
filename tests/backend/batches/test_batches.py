"""Uploads of several files that are reviewed and imported in the request."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import update

from raterlens.batches import MAX_BATCH_FILES
from raterlens_backend.batches import lifecycle, processing
from raterlens_backend.batches.listing import find_standing_dataset_id, list_open_batches
from raterlens_backend.datasets.management import DatasetChangedError, get_dataset, load_dataset_ratings
from raterlens_backend.datasets.uploads import remove_expired_uploads
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports import revisions
from raterlens_backend.imports.revisions import revise_dataset
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.settings import Settings
from raterlens_backend.storage.data_directory import list_tree_files
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Batch, Upload, get_utc_now
from tests.backend.batches.helpers import (
    SHEET_COUNT,
    STAFF_LIST,
    accept_suggestions,
    build_export,
    build_files,
    build_zip,
    count_imported_rows,
    get_batch_url,
    get_imported_dataset,
    import_files,
    post_files,
    review_files,
)
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.byte_search import find_files_containing
from tests.server import API, get_json, import_survey, upload_content

pytestmark = pytest.mark.slow

SPRING, AUTUMN = "Spring 2026", "Autumn 2026"


def list_comments(client) -> list[str]:
    return sorted(row["text"] for row in get_json(client.get(f"{API}/comments", params={"size": 100}))["rows"])


def list_all_files(store) -> list:
    return sorted([*list_stored_files(store), *store.directory.batches.iterdir()])


@on_both_databases
def test_zip_and_list_are_imported_together(client, store):
    files = {"terms.zip": build_zip(build_files(AUTUMN, SPRING) | {"__MACOSX/._x": b"\0"}), "staff.csv": STAFF_LIST}
    batch = review_files(client, files)
    assert [upload["filename"] for upload in batch["uploads"]] == [f"{AUTUMN}.csv", f"{SPRING}.csv", "staff.csv"]
    assert count_imported_rows(store) == {}
    assert get_json(client.get(f"{API}/uploads"))["rows"] == []
    assert [row["id"] for row in get_json(client.get(f"{API}/batches"))["rows"]] == [batch["id"]]

    batch = get_json(client.post(f"{get_batch_url(batch)}/import", json={"revision": batch["revision"]}))
    dataset = get_imported_dataset(client, batch)
    assert (dataset["name"], dataset["counts"]["ratings"]) == ("Course evaluations", 2 * SHEET_COUNT)
    assert get_json(client.get(f"{API}/terms/{batch['term_id']}/results"))["term"]["name"] == AUTUMN
    assert get_json(client.get(f"{API}/people"))["total"] == 4
    assert len(list_comments(client)) == 2 * SHEET_COUNT // 3
    assert get_json(client.get(f"{API}/batches"))["rows"] == []
    # Only the exports' originals remain, and only they have the rater ids.
    assert list(store.directory.batches.iterdir()) == []
    originals = {store.directory.uploads / file["upload_id"] for file in dataset["files"]}
    assert set(find_files_containing(store, ["matriculation"])) == set(store.directory.uploads.iterdir()) == originals


def test_upload_and_import_are_audited_without_names(client):
    batch = import_files(client, build_files(SPRING))
    response = client.get(f"{API}/audit-log")
    objects = {row["action"]: row["objects"] for row in get_json(response)["rows"]}
    assert objects["upload"] == {"batch": batch["id"]}
    assert objects["import"] == {"batch": batch["id"], "dataset": batch["dataset_id"]}
    assert SPRING not in response.text


def test_destination_is_the_dataset_of_the_last_batch(client):
    unrelated, waiting = import_survey(client), get_json(post_files(client, build_files("Spring 2027")))
    first = import_files(client, build_files(SPRING))
    assert first["dataset_id"] != unrelated["id"]
    assert import_files(client, build_files(AUTUMN))["dataset_id"] == first["dataset_id"]
    assert accept_suggestions(client, waiting)["dataset_id"] == first["dataset_id"]

    other = accept_suggestions(client, waiting, destination={"name": "Medicine"})
    other = get_json(client.post(f"{get_batch_url(other)}/import"))
    assert get_imported_dataset(client, other)["name"] == "Medicine"
    assert get_json(post_files(client, build_files("Autumn 2027")))["dataset_id"] == other["dataset_id"]
    chosen = get_json(post_files(client, build_files("Autumn 2027"), dataset_id=first["dataset_id"]))
    assert chosen["dataset_id"] == first["dataset_id"]


def test_confirmation_with_incomplete_answers_imports_nothing(client, store):
    batch = get_json(post_files(client, build_files(SPRING)))
    batch = get_json(client.post(f"{get_batch_url(batch)}/import", json={"answers": {"choices": {"unknown": "x"}}}))
    assert (batch["state"], batch["review"]["is_ready"], count_imported_rows(store)) == ("open", False, {})
    assert "import" not in [row["action"] for row in get_json(client.get(f"{API}/audit-log"))["rows"]]


def test_list_alone_creates_no_dataset(client):
    batch = import_files(client, {"staff.csv": STAFF_LIST})
    assert (batch["dataset_id"], get_json(client.get(f"{API}/people"))["total"]) == (None, 2)
    assert client.get(f"/batches/{batch['id']}").url.path == "/people"


def test_listed_people_without_staff_ids_are_linked_to_later_exports(client):
    import_files(client, {"staff.csv": b"name,email\nAda Quill,a@example.org\nBruno Vantongeren,b@example.org\n"})
    import_files(client, build_files(SPRING))
    emails = {row["name"]: row["email"] for row in get_json(client.get(f"{API}/people"))["rows"]}
    assert emails == {"Ada Quill": "a@example.org", "Bruno Vantongeren": "b@example.org", "Carla Oyelaran": None}
    assert get_json(client.get(f"{API}/people"))["total"] == 3


def test_bad_file_is_named_and_can_be_left_out_or_corrected(client):
    import_files(client, build_files("Autumn 2025"))
    table = build_export(AUTUMN).astype({"Q2": object})
    table.loc[4:15, "Q2"] = [f"typo {row}" for row in range(4, 16)]
    batch = get_json(post_files(client, build_files(SPRING) | {"bad.csv": table.to_csv(index=False).encode()}))
    url, (bad_file,) = get_batch_url(batch), [file for file in batch["review"]["files"] if file["name"] == "bad.csv"]
    assert not batch["review"]["is_ready"]
    get_error(client.post(f"{url}/import"), 409)
    cells = pd.read_csv(io.BytesIO(client.get(f"{url}/bad-cells", params={"file": bad_file["id"]}).content))
    assert cells.iloc[:, :3].to_numpy().tolist() == [[row + 2, "Q2", f"typo {row}"] for row in range(4, 16)]
    assert f"bad-cells?file={bad_file['id']}" in client.get(f"/batches/{batch['id']}").text
    get_error(client.get(f"{url}/bad-cells", params={"file": "unknown"}), 404)

    assert get_json(client.put(f"{url}/answers", json={"excluded_files": [bad_file["id"]]}))["review"]["is_ready"]
    assert get_json(post_files(client, build_files(AUTUMN), f"{url}/files"))["review"]["is_ready"]
    dataset = get_imported_dataset(client, get_json(client.post(f"{url}/import")))
    assert {file["filename"] for file in dataset["files"][1:]} == {f"{SPRING}.csv", f"{AUTUMN}.csv"}


@pytest.mark.parametrize(
    ("files", "query", "status", "text"),
    [
        ({"cut.zip": build_zip(build_files(SPRING))[:-30]}, {}, 422, "cut.zip"),
        ({"a.csv": STAFF_LIST, "outer.zip": build_zip({"inner.zip": build_zip({"b.csv": b"x"})})}, {}, 422, "inner"),
        ({f"{index}.csv": b"x" for index in range(MAX_BATCH_FILES + 1)}, {}, 422, str(MAX_BATCH_FILES)),
        (build_files(SPRING), {"dataset_id": "unknown"}, 404, "no such data set"),
    ],
)
def test_rejected_upload_stores_nothing(client, store, files, query, status, text):
    assert text in get_error(post_files(client, files, **query), status)["message"]
    assert (list_all_files(store), get_json(client.get(f"{API}/batches"))["total"]) == ([], 0)


@on_both_databases
@pytest.mark.parametrize("has_dataset", [False, True])
def test_failure_at_the_end_of_the_import_stores_nothing(client, store, monkeypatch, has_dataset):
    if has_dataset:
        import_files(client, build_files("Autumn 2025"))
    batch = review_files(client, build_files(SPRING, AUTUMN) | {"staff.csv": STAFF_LIST})
    before = count_imported_rows(store), list_stored_files(store)

    def raise_conflict(*_):
        raise ConflictError("The last step of the transaction fails.")

    with monkeypatch.context() as patch:
        patch.setattr(revisions, "update_comments", raise_conflict)
        get_error(client.post(f"{get_batch_url(batch)}/import"), 409)
    assert (count_imported_rows(store), list_stored_files(store)) == before

    assert "Nothing has been imported" in client.get(f"/batches/{batch['id']}").text
    client.post(f"/batches/{batch['id']}").raise_for_status()
    assert get_json(client.post(f"{get_batch_url(batch)}/import"))["state"] == "imported"


@on_both_databases
def test_repeated_and_concurrent_confirmations_import_once(client, queue):
    batch = review_files(client, build_files(SPRING))

    def confirm_batch(_):
        try:
            lifecycle.confirm_batch(queue, batch["id"])
        except ConflictError:
            return

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(confirm_batch, range(4)))
    batch = get_json(client.post(f"{get_batch_url(batch)}/import"))
    assert get_imported_dataset(client, batch)["counts"]["ratings"] == SHEET_COUNT
    assert len(list_comments(client)) == SHEET_COUNT // 3
    get_error(client.put(f"{get_batch_url(batch)}/answers", json={}), 409)

    repeated = get_json(post_files(client, build_files(SPRING)))
    assert [file["skipped"] for file in repeated["review"]["files"]] == ["imported_before"]
    get_error(client.post(f"{get_batch_url(repeated)}/import"), 409)


@pytest.mark.parametrize(
    "change", [{"staff.csv": STAFF_LIST}, build_files("Spring 2027")], ids=["directory", "ratings"]
)
def test_outdated_review_is_not_imported(client, change):
    import_files(client, build_files(SPRING))
    batch = review_files(client, build_files(AUTUMN))
    url = get_batch_url(batch)
    import_files(client, change)
    assert get_json(client.get(url))["is_outdated"]
    assert "has changed since the review" in get_error(client.post(f"{url}/import"), 409)["message"]

    form = {"revision": batch["revision"], "action": "import"}
    assert "has changed since your review" in client.post(f"/batches/{batch['id']}", data=form).text
    get_error(client.post(f"{url}/import", json={"revision": batch["revision"]}), 409)
    assert get_json(client.post(f"{url}/import"))["state"] == "imported"


def test_directory_change_during_the_import_prevents_it(client, queue, monkeypatch):
    batch, staff = review_files(client, build_files(SPRING)), review_files(client, {"staff.csv": STAFF_LIST})
    review_batch = processing.review_batch

    def review_and_change_directory(*arguments, **options):
        monkeypatch.undo()
        lifecycle.confirm_batch(queue, staff["id"])
        return review_batch(*arguments, **options)

    monkeypatch.setattr(processing, "review_batch", review_and_change_directory)
    batch = get_json(client.post(f"{get_batch_url(batch)}/import"))
    assert (batch["state"], batch["is_outdated"]) == ("open", False)
    assert "S1" in [person["staff_id"] for person in batch["review"]["people"]]
    assert get_json(client.get(f"{API}/datasets"))["rows"] == []


@on_both_databases
def test_comments_and_records_follow_a_replaced_or_removed_file(client):
    batch = import_files(client, build_files(SPRING, AUTUMN))
    files = {file["filename"]: file for file in get_imported_dataset(client, batch)["files"]}
    replaced, corrected = files[f"{SPRING}.csv"], build_export(SPRING, seed=1)
    upload_id = upload_content(client, corrected.to_csv(index=False).encode())
    request = {"mapping": replaced["mapping"], "dataset_id": batch["dataset_id"], "replace_import": replaced["id"]}
    get_json(client.post(f"{API}/uploads/{upload_id}/import", json=request))
    assert list_comments(client) == sorted(filter(None, [*corrected.Comments, *build_export(AUTUMN).Comments]))

    client.delete(f"{API}/datasets/{batch['dataset_id']}/imports/{files[f'{AUTUMN}.csv']['id']}").raise_for_status()
    assert list_comments(client) == sorted(filter(None, corrected.Comments))
    assert [term["name"] for term in get_json(client.get(f"{API}/terms"))["rows"]] == [SPRING]


@on_both_databases
def test_dataset_deletion_removes_its_batches(client, store):
    imported, waiting = import_files(client, build_files(SPRING)), review_files(client, build_files(AUTUMN))
    client.delete(f"{API}/datasets/{imported['dataset_id']}").raise_for_status()
    assert list_all_files(store) == []
    assert find_files_containing(store, ["Vantongeren", "too cold", AUTUMN]) == []
    for batch in (imported, waiting):
        get_error(client.get(get_batch_url(batch)), 404)


@pytest.mark.parametrize("cause", ["expiry", "deletion", "deletion of a file"])
def test_open_batch_is_removed_with_all_files(client, store, cause):
    batch = review_files(client, build_files(SPRING, AUTUMN))
    remove_expired_uploads(store)
    assert len(list_tree_files(store.directory.batches)) == 2  # the request and the review of the last revision
    if cause == "expiry":
        with store.transaction() as session:
            for table in (Batch, Upload):
                session.execute(update(table).values(expires_at=get_utc_now() - timedelta(seconds=1)))
        remove_expired_uploads(store)
    else:
        url = get_batch_url(batch) if cause == "deletion" else f"{API}/uploads/{batch['uploads'][0]['id']}"
        client.delete(url).raise_for_status()
    assert list_all_files(store) == []
    get_error(client.get(get_batch_url(batch)), 404)


def test_sweeper_removes_the_files_of_an_imported_batch_after_a_crash(client, store, monkeypatch):
    monkeypatch.setattr(processing, "remove_batch_files", lambda *_: None)
    import_files(client, build_files(SPRING) | {"staff.csv": STAFF_LIST})
    remove_expired_uploads(store)
    assert (list(store.directory.batches.iterdir()), len(list(store.directory.uploads.iterdir()))) == ([], 1)


def test_form_states_the_term_and_encoding_of_a_file(client):
    import_files(client, build_files(SPRING))
    table = build_export(AUTUMN).drop(columns="term").assign(Comments="Příliš rychlé tempo výuky, děkuji")
    batch = get_json(post_files(client, {"undated.csv": table.to_csv(index=False).encode("cp1250")}))
    url, (file,) = f"/batches/{batch['id']}", batch["review"]["files"]
    assert f'name="term-{file["id"]}"' in client.get(url).text
    form = {"revision": batch["revision"], "action": "import", f"term-{file['id']}": AUTUMN}
    page = client.post(url, data=form | {f"encoding-{file['id']}": "cp1250"})
    assert page.url.path.startswith("/terms/"), page.text
    assert f"<h1>{AUTUMN}" in page.text
    assert list_comments(client).count(table.Comments[0]) == SHEET_COUNT


@pytest.mark.parametrize("mapping", [{"encoding": "nonsense"}, {"encoding": 5}, {"items": 3}, {"unknown": 1}])
def test_invalid_mapping_override_is_reported(client, mapping):
    batch = review_files(client, build_files(SPRING))
    answers = {"files": {batch["review"]["files"][0]["id"]: {"mapping": mapping}}}
    response = client.put(f"{get_batch_url(batch)}/answers", json=answers)
    assert response.status_code == 422 or get_json(response)["review"]["files"][0]["problems"]


def test_page_reviews_again_in_the_language_of_the_reader(client):
    batch = get_json(post_files(client, {"<b>x.csv": build_files(SPRING)[f"{SPRING}.csv"]}))
    question, url = batch["review"]["questions"][0], f"/batches/{batch['id']}"
    page = client.get(url, headers={"Accept-Language": "de"}).text
    (german,) = [
        each for each in get_json(client.get(API + url))["review"]["questions"] if each["id"] == question["id"]
    ]
    assert question["text"] != german["text"]
    assert german["text"] in page
    assert "&lt;b&gt;x.csv" in page
    assert "<b>x" not in page


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", ""), ("PUT", "/answers"), ("POST", "/import"), ("POST", "/cancel"), ("GET", "/bad-cells"), ("DELETE", "")],
)
def test_route_rejects_a_missing_batch_and_a_teacher(client, create_client_with_role, method, path):
    url = f"{API}/batches/unknown{path}?file=1"
    get_error(client.request(method, url, json={}), 404)
    get_error(create_client_with_role("teacher").request(method, url, json={}), 403)


def test_backup_keeps_the_standing_dataset_and_omits_open_batches(client, store, tmp_path):
    imported = import_files(client, build_files(SPRING))
    review_files(client, {"staff.csv": STAFF_LIST})
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    assert (find_standing_dataset_id(restored), list_open_batches(restored)) == (imported["dataset_id"], [])
    assert find_files_containing(restored, ["Zeno", "matriculation"]) == []


def test_revision_from_before_an_edit_of_scales_is_rejected(client, store):
    snapshot = get_dataset(store, import_files(client, build_files("Spring 2026"))["dataset_id"])
    ratings, (scale,) = load_dataset_ratings(store, snapshot), snapshot.named_scales
    questionnaire_id = get_json(client.get(f"{API}/questionnaires"))["rows"][0]["id"]
    get_json(client.patch(f"{API}/questionnaires/{questionnaire_id}", json={"scale_names": {scale: "Renamed"}}))
    with pytest.raises(DatasetChangedError), revise_dataset(store, snapshot, ratings, snapshot.named_scales):
        pass
    assert list(get_dataset(store, snapshot.id).named_scales) == ["Renamed"]
