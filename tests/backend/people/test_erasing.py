"""Erasing a person."""

from raterlens.data import quote_text
from raterlens.publication import ReleaseFile
from raterlens.publication.archive import TARGETS_PER_PART
from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.people import erasing
from raterlens_backend.people.stored_mappings import Redaction
from tests.backend.batches.helpers import post_files
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    CARLA,
    DORA,
    apply_change,
    draw_colleagues,
    draw_course,
    find_copies,
    find_person,
    import_courses,
    import_team_course,
    list_comments,
    list_people,
    read_report,
    summarize_ratings,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json, upload_content

SURNAME, ALIAS, STAFF_ID, EMAIL = "Quillfeather", "Anna Maidenname", "STAFF-4711", "aq@example.org"


def erase_person(client, target=ANNA):
    return apply_change(client, find_person(client, target), "erase")


@on_both_databases
def test_erasure_leaves_no_copy_and_keeps_the_colleagues(client, store, create_client_with_role):
    team_id = import_team_course(client, DORA, ANNA)
    tables = draw_course(ALIAS, "Rhetoric", 7, AUTUMN), draw_course(ANNA, "Ethics", 6, AUTUMN), draw_colleagues(AUTUMN)
    datasets = [team_id, import_courses(client, *tables, mapping={"target_aliases": {ALIAS: ANNA}})]
    releases = [release_dataset(client, store, dataset_id) for dataset_id in datasets]
    anna, dora = (create_client_with_role("teacher", target=name) for name in (ANNA, DORA))
    client.patch(f"{API}/people/{find_person(client, ANNA)['id']}", json={"staff_id": STAFF_ID, "email": EMAIL})
    read_report(anna, releases[0], ANNA).raise_for_status()
    export = draw_course(ANNA, "Tax").to_csv(index=False).encode()
    upload_content(client, export)
    get_json(post_files(client, {"later.csv": export}))
    reports = [(releases[0], DORA), (releases[0], BRUNO), (releases[1], CARLA)]
    reports_before = [get_json(read_report(client, *report)) for report in reports]
    ratings_before = [summarize_ratings(store, dataset_id) for dataset_id in datasets]
    texts = (SURNAME, ALIAS, STAFF_ID, EMAIL, "About the second", "Rhetoric")
    assert all(find_copies(store, text) for text in texts)

    preview = erase_person(client)
    assert find_copies(store, *texts) == []
    counts = ("sheet_count", "offering_count", "comment_count", "deleted_upload_count", "deleted_disclosure_count")
    assert [preview[name] for name in counts] == [10 + 7 + 6, 3, 4, 4, 1]
    assert (len(preview["deleted_analyses"]), [row["is_removed"] for row in preview["reports"]]) == (2, [True] * 2)
    assert [account["person_after"] for account in preview["accounts"]] == [None]
    assert "backups" in preview["notes"][-1]
    for dataset_id, before in zip(datasets, ratings_before, strict=True):
        assert summarize_ratings(store, dataset_id) == {name: sums for name, sums in before.items() if name != ANNA}
    assert [get_json(read_report(client, *report)) for report in reports] == reports_before
    assert (list_readable_targets(anna), list_readable_targets(dora)) == ({}, {releases[0]: {DORA}})
    get_error(read_report(client, releases[0], ANNA), 404)
    assert list_comments(client, find_person(client, DORA)) == ["About Logic", "About the team"]
    for path in ("department.pdf", "tables.zip"):
        client.get(f"{API}/reports/{releases[0]}/{path}").raise_for_status()
    assert get_json(read_report(client, release_dataset(client, store, team_id), DORA))["result"]["ratings"] == 10


def test_namesake_and_short_ids_are_not_damaged(client, store):
    tables = draw_course("1", "Logic").assign(name=ANNA), draw_course("2", "Ethics").assign(name=ANNA)
    mapping = {"target_name": "name", "shared_names": "different", "item_options": {"Q1": {"missing": ["1"]}}}
    dataset_id = import_courses(client, *tables, mapping=mapping)
    (before,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    erase_person(client, "1")
    (after,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    assert after["mapping"] | {"target_aliases": {}} == before["mapping"] | {"target_aliases": {}}
    assert [(row["target"], row["name"]) for row in list_people(client)] == [("2", ANNA)]


def test_copies_in_analyses_and_releases_are_erased_after_the_import_was_removed(client, store):
    dataset_id = import_courses(client, draw_colleagues())
    import_courses(client, draw_course(ANNA, "Logic"), dataset_id=dataset_id)
    release_dataset(client, store, dataset_id)
    file = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"][1]
    client.delete(f"{API}/datasets/{dataset_id}/imports/{file['id']}").raise_for_status()
    assert len(erase_person(client)["deleted_analyses"]) == 1
    assert find_copies(store, SURNAME) == []


def test_dataset_that_rates_nobody_else_is_deleted(client, store):
    dataset_id = import_courses(client, draw_course(ANNA, "Logic"))
    assert [row["id"] for row in erase_person(client)["deleted_datasets"]] == [dataset_id]
    get_error(client.get(f"{API}/datasets/{dataset_id}"), 404)
    assert find_copies(store, SURNAME) == []


def test_dataset_without_other_sheets_stays_for_the_reports_of_colleagues(client, store):
    dataset_id = import_courses(client, draw_colleagues())
    release_id = release_dataset(client, store, dataset_id)
    (file,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    import_courses(client, draw_course(ANNA, "Logic"), dataset_id=dataset_id, replace_import=file["id"])
    assert erase_person(client)["deleted_datasets"] == []
    assert find_copies(store, SURNAME) == []
    assert get_json(client.get(f"{API}/datasets/{dataset_id}"))["counts"]["ratings"] == 0
    read_report(client, release_id, BRUNO).raise_for_status()


def test_totals_do_not_disclose_a_closed_report_after_its_erasure(client, store):
    others = draw_colleagues(), draw_course(DORA, "Tax")
    dataset_id = import_courses(client, draw_course(ANNA, "Logic"), *others)
    first = release_dataset(client, store, dataset_id)
    import_courses(client, draw_course(ANNA, "Ethics", 1), dataset_id=dataset_id)
    second = release_dataset(client, store, dataset_id)
    erase_person(client)
    totals = [
        get_json(client.get(f"{API}/reports/{key}/department", params={"department": "Law"}))["result"]
        for key in (first, second)
    ]
    assert (totals[0], totals[1]["ratings"]) == ({"withheld": "later_release"}, 47)


def test_interrupted_erasure_is_completed_by_the_next_sweep(client, store, monkeypatch):
    release_dataset(client, store, import_courses(client, draw_course(ANNA, "Logic"), draw_colleagues()))
    monkeypatch.setattr(erasing, "erase_deleted_data", lambda store: None)
    erase_person(client)
    assert find_copies(store, SURNAME)
    erase_deleted_data(store)
    assert find_copies(store, SURNAME) == []


def test_reports_keep_their_owners_when_a_release_has_several_parts(client, store):
    labels = [f"T{number:02}" for number in range(TARGETS_PER_PART + 2)]
    dataset_id = import_courses(client, *(draw_course(label, f"C{label}", 5 + int(label[1:])) for label in labels))
    release_dataset(client, store, dataset_id)
    release_file = ReleaseFile(*store.directory.datasets.glob("*/releases/*"))
    expected = list(release_file.read_targets(labels[1:])), release_file.read_disclosures(labels[1:])
    erase_person(client, labels[0])
    redacted = ReleaseFile(*store.directory.datasets.glob("*/releases/*"))
    assert (list(redacted.read_targets(redacted.target_departments)), redacted.read_disclosures(labels[1:])) == expected


def test_redaction_removes_quoted_ids_and_names_but_keeps_questions_and_other_values():
    redaction = Redaction(frozenset(["12"]), frozenset(["12", ANNA]), frozenset([ANNA]))
    question = f"{ANNA} explains well"
    mapping = {"target": ["id"], "items": [question], "missing": ["12"], "target_aliases": {"A.": "12", "B.": "13"}}
    redacted = redaction.redact_mapping(mapping | {"exclude": {"id": ["12", "14"], "room": ["12"]}})
    assert redacted == mapping | {"target_aliases": {"B.": "13"}, "exclude": {"id": ["14"], "room": ["12"]}}
    warnings = [{"en": f"{quote_text('12')} has few ratings."}, {"en": "12 rows are blank."}]
    report = {"items": {question: {}}, "columns": [f"Score of {ANNA}", question], "warnings": warnings}
    expected = report | {"columns": ["Score of […]", question], "warnings": warnings[1:]}
    assert redaction.redact_report(report, mapping) == expected
