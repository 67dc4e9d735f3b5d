"""Small terms whose evaluations finish without a fit, and the API calls that read them."""

import pandas as pd

from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.jobs.evaluation_jobs import delete_superseded_evaluations, start_waiting_evaluation
from tests.backend.helpers import drain_queue
from tests.backend.people.helpers import ANNA, draw_colleagues, draw_course, import_courses
from tests.server import API, get_json

FIRST, SECOND, THIRD = "Spring 2025", "Autumn 2025", "Spring 2026"


def draw_term(term: str, teacher: str = ANNA, sheet_count: int = 10) -> pd.DataFrame:
    return pd.concat([draw_course(teacher, "Contracts", sheet_count, term), draw_colleagues(term)])


def import_evaluated_terms(client, queue, *tables: pd.DataFrame) -> str:
    """Import each of `tables` as a file of one new data set, evaluate each term, and return the data set's id."""
    dataset_id = import_courses(client, tables[0])
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    for table in tables[1:]:
        import_courses(client, table, dataset_id=dataset_id)
    finish_evaluations(queue)
    return dataset_id


def finish_evaluations(queue, term_count: int = 1) -> None:
    """Run the jobs of up to `term_count` waiting terms, failing every fit, and then the sweeper's clean-up."""
    for _ in range(term_count):
        start_waiting_evaluation(queue)
        drain_queue(queue, fail_models=True)
    delete_superseded_evaluations(queue.store)
    erase_deleted_data(queue.store)


def list_evaluations(client, dataset_id: str) -> list[dict]:
    return get_json(client.get(f"{API}/datasets/{dataset_id}/evaluations"))["rows"]


def list_states(client, dataset_id: str) -> list[tuple[str, str]]:
    return [(each["term_name"], each["state"]) for each in list_evaluations(client, dataset_id)]


def get_outdated_reasons(client, dataset_id: str) -> dict[str, list[str]]:
    """Return the reasons of each term's finished evaluation, by the term's name."""
    finished = [each for each in list_evaluations(client, dataset_id) if each["state"] == "finished"]
    assert all(each["outdated"] == bool(each["outdated_reasons"]) for each in finished)
    return {each["term_name"]: each["outdated_reasons"] for each in finished}


def list_run_directories(store) -> set[str]:
    return {path.name for path in store.directory.datasets.glob("*/analyses/*")}
