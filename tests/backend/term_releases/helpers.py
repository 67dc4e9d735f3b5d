"""A faculty of two departments and two terms, whose evaluations have raw figures only, and calls that release it."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import select

from raterlens_backend.publications.pdf_exports import EXPORT_JOB
from raterlens_backend.storage.release_tables import ReleaseStage
from raterlens_backend.storage.tables import Job, get_utc_now
from raterlens_worker.standalone_jobs import run_standalone_job
from tests.backend.evaluations.helpers import finish_evaluations, list_evaluations
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, DORA, MAPPING, draw_course
from tests.server import API, get_json, upload_content

FIRST_TERM, SECOND_TERM = "Spring 2026", "Autumn 2026"
EMIL, FRIDA, GUSTAV = "Emil Brandvold", "Frida Nakashima", "Gustav Okonkwo"
# The teacher, the number of sheets and the department, by course. "Logic" has BRUNO as its second teacher.
COURSES = {
    "Contracts": (ANNA, 10, "Law"),
    "Moot": (ANNA, 3, "Law"),
    "Logic": (ANNA, 9, "Law"),
    "Torts": (BRUNO, 12, "Law"),
    "Equity": (CARLA, 14, "Law"),
    "Trusts": (DORA, 8, "Law"),
    "Algebra": (EMIL, 11, "Maths"),
    "Topology": (FRIDA, 13, "Maths"),
    "Calculus": (GUSTAV, 15, "Maths"),
}
ADDRESSES = {ANNA: "anna@example.org", BRUNO: "bruno@example.org", CARLA: "carla@example.org", EMIL: "emil@example.org"}
QUESTIONS = MAPPING["questions"] | {"Remark": {"kind": "comment", "about": "course"}}
TODAY = get_utc_now().date().isoformat()


def draw_term(term: str, **added_counts: int) -> pd.DataFrame:
    """Return the sheets of COURSES. `added_counts` are the numbers of late sheets by course."""
    tables = [draw_course(name, course, count, term, group) for course, (name, count, group) in COURSES.items()]
    for course, count in added_counts.items():
        name, _count, group = COURSES[course]
        tables.append(draw_course(name, course, count, term, group).assign(Advice="A late comment"))
    table = pd.concat(tables, ignore_index=True)
    team = table.index[table["course"] == "Logic"]
    table.loc[team, ["Co-teachers", "[Teacher 2] Q2"]] = BRUNO, "5"
    table.loc[team[0], ["[Teacher 2] Advice", "Remark"]] = "About the second teacher", "About the team"
    return table.rename(columns={"Q2": "[Teacher 1] Q2", "Advice": "[Teacher 1] Advice"})


def import_term(client, table: pd.DataFrame, **request) -> str:
    upload_id = upload_content(client, table.to_csv(index=False).encode())
    body = {"mapping": MAPPING | {"questions": QUESTIONS}} | request
    return get_json(client.post(f"{API}/uploads/{upload_id}/import", json=body))["id"]


def get_dataset(client) -> dict:
    (row,) = get_json(client.get(f"{API}/datasets"))["rows"]
    return get_json(client.get(f"{API}/datasets/{row['id']}"))


def replace_second_term(client, queue, table: pd.DataFrame) -> None:
    """Replace the second term's file with `table`, and evaluate it."""
    dataset = get_dataset(client)
    import_term(client, table, dataset_id=dataset["id"], replace_import=dataset["files"][-1]["id"])
    finish_evaluations(queue)


def get_evaluation_url(client, term: str = SECOND_TERM) -> str:
    rows = list_evaluations(client, get_dataset(client)["id"])
    return next(
        f"{API}/evaluations/{row['id']}" for row in rows if (row["term_name"], row["state"]) == (term, "finished")
    )


def release_term(client, term: str = SECOND_TERM, **request) -> str:
    """Release `term`, by default to teachers and deans at once, and return the release's id."""
    response = client.post(f"{get_evaluation_url(client, term)}/releases", json={"deans_from": TODAY} | request)
    return get_json(response)["id"]


def run_export_jobs(queue) -> None:
    """Run the queued jobs without forking, which deadlocks in a process that has rendered a PDF. No worker has."""
    with queue.store.transaction() as session:
        job_ids = session.scalars(select(Job.id).filter_by(state="queued", key=EXPORT_JOB)).all()
    for job, _workspace in map(queue.claim_job, job_ids):
        queue.finish_job(job, run_standalone_job(queue.store, job, lambda _fraction: None))


def format_future_day(day_count: int) -> str:
    return (get_utc_now() + timedelta(days=day_count)).date().isoformat()


def advance_stages(store, day_count: int) -> None:
    """Simulate the passage of `day_count` days by backdating all stages."""
    with store.transaction() as session:
        for stage in session.scalars(select(ReleaseStage)):
            stage.opens_at -= timedelta(days=day_count)


def read_course(client, release_id: str, target: str, course: str, suffix: str = ""):
    return client.get(f"{API}/term-reports/{release_id}/course{suffix}", params={"target": target, "course": course})


def list_comment_texts(client, release_id: str, target: str, course: str) -> list[str] | None:
    comments = get_json(read_course(client, release_id, target, course))["comments"]
    return comments and sorted(comment["text"] for comment in comments)
