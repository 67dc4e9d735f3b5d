"""Small exports and lists, and the API calls of the directory."""

import numpy as np
import pandas as pd

from raterlens.batches import CourseEntry, StaffEntry
from raterlens_backend.datasets.management import get_dataset, load_dataset_ratings
from raterlens_backend.directory.course_lists import store_courses
from raterlens_backend.directory.staff_lists import store_staff
from tests.backend.released_terms import ITEMS, import_table
from tests.server import API, get_json

ADA, BRUNO, CARLA = "Ada Quill", "Bruno Vantongeren", "Carla Özel"
SPRING, AUTUMN = "Spring 2026", "Autumn 2026"
DETAILS = {"course_title": "title", "course_type": "type", "programme": "programme", "enrolment": "enrolment"}
COURSES = [("C1", ADA, "Law"), ("C2", BRUNO, "Law"), ("C3", CARLA, "Art")]


def build_sheets(term: str = SPRING, courses=COURSES, seed: int = 0) -> pd.DataFrame:
    """Return 6 sheets for the first of `courses`, which are (code, teacher, department), 7 for the next, and so on."""
    rows = [course for index, course in enumerate(courses) for _ in range(6 + index)]
    table = pd.DataFrame(rows, columns=["course", "teacher", "department"]).assign(term=term, type="Lecture")
    table[ITEMS] = np.random.default_rng([seed, *term.encode()]).integers(1, 6, (len(table), len(ITEMS)))
    return table.assign(title="About " + table.course, programme="BA " + table.department, enrolment=20)


def import_sheets(client, table: pd.DataFrame, mapping: dict | None = None, **request) -> str:
    return import_table(client, table, DETAILS | (mapping or {}), **request)


def import_terms(client, *terms: str, **options) -> str:
    return import_sheets(client, pd.concat([build_sheets(term) for term in terms]), **options)


def store_lists(store, staff=(), courses=(), dataset_id: str | None = None) -> None:
    """Store `staff` and `courses`, which are dictionaries with the fields of the entries."""
    with store.transaction() as session:
        store_staff(session, [StaffEntry(**entry) for entry in staff], dataset_id)
        store_courses(session, [CourseEntry(**entry) for entry in courses], dataset_id)


def list_rows(client, path: str, **query) -> list[dict]:
    return get_json(client.get(f"{API}/{path}", params={"size": 1000} | query))["rows"]


def list_names(client, path: str, **query) -> list[str]:
    return [row["name"] for row in list_rows(client, path, **query)]


def find_id(client, path: str, name: str) -> str:
    (row,) = (row for row in list_rows(client, path) if name == row.get("name", row.get("course")))
    return row["id"]


def find_url(client, path: str, name: str) -> str:
    """Return the API's URL of the row with the name or course code `name`."""
    return f"{API}/{path}/{find_id(client, path, name)}"


def summarize_offerings(client, *fields: str, **query) -> list[tuple]:
    """Return (course, names of the teachers, sheet count, *fields) of each offering, sorted by the first three."""
    rows = [
        (row["course"], [teacher["name"] for teacher in row["teachers"]], row["sheet_count"], *map(row.get, fields))
        for row in list_rows(client, "offerings", **query)
    ]
    return sorted(rows, key=lambda row: row[:3])


def load_stored_ratings(store, dataset_id: str):
    return load_dataset_ratings(store, get_dataset(store, dataset_id))
