"""Small exports, and the API calls of a batch."""

import io
import zipfile

import numpy as np
import pandas as pd
from sqlalchemy import func, select

from raterlens_backend.storage.tables import Base
from tests.server import API, get_json

TEACHERS = ["Ada Quill", "Bruno Vantongeren", "Carla Oyelaran"]
STAFF_LIST = b"staff id,name,email\nS1,Ada Quill,ada@example.org\nS9,Zeno Unrated,zeno@example.org\n"
SHEET_COUNT = 24  # of one export
# Tables that an upload or its review may fill.
REQUEST_TABLES = {"accounts", "audit_entries", "batch_files", "batches", "credentials", "jobs", "uploads"}


def build_export(term: str, seed: int = 0) -> pd.DataFrame:
    """Return `SHEET_COUNT` sheets with rater ids, a third of which have a comment that names `term` and `seed`."""
    rng = np.random.default_rng([seed, *term.encode()])
    table = pd.DataFrame(rng.integers(1, 6, (SHEET_COUNT, 3)), columns=["Q1", "Q2", "Q3"])
    comments = [f"Remark {row} of {term}/{seed}: the room is too cold" * (row % 3 == 0) for row in table.index]
    return table.assign(
        teacher=np.repeat(TEACHERS, 8),
        course=np.repeat(["C1", "C2", "C3"], 8),
        term=term,
        rater=[f"matriculation{row % 8}" for row in table.index],
        Comments=comments,
    )


def build_files(*terms: str) -> dict[str, bytes]:
    return {f"{term}.csv": build_export(term).to_csv(index=False).encode() for term in terms}


def build_zip(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def post_files(client, files: dict[str, bytes], url: str = f"{API}/batches", **query):
    return client.post(url, files=[("files", file) for file in files.items()], params=query)


def get_batch_url(batch: dict) -> str:
    return f"{API}/batches/{batch['id']}"


def list_open_questions(batch: dict) -> list[dict]:
    return [each for each in batch["review"]["questions"] if each["answer"] is None and not each["is_optional"]]


def accept_suggestions(client, batch: dict, **answers) -> dict:
    """Answer each open question with its first choice. `answers` are further fields of the request."""
    choices = batch["answers"]["choices"] | {
        each["id"]: each["choices"][0]["id"] for each in list_open_questions(batch)
    }
    return get_json(client.put(f"{get_batch_url(batch)}/answers", json={"choices": choices} | answers))


def review_files(client, files: dict[str, bytes], **query) -> dict:
    """Upload `files`, and return the batch with a review that is ready."""
    batch = accept_suggestions(client, get_json(post_files(client, files, **query)))
    assert batch["review"]["is_ready"], batch["review"]
    return batch


def import_files(client, files: dict[str, bytes], **query) -> dict:
    batch = get_json(client.post(f"{get_batch_url(review_files(client, files, **query))}/import"))
    assert batch["state"] == "imported", batch
    return batch


def get_imported_dataset(client, batch: dict) -> dict:
    return get_json(client.get(f"{API}/datasets/{batch['dataset_id']}"))


def count_imported_rows(store) -> dict[str, int]:
    """Return the row count of each table that has rows, except `REQUEST_TABLES`."""
    tables = [table for table in Base.metadata.sorted_tables if table.name not in {*REQUEST_TABLES, "presences"}]
    with store.transaction() as session:
        counts = {table.name: session.scalar(select(func.count()).select_from(table)) for table in tables}
    return {name: count for name, count in counts.items() if count}
