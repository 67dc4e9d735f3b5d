"""Small surveys with chosen teachers and departments, and their releases without a fit."""

import numpy as np
import pandas as pd

from tests.server import API, get_json, import_survey
from tests.stub_analysis import install_unfitted_analysis

ITEMS = ["Q1", "Q2", "Q3"]
SHEET_COUNT = 8  # per teacher
MAPPING = {role: role for role in ("course", "term", "department")} | {
    "target": "teacher",
    "items": ITEMS,
    "scale_range": [1, 5],
    "keep_direction": ITEMS,
}


def draw_survey(departments: dict[str, str], term: str = "Spring 2026", seed: int = 1) -> pd.DataFrame:
    """Return SHEET_COUNT sheets for each teacher in `departments`, which holds their department."""
    teachers = np.repeat(list(departments), SHEET_COUNT)
    answers = np.random.default_rng(seed).choice([3, 4, 5], (len(teachers), len(ITEMS)))
    table = pd.DataFrame(answers, columns=ITEMS).assign(teacher=teachers, term=term)
    return table.assign(department=table["teacher"].map(departments), course="Course of " + table["teacher"])


def import_table(client, table: pd.DataFrame, mapping: dict | None = None, **request) -> str:
    """Import `table` with the fields of `mapping` added to MAPPING, and return the id of the data set."""
    return import_survey(client, table.to_csv(index=False).encode(), mapping=MAPPING | (mapping or {}), **request)["id"]


def release_dataset(client, store, dataset_id: str, scale: str | None = None) -> str:
    analysis = install_unfitted_analysis(store, dataset_id, scale)
    return get_json(client.post(f"{API}/analyses/{analysis.id}/releases", json={}))["id"]


def release_survey(client, store, departments: dict[str, str], **options) -> str:
    """Release a new data set, drawn with the `options` of `draw_survey`, and return the id of the release."""
    return release_dataset(client, store, import_table(client, draw_survey(departments, **options)))


def list_readable_targets(client) -> dict[str, set[str]]:
    """Return the labels that the client's account can read, by release id."""
    return {
        release["id"]: {row["name"] for row in get_json(client.get(f"{API}/reports/{release['id']}/targets"))["rows"]}
        for release in get_json(client.get(f"{API}/reports"))["rows"]
    }
