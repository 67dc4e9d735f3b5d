"""Imports fill the directory, and deletions empty it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import event, update

from raterlens_backend.analyses.example import save_simulated_dataset
from raterlens_backend.directory.departments import list_departments
from raterlens_backend.directory.names import SearchQuery
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import, get_utc_now
from tests.accounts import dump_database
from tests.backend.directory.helpers import (
    ADA,
    AUTUMN,
    BRUNO,
    CARLA,
    SPRING,
    build_sheets,
    find_url,
    import_sheets,
    import_terms,
    list_names,
    list_rows,
    load_stored_ratings,
    store_lists,
    summarize_offerings,
)
from tests.backend.helpers import on_both_databases
from tests.postgres import create_database
from tests.server import API, get_json


def get_offering_ids(client) -> dict[tuple, str]:
    rows = list_rows(client, "offerings")
    return {(row["term"]["name"], row["course"], row["teachers"][0]["name"]): row["id"] for row in rows}


def get_import_ids(client, dataset_id: str) -> list[str]:
    return [file["id"] for file in get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]]


@on_both_databases
def test_import_fills_the_directory(client):
    sheets = pd.concat([build_sheets(AUTUMN, [("C1", ADA, "Law"), ("C1", BRUNO, "Law")]), build_sheets(SPRING)])
    import_sheets(client, sheets)

    stored = {
        (
            row["term"]["name"],
            row["course"],
            teacher["name"],
            row["title"],
            row["department"]["name"],
            programme["name"],
        ): (
            row["sheet_count"],
            row["response_rate"],
        )
        for row in list_rows(client, "offerings")
        for teacher in row["teachers"]
        for programme in row["programmes"]
    }
    counts = sheets.groupby(["term", "course", "teacher", "title", "department", "programme"]).size()
    assert stored == {key: (count, count / 20) for key, count in counts.items()}
    terms = [(row["name"], row["position"], row["sheet_count"]) for row in list_rows(client, "terms")]
    assert terms == [(AUTUMN, 1, 13), (SPRING, 0, 21)]
    departments = [
        (row["name"], row["person_count"], row["offering_count"]) for row in list_rows(client, "departments")
    ]
    assert departments == [("Art", 1, 1), ("Law", 2, 4)]


@on_both_databases
def test_offerings_are_searched_filtered_and_paginated(client):
    import_terms(client, SPRING, AUTUMN)
    term_id, programme_id = (list_rows(client, path)[0]["id"] for path in ("terms", "programmes"))

    def list_courses(**query) -> list[str]:
        return [row["course"] for row in list_rows(client, "offerings", **query)]

    assert list_courses(search="özel ABOUT") == list_courses(programme_id=programme_id) == ["C3", "C3"]
    assert list_courses(search="quill", term_id=term_id) == ["C1"]
    assert list_courses(search="%") == list_courses(search="_") == list_courses(has_sheets=False) == []
    assert list_courses(course_type="Seminar") == list_courses(page=10**30) == []
    assert list_courses(size=4, page=2, search="\0") == ["C2", "C3"]


@on_both_databases
def test_offering_ids_and_details_survive_revisions(client):
    dataset_id = import_sheets(client, build_sheets())
    original = get_offering_ids(client)
    import_sheets(client, build_sheets(AUTUMN), dataset_id=dataset_id)
    assert original.items() < get_offering_ids(client).items()

    corrected = build_sheets(courses=[("C1", "Dora Stand-In", "Law"), ("C2", BRUNO, "Law")], seed=1)
    import_sheets(client, corrected, dataset_id=dataset_id, replace_import=get_import_ids(client, dataset_id)[0])
    client.delete(f"{API}/datasets/{dataset_id}/imports/{get_import_ids(client, dataset_id)[0]}").raise_for_status()

    assert get_offering_ids(client) == {
        (SPRING, "C1", "Dora Stand-In"): original[SPRING, "C1", ADA],
        (SPRING, "C2", BRUNO): original[SPRING, "C2", BRUNO],
    }
    assert [row["title"] for row in list_rows(client, "offerings")] == ["About C1", "About C2"]
    assert [list_names(client, path) for path in ("terms", "departments", "programmes")] == [
        [SPRING],
        ["Law"],
        ["BA Law"],
    ]


def test_data_sets_share_a_term_in_any_notation_but_a_department_only_in_the_same(client):
    import_terms(client, "WS 24/25")
    import_sheets(client, build_sheets("WiSe 2024/25", [("C8", ADA, "LAW"), ("C9", BRUNO, "Art")]))
    import_terms(client, "SoSe 2024")
    terms = [(row["name"], row["imported_spellings"], row["offering_count"]) for row in list_rows(client, "terms")]
    assert terms == [("WS 24/25", ["WiSe 2024/25"], 5), ("SoSe 2024", [], 3)]
    assert list_names(client, "departments") == ["Art", "LAW", "Law"]


@pytest.mark.parametrize("seed", range(3))
def test_order_of_terms_agrees_with_every_data_set(client, seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(["Alpha", "Bravo", "Charlie", "Delta", "Echo"]).tolist()
    orders = [[truth[index] for index in sorted(rng.choice(5, 3, replace=False))] for _ in range(4)]
    for order in orders:
        import_terms(client, *order, mapping={"term_order": order})
    positions = {row["name"]: row["position"] for row in list_rows(client, "terms")}
    assert all(positions[first] < positions[second] for order in orders for first, second in pairwise(order))


def test_contradicting_order_is_shown_until_the_office_applies_its_own(client, store):
    import_terms(client, "Alpha", "Bravo", mapping={"term_order": ["Bravo", "Alpha"]})
    other_id = import_terms(client, "Alpha", "Bravo", mapping={"term_order": ["Alpha", "Bravo"]}, name="Pilot")
    assert list_names(client, "terms") == ["Alpha", "Bravo"]
    assert "in another order: Pilot." in client.get("/terms").text
    assert "another order" not in client.post("/terms/order").raise_for_status().text
    assert load_stored_ratings(store, other_id).terms_in_time_order == ["Bravo", "Alpha"]


@on_both_databases
def test_deleting_a_data_set_removes_what_only_it_supplied(client, store):
    import_sheets(client, build_sheets(courses=[("C1", ADA, "Law"), ("C7", "Dora Stand-In", "Law")]))
    store_lists(store, courses=[{"code": "C3", "term": AUTUMN, "course_type": "Seminar", "teachers": ["Emil Listed"]}])
    dataset_id = import_terms(client, SPRING, AUTUMN, "Spring 2027")
    client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()

    assert summarize_offerings(client, "title", "course_type") == [
        ("C1", [ADA], 6, "About C1", "Lecture"),
        ("C3", ["Emil Listed"], 0, None, "Seminar"),
        ("C7", ["Dora Stand-In"], 7, "About C7", "Lecture"),
    ]
    assert list_names(client, "terms") == [AUTUMN, SPRING]
    content = str(dump_database(store))
    assert [text for text in (BRUNO, "Carla", "'Art'", "BA Art", "About C3", "Spring 2027") if text in content] == []
    assert "BA Law" in content


def test_simulated_data_set_from_no_file_has_no_records(client, store):
    imported_id = import_sheets(client, build_sheets())
    ratings = replace(load_stored_ratings(store, imported_id), imports=(), import_codes=None)
    client.delete(f"{API}/datasets/{imported_id}").raise_for_status()
    dataset_id = save_simulated_dataset(store, "Example", ratings)
    store.migrate()
    assert [list_rows(client, path) for path in ("terms", "departments", "programmes", "offerings")] == [[]] * 4
    assert load_stored_ratings(store, dataset_id).term.labels == (SPRING,)


def test_offerings_outlive_their_sheets(client, store):
    dataset_id = import_sheets(client, build_sheets())
    with store.transaction() as session:
        session.execute(update(Import).values(created_at=get_utc_now() - timedelta(days=100)))
    late = build_sheets(courses=[("C1", ADA, "Law"), ("C4", BRUNO, "Law")], seed=1)
    import_sheets(client, late, dataset_id=dataset_id, recurring="add")
    expected = [("C1", [ADA], 12), ("C2", [BRUNO], 7), ("C3", [CARLA], 8), ("C4", [BRUNO], 7)]
    assert summarize_offerings(client) == expected

    client.put(f"{API}/retention", json={"sheet_months": 1, "delete_overdue": True}).raise_for_status()
    enforce_retention(store)
    assert load_stored_ratings(store, dataset_id).size == len(late)
    client.patch(find_url(client, "terms", SPRING), json={"name": "Summer 2026"}).raise_for_status()
    assert summarize_offerings(client) == expected


@on_both_databases
def test_concurrent_imports_share_their_new_records(client):
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(lambda seed: import_sheets(client, build_sheets(seed=seed)), range(3)))
    assert [(row["name"], row["offering_count"]) for row in list_rows(client, "terms")] == [(SPRING, 9)]
    assert list_names(client, "departments") == ["Art", "Law"]


@on_both_databases
def test_backup_restores_faculties_in_any_order_of_ids(client, store, tmp_path, database_url, request):
    faculties = {f"Level {level + 1}": f"Level {level}" for level in range(12)}
    store_lists(store, [{"name": ADA, "departments": list(faculties), "faculties": faculties}])
    create_backup(store, tmp_path / "backup.zip")
    url = database_url and create_database(request.getfixturevalue("postgres_socket_directory"))
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=url))
    restore_backup(restored, tmp_path / "backup.zip")
    departments = list_departments(restored, SearchQuery()).rows
    assert {row.name: row.parent.name for row in departments if row.parent} == faculties


def test_statement_count_does_not_grow_with_the_offerings(client, store):
    statements, counts = [], []
    event.listen(store.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    for size in (3, 30):
        courses = [(f"C{size}-{index}", f"T{size}-{index}", f"D{size}-{index}") for index in range(size)]
        term, statements[:] = f"Spring {2000 + size}", []
        import_sheets(client, build_sheets(term, courses))
        entries = [{"code": code, "term": term, "title": "New", "teachers": [name]} for code, name, _ in courses]
        store_lists(store, [{"name": f"Person {name}", "staff_id": name} for _, name, _ in courses], entries)
        assert len(list_rows(client, "offerings", search="New person", size=size)) == size
        counts.append(len(statements))
    assert counts[1] < counts[0] + 10
