"""A small export with every kind of question, in which 1 is best, and helpers that import it."""

from datetime import timedelta

import numpy as np
import pandas as pd

from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.storage.tables import Import
from tests.server import API, get_json, import_survey

WINTER, SUMMER = "WS 24/25", "SoSe 2025"
ANNA, BEN, CLARA, DORA = "Anna Becker", "Ben Wagner", "Clara Özdemir", "Dora Klein"
STRUCTURE, CONFUSING, EXPLAINS, OVERALL = "Well structured", "Confusing", "Explains clearly", "Overall"
PACE, WORKLOAD, REASON, INTEREST, REMARKS = "Pace", "Workload", "Reason", "Prior interest", "Remarks"
BLOCKS = [f"[Teacher {number}] {EXPLAINS}" for number in (1, 2)]
# (code, title, type, department, programme, enrolment, first teacher, second teacher, sheet count)
OFFERINGS = [
    ("PSY-1", "Statistics", "Lecture", "Psychology", "BSc", 40, ANNA, "", 20),
    ("PSY-2", "Theory", "Lecture", "Psychology", "MSc", 30, ANNA, BEN, 12),
    ("PSY-2", "Theory", "Lecture", "Psychology", "MSc", 6, CLARA, "", 8),  # a parallel group
    ("BIO-1", "Cells", "Seminar", "Biology", "BSc", None, DORA, "", 3),
]
MAPPING = {
    "target": ["Teacher"],
    "course": "Code",
    "term": "Term",
    "department": "Department",
    "enrolment": "Enrolled",
    "course_title": "Title",
    "course_type": "Type",
    "programme": "Programme",
    "items": [STRUCTURE, CONFUSING, EXPLAINS, OVERALL],
    "scales": {"Structure": [STRUCTURE, CONFUSING], "Teaching": [EXPLAINS]},
    "reverse": [CONFUSING],
    "low_is_best": True,
    "scale_range": [1, 5],
    "questions": {
        STRUCTURE: {"about": "course", "labels": ["agree", "", "", "", "disagree"]},
        CONFUSING: {"about": "course"},
        EXPLAINS: {"about": "teacher"},
        OVERALL: {"kind": "single_rating", "about": "course", "text": "Overall, the course is good."},
        PACE: {"kind": "bipolar", "about": "course", "labels": ["too slow", "", "right", "", "too fast"]},
        WORKLOAD: {"kind": "number", "about": "course"},
        REASON: {"kind": "choice", "about": "course"},
        INTEREST: {"kind": "background", "about": "course", "scale_range": [1, 5]},
        REMARKS: {"kind": "comment", "about": "course", "text": "What else?"},
    },
}


def simulate_sheets(term: str = WINTER, seed: int = 1, offerings=OFFERINGS) -> pd.DataFrame:
    """Return a row per sheet. Every second sheet has a comment, which is unique among all terms and seeds."""
    rng = np.random.default_rng(seed)
    names = ["Code", "Title", "Type", "Department", "Programme", "Enrolled", "Teacher", "Secondary instructors"]
    sheets = pd.DataFrame([row[:-1] for row in offerings for _ in range(row[-1])], columns=names).assign(Term=term)
    quality = rng.integers(1, 5, len(sheets))
    for name in (STRUCTURE, CONFUSING, *BLOCKS, OVERALL):
        sheets[name] = np.clip(quality + rng.integers(-1, 2, len(sheets)), 1, 5)
    sheets[CONFUSING] = 6 - sheets[CONFUSING]
    sheets[BLOCKS[1]] = sheets[BLOCKS[1]].astype("Int64").where(sheets["Secondary instructors"] != "")
    sheets[OVERALL] = sheets[OVERALL].astype("Int64").mask(sheets.index % 7 == 0)
    sheets[PACE], sheets[INTEREST] = rng.integers(1, 6, (2, len(sheets)))
    sheets[WORKLOAD] = rng.integers(0, 30, len(sheets)) / 2
    sheets[REASON] = rng.choice(["Compulsory", "Interest", "Timetable"], len(sheets))
    sheets[REMARKS] = [f"Remark {seed}-{row:03d} of {term}." if row % 2 else "" for row in sheets.index]
    return sheets.astype({"Enrolled": "Int64"})


def import_sheets(client, sheets: pd.DataFrame, mapping_changes: dict | None = None, **request) -> dict:
    """Import `sheets` as a single file, and return the data set."""
    mapping = MAPPING | (mapping_changes or {})
    return import_survey(client, sheets.to_csv(index=False).encode(), mapping=mapping, **request)


def find_term_id(client, name: str = WINTER) -> str:
    return next(term["id"] for term in get_json(client.get(f"{API}/terms"))["rows"] if term["name"] == name)


def find_offering_id(client, course: str, teacher: str, term: str = WINTER) -> str:
    query = {"term_id": find_term_id(client, term), "search": f"{course} {teacher}"}
    (offering,) = get_json(client.get(f"{API}/offerings", params=query))["rows"]
    return offering["id"]


def list_comments(client, **query) -> list[dict]:
    return get_json(client.get(f"{API}/comments", params={"size": 1000} | query))["rows"]


def expire_sheets(client, store, import_id: str) -> None:
    """Let the sheets of `import_id` pass their retention period."""
    with store.transaction() as session:
        session.get(Import, import_id).created_at -= timedelta(days=100)
    get_json(client.put(f"{API}/retention", json={"sheet_months": 1, "delete_overdue": True}))
    enforce_retention(store)


def upload_course_list(client, term: str) -> None:
    """Import a course list with one offering of `term`, for which no export has sheets."""
    content = f"term,course_code,title,enrolment\n{term},CHE-1,Chemistry,50\n".encode()
    batch = get_json(client.post(f"{API}/batches", files={"files": ("courses.csv", content)}))
    assert get_json(client.post(f"{API}/batches/{batch['id']}/import"))["state"] == "imported"
