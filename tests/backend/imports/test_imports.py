import io
from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import update

from raterlens_backend.datasets.management import get_dataset, load_dataset_ratings
from raterlens_backend.datasets.uploads import remove_expired_uploads
from raterlens_backend.storage.tables import Upload, get_utc_now
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.server import API, get_json, import_survey, start_analysis, upload_content, wait_until
from tests.surveys import ITEMS, MAPPING, STUDENT_PREFIX, TEACHERS, UNMAPPED_TEXT, simulate_survey_table, to_csv_bytes


def read_stored_bytes(store) -> bytes:
    return b"".join(path.read_bytes() for path in store.directory.root.rglob("*") if path.is_file())


def list_rater_labels(store, dataset: dict) -> list[str]:
    """Return the rater label of each rating."""
    rater = load_dataset_ratings(store, get_dataset(store, dataset["id"])).rater
    return [rater.labels[code] for code in rater.codes]


@on_both_databases
def test_proposed_mapping_reproduces_counts_and_means(client):
    upload_id = upload_content(client, to_csv_bytes(simulate_survey_table()))
    mapping = get_json(client.get(f"{API}/uploads/{upload_id}/preview"))["mapping"]
    dataset = get_json(client.post(f"{API}/uploads/{upload_id}/import", json={"mapping": mapping}))
    assert dataset["counts"] == {"ratings": 120, "targets": 12, "raters": 40, "items": 3, "answers": 360}
    assert get_json(client.get(f"{API}/datasets"))["rows"] == [dataset]

    page = get_json(
        client.get(f"{API}/datasets/{dataset['id']}/targets", params={"search": "TEACHER", "size": 4, "page": 3})
    )
    assert (page["total"], page["pages"]) == (11, 3)
    means = simulate_survey_table().groupby("teacher")[ITEMS].mean().mean(axis=1)
    assert [row["target"] for row in page["rows"]] == TEACHERS[9:]
    assert [row["raw_mean"] for row in page["rows"]] == pytest.approx(list(means[TEACHERS[9:]]))


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"PK\x03\x04broken", "workbook")])
def test_unreadable_upload_is_rejected_and_not_stored(client, store, content, cause):
    assert cause in get_error(client.post(f"{API}/uploads", files={"file": ("a.csv", content)}), 422)["message"]
    assert (list_stored_files(store), get_json(client.get(f"{API}/uploads"))["rows"]) == ([], [])


def test_oversized_upload_is_rejected_by_content_length(client):
    response = client.post(f"{API}/uploads", content=b"x", headers={"Content-Length": str(201 * 2**20)})
    assert "200 MB" in get_error(response, 413)["message"]


def test_upload_filename_is_not_used_as_path(client, store):
    upload_content(client, to_csv_bytes(simulate_survey_table()), "../../<b>.csv")
    assert [upload["filename"] for upload in get_json(client.get(f"{API}/uploads"))["rows"]] == ["<b>.csv"]
    assert [path.parent for path in list_stored_files(store)] == [store.directory.uploads]
    assert "<b>" not in client.get("/").text


def test_dry_run_and_import_report_all_problems_and_store_nothing(client, store):
    table = simulate_survey_table().astype(str)
    table.loc[3, "Q1"], table.loc[7, "Q2"] = "2.5", "oops"
    url = f"{API}/uploads/{upload_content(client, to_csv_bytes(table))}"
    problems = get_json(client.post(f"{url}/dry-run", json={"mapping": MAPPING}))["problems"]
    assert [(problem["row"], problem["column"], problem["value"]) for problem in problems] == [
        (5, "Q1", "2.5"),
        (9, "Q2", "oops"),
    ]
    assert get_error(client.post(f"{url}/import", json={"mapping": MAPPING}), 422)["problems"] == problems

    corrected = get_json(client.post(f"{url}/dry-run", json={"mapping": MAPPING | {"missing": ["2.5", "oops"]}}))
    assert corrected["report"]["answers"] == 358
    assert list(store.directory.datasets.iterdir()) == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "mapping"),
        ({"mapping": MAPPING | {"rater": "pupil"}}, "pupil"),
        ({"mapping": MAPPING | {"rater": "teacher"}}, "used twice"),
        ({"mapping": MAPPING, "name": "a\0b"}, "name"),
        ({"mapping": MAPPING, "named_rater": True}, "named_rater"),
    ],
)
def test_invalid_import_request_error_names_cause(client, body, cause):
    response = client.post(
        f"{API}/uploads/{upload_content(client, to_csv_bytes(simulate_survey_table()))}/import", json=body
    )
    assert cause in get_error(response, 422)["message"]


@pytest.mark.parametrize(("options", "cause"), [({"models": ["best"]}, "best"), ({"interval": 2}, "interval")])
def test_invalid_options_start_no_analysis(client, store, options, cause):
    url = f"{API}/datasets/{import_survey(client)['id']}/analyses"
    before = list_stored_files(store)
    assert cause in get_error(client.post(url, json=options), 422)["message"]
    assert (get_json(client.get(url))["rows"], list_stored_files(store)) == ([], before)


def test_analysis_defaults_to_recommended_models(client):
    dataset = import_survey(client)
    analysis = get_json(client.post(f"{API}/datasets/{dataset['id']}/analyses", json={}))
    assert analysis["options"]["models"] == dataset["scales"][0]["recommended_models"] != []


def test_upload_expiry_removes_rater_ids_and_unmapped_columns(client, store):
    table = simulate_survey_table()
    table.loc[0, "student"] = table.loc[0, "student"].upper()  # quoted by a warning about letter case
    mapping = MAPPING | {"exclude": {"student": [f"{STUDENT_PREFIX}7"]}}
    dataset = import_survey(client, to_csv_bytes(table), mapping=mapping)
    assert any("(hidden)" in warning for warning in dataset["files"][0]["report"]["warnings"])
    start_analysis(client, dataset)
    remove_expired_uploads(store)
    assert STUDENT_PREFIX.encode() in read_stored_bytes(store)

    with store.transaction() as session:
        session.execute(update(Upload).values(expires_at=Upload.created_at))
    with client:  # the lifespan runs the sweeper
        wait_until(lambda: not get_json(client.get(f"{API}/uploads"))["rows"], seconds=10)
    assert STUDENT_PREFIX.encode() not in read_stored_bytes(store).lower()
    assert UNMAPPED_TEXT.encode() not in read_stored_bytes(store)
    assert get_json(client.get(f"{API}/datasets/{dataset['id']}"))["files"][0]["upload_id"] is None


def test_upload_expires_after_seven_days(client):
    upload_content(client, to_csv_bytes(simulate_survey_table()))
    expires_at = pd.Timestamp(get_json(client.get(f"{API}/uploads"))["rows"][0]["expires_at"])
    assert abs(expires_at - get_utc_now() - timedelta(days=7)) < timedelta(minutes=1)


def test_pseudonyms_are_stable_and_sorted(client, store):
    first, second = (
        list_rater_labels(store, import_survey(client, to_csv_bytes(simulate_survey_table(seed)))) for seed in (1, 2)
    )
    assert first == second
    assert len(set(first)) == 40
    stored = load_dataset_ratings(store, get_dataset(store, import_survey(client)["id"])).rater.labels
    assert list(stored) == sorted(stored)


def test_named_raters_are_not_pseudonymized(client, store):
    assert list_rater_labels(store, import_survey(client, named_raters=True)) == list(
        simulate_survey_table()["student"]
    )


@on_both_databases
def test_saved_mapping_is_offered_and_duplicate_append_is_rejected(client):
    dataset = import_survey(client)
    url = f"{API}/uploads/{upload_content(client, to_csv_bytes(simulate_survey_table(seed=2, students=50)))}"
    (saved,) = get_json(client.get(f"{url}/preview"))["saved_mappings"]
    request = {"mapping": saved["mapping"], "dataset_id": saved["dataset_id"], "named_raters": True}
    counts = get_json(client.post(f"{url}/import", json=request))["counts"]
    assert (counts["ratings"], counts["raters"]) == (270, 50)

    dry_run = get_json(client.post(f"{url}/dry-run", json=request))
    assert (dry_run["repeated"], dry_run["already_in"]) == (True, [dataset["id"]])
    assert "count twice" in get_error(client.post(f"{url}/import", json=request), 409)["message"]
    assert get_json(client.post(f"{url}/import", json=request | {"allow_duplicate": True}))["counts"]["ratings"] == 420


def test_each_scale_is_analyzed_separately(client):
    table = simulate_survey_table().astype(str)
    table.loc[:9, "Q3"] = ""
    dataset = import_survey(client, to_csv_bytes(table), mapping=MAPPING | {"scales": {"A": ["Q1", "Q2"], "B": ["Q3"]}})
    url = f"{API}/datasets/{dataset['id']}/analyses"
    assert "'A', 'B'" in get_error(client.post(url, json={}), 422)["message"]
    started = [get_json(client.post(url, params={"scale": scale}, json={"models": ["mix-grm-1"]})) for scale in "AB"]
    assert [(analysis["scale"], analysis["ratings"]) for analysis in started] == [("A", 120), ("B", 110)]


def test_workbook_sheet_can_be_selected(client):
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook, engine="xlsxwriter") as writer:
        simulate_survey_table().to_excel(writer, sheet_name="Winter", index=False)
        simulate_survey_table(students=20).to_excel(writer, sheet_name="Summer", index=False)
    url = f"/uploads/{upload_content(client, workbook.getvalue(), 'terms.xlsx')}"
    preview = get_json(client.get(f"{API}{url}/preview", params={"sheet": "Summer"}))
    assert preview["sheets"] == ["Winter", "Summer"]
    assert "60 of 61 rows read" in client.get(url, params={"sheet": "Summer"}).text
    assert get_json(client.post(f"{API}{url}/import", json={"mapping": preview["mapping"]}))["counts"]["ratings"] == 60


def test_dataset_deletion_removes_only_its_data(client, store):
    other = import_survey(client, to_csv_bytes(simulate_survey_table().assign(teacher=lambda table: table.index % 5)))
    other_files = list_stored_files(store)
    dataset = import_survey(client, name="Obsolete")
    analysis_url = start_analysis(client, dataset)

    client.delete(f"{API}/datasets/{dataset['id']}").raise_for_status()
    assert list_stored_files(store) == other_files
    assert b"Obsolete" not in read_stored_bytes(store)
    assert get_json(client.get(f"{API}/datasets"))["rows"] == [other]
    get_error(client.get(analysis_url), 404)
    get_error(client.delete(f"{API}/datasets/{dataset['id']}"), 404)


def test_stored_report_is_translated_to_request_language(client):
    url = f"{API}/datasets/{import_survey(client)['id']}"
    for language, reason in (("de", "Kopfzeile"), ("en", "header")):
        report = get_json(client.get(url, headers={"Accept-Language": language}))["files"][0]["report"]
        assert report["rows"]["left_out"][0]["reason"] == reason


def test_pseudonyms_are_distinct_per_source_and_linked_across_files(client):
    header = "teacher,student,source,Q1,Q2,Q3\n"
    mapping = MAPPING | {"source": "source", "scale_range": [1, 5]}
    both, later = "A,1,peer,1,2,3\nB,1,pupil,2,3,4\n", "B,1,peer,3,4,5\nA,,self,5,5,5\n"
    dataset = import_survey(client, (header + both).encode(), mapping=mapping)
    dataset = import_survey(client, (header + later).encode(), mapping=mapping, dataset_id=dataset["id"])
    assert (dataset["counts"]["ratings"], dataset["counts"]["raters"]) == (4, 3)


def test_analysis_page_links_to_its_scale(client):
    dataset = import_survey(client, mapping=MAPPING | {"scales": {"A": ["Q1", "Q2"], "B & C": ["Q3"]}})
    started = client.post(f"/datasets/{dataset['id']}/analyses", params={"scale": "B & C"}, data={"models": "gt-grm"})
    assert f'href="/datasets/{dataset["id"]}?scale=B+%26+C"' in started.text
