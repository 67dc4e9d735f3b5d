"""A small faculty with comments and a team course, and the API calls that change its people."""

import zipfile

import numpy as np
import pandas as pd

from raterlens_backend.datasets.management import get_dataset, load_dataset_ratings
from raterlens_backend.storage.data_directory import list_tree_files
from tests.accounts import dump_database
from tests.byte_search import find_files_containing
from tests.server import API, get_json, import_survey

SPRING, AUTUMN = "Spring 2026", "Autumn 2026"
ITEMS = ["Q1", "Q2"]
ANNA, BRUNO, CARLA, DORA = "Anna Quillfeather", "Bruno Vantongeren", "Carla Oyelaran", "Dora Zwickelbach"
MAPPING = {role: role for role in ("course", "term", "department")} | {
    "target": "teacher",
    "items": ITEMS,
    "scale_range": [1, 5],
    "keep_direction": ITEMS,
    "questions": {"Advice": {"kind": "comment"}},
}


def draw_course(teacher, course, sheet_count=10, term=SPRING, department="Law"):
    """Return the sheets of one offering. The first has the comment "About `course`"."""
    generator = np.random.default_rng([sheet_count, *f"{course}{term}".encode()])
    table = pd.DataFrame(
        generator.choice([2, 3, 4, 5], (sheet_count, len(ITEMS)), p=[0.1, 0.3, 0.3, 0.3]), columns=ITEMS
    )
    comments = [f"About {course}", *[""] * (sheet_count - 1)]
    return table.assign(teacher=teacher, course=course, term=term, department=department, Advice=comments)


def draw_colleagues(term=SPRING):
    return pd.concat([draw_course(BRUNO, "Torts", 12, term), draw_course(CARLA, "Equity", 14, term)])


def import_courses(client, *tables, mapping=None, **request):
    content = pd.concat(tables).to_csv(index=False).encode()
    return import_survey(client, content, mapping=MAPPING | (mapping or {}), **request)["id"]


def import_team_course(client, first, second):
    """Import "Logic", which has a block for each of two teachers, beside the colleagues' courses."""
    team = draw_course(first, "Logic").assign(**{"Co-teachers": second, "Remark": ["About the team", *[""] * 9]})
    team["[Teacher 2] Q2"], team["[Teacher 2] Advice"] = 5, ["About the second", *[""] * 9]
    table = pd.concat([team, draw_colleagues()])
    table = table.rename(columns={"Q2": "[Teacher 1] Q2", "Advice": "[Teacher 1] Advice"})
    questions = MAPPING["questions"] | {"Remark": {"kind": "comment", "about": "course"}}
    return import_courses(client, table, mapping={"questions": questions})


def list_people(client, search=""):
    return get_json(client.get(f"{API}/people", params={"search": search, "size": 100}))["rows"]


def find_person(client, target):
    """Return the only person whose target id is `target`, with all details."""
    (person,) = [row for row in list_people(client, target) if row["target"] == target]
    return get_json(client.get(f"{API}/people/{person['id']}"))


def select_offerings(person, *courses):
    return [offering["id"] for offering in person["offerings"] if offering["course"] in courses]


def post_dry_run(client, person, action, **body):
    return client.post(f"{API}/people/{person['id']}/{action}/dry-run", json=body)


def post_change(client, person, action, preview, **body):
    return client.post(f"{API}/people/{person['id']}/{action}", json=body | {"fingerprint": preview["fingerprint"]})


def apply_change(client, person, action, **body):
    """Preview and confirm a change, and return the preview."""
    preview = get_json(post_dry_run(client, person, action, **body))
    response = post_change(client, person, action, preview, **body)
    assert response.is_success, response.text
    return preview


def list_comments(client, person):
    rows = get_json(client.get(f"{API}/comments", params={"person_id": person["id"]}))["rows"]
    return sorted(row["text"] for row in rows)


def read_report(client, release_id, target):
    return client.get(f"{API}/reports/{release_id}/target", params={"target": target})


def summarize_ratings(store, dataset_id):
    """Return the stored number of ratings and the sum of their answers, by display name."""
    ratings = load_dataset_ratings(store, get_dataset(store, dataset_id))
    names = np.array(list(ratings.target.display_names.values()))[ratings.target.codes]
    return summarize_table(pd.DataFrame(ratings.compute_scores(), columns=ITEMS).assign(teacher=names))


def summarize_table(*tables):
    groups = pd.concat(tables).groupby("teacher")
    return {teacher: (len(rows), rows[ITEMS].to_numpy().sum()) for teacher, rows in groups}


def dump_state(store):
    """Return the rows and files that a change of people may modify."""
    tables = ("people", "targets", "datasets", "imports", "offering_teachers", "comment_subjects", "analyses")
    files = list_tree_files(store.directory.datasets)
    return dump_database(store, *tables, "releases", "release_targets", "shared_reports", "opened_reports"), files


def find_copies(store, *texts):
    """Return the files and compressed archive entries that contain one of `texts`, and "database" if a row does."""
    copies = [str(path) for path in find_files_containing(store, list(texts))]
    for path in filter(zipfile.is_zipfile, list_tree_files(store.directory.datasets)):
        with zipfile.ZipFile(path) as archive:
            contents = {name: archive.read(name) for name in archive.namelist()}
        copies += [f"{path}:{name}" for name in contents if any(text.encode() in contents[name] for text in texts)]
    return copies + ["database"] * any(text in dump_database(store) for text in texts)
