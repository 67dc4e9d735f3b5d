"""In team-taught courses, no route gives a teacher a colleague's block or any comment."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select

from raterlens_backend.storage.tables import Base
from tests.accounts import add_account, create_api_client
from tests.backend.batches.test_faculty import import_paths, melt_answers, read_exports
from tests.backend.people.helpers import apply_change
from tests.backend.populated_store import list_routes
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.presentation.outputs import extract_pdf_text, read_worksheets, read_zip_entries
from tests.server import API, get_json, import_survey

READER, COLLEAGUES = "Lena Fischer", ["Peter Wagner", "Sara Yilmaz"]
BLOCK_COLUMNS = ["[Teacher 1] Clear", "[Teacher 2] Clear"]
SHEET_COUNT = 12  # per course
MAPPING = {
    "target": "Teacher",
    "course": "Course",
    "term": "Term",
    "department": "Department",
    "items": ["Structured", "Clear"],
    "keep_direction": ["Structured", "Clear"],
    "scale_range": [1, 5],
    "questions": {"Remark": {"kind": "comment", "about": "course"}, "Advice": {"kind": "comment"}},
}


def build_export(is_swapped: bool) -> pd.DataFrame:
    """Return two courses that READER teaches with one colleague each, once as the first and once as the second teacher.

    `is_swapped` exchanges the colleagues' blocks, which changes their results but no mean over all teachers.
    """
    structured, own = np.random.default_rng(1).choice([3, 4, 5], (2, SHEET_COUNT))
    first, second = (
        np.resize(answers, SHEET_COUNT) for answers in ([[3, 3, 4], [5, 5, 4]][:: -1 if is_swapped else 1])
    )
    courses = [
        {"Course": "Logic", "Teacher": READER, "Co-teachers": COLLEAGUES[0]}
        | dict(zip(BLOCK_COLUMNS, (own, first), strict=True)),
        {"Course": "Ethics", "Teacher": COLLEAGUES[1], "Co-teachers": READER}
        | dict(zip(BLOCK_COLUMNS, (second, own), strict=True)),
    ]
    comments = dict.fromkeys(["Remark", "[Teacher 1] Advice", "[Teacher 2] Advice"], "confidential text")
    return pd.concat(map(pd.DataFrame, courses)).assign(
        Structured=np.tile(structured, 2), Term="Spring 2026", Department="Law", **comments
    )


def extract_text(name: str, content: bytes) -> str:
    if name.endswith(".zip"):
        return str({entry: extract_text(entry, data) for entry, data in read_zip_entries(content).items()})
    if name.endswith(".xlsx"):
        return str(read_worksheets(content))
    return extract_pdf_text(content) if name.endswith(".pdf") else content.decode()


def request_every_route(client, store) -> dict[tuple[str, str, str], tuple[int, str]]:
    """Return the status and text of each route's responses, for every stored object and each teacher's name.

    Ids and times are removed. Routes that would end the client's own access are omitted.
    """
    tables = {"person": "people", "analysis": "analyses", "batch": "batches"}
    queries = [{}, {"department": "Law"}, *({"target": name, "search": name} for name in (READER, *COLLEAGUES))]

    def list_values(parameter: str) -> list[str]:
        kind = parameter.removesuffix("_id")
        if (table := Base.metadata.tables.get(tables.get(kind, f"{kind}s"))) is None:
            return ["gt-grm"]
        with store.transaction() as session:
            return list(session.scalars(select(table.c.id))) or ["0" * 16]

    responses = {}
    for method, path in list_routes(client.app):
        if re.match(f"({API})?/(me|auth|health|openapi|language)", path):
            continue
        for values in product(*map(list_values, re.findall(r"\{(\w+)", path))):
            url = re.sub(r"\{.*?\}", "{}", path).format(*values)
            for query in queries if "/reports" in path else queries[:1]:
                response = client.request(method, url, params=query)
                text = extract_text(path, response.content) if response.is_success else ""
                text = re.sub(r"[0-9a-f]{16,}|\d{4}-\d\d-\d\dT[\d:.]+", "", text)
                previous_status, previous_text = responses.get((method, path, str(query)), (999, ""))
                responses[method, path, str(query)] = min(response.status_code, previous_status), previous_text + text
    return responses


@pytest.mark.slow
def test_teacher_reaches_no_block_of_a_colleague_and_no_comment(client, store, create_client_with_role):
    """Responses that are identical for different blocks cannot disclose those blocks."""
    teacher, responses, colleague_counts = create_client_with_role("teacher", target=READER), [], []
    for is_swapped in (False, True):
        export = build_export(is_swapped)
        dataset_id = import_survey(client, export.to_csv(index=False).encode(), mapping=MAPPING)["id"]
        url = f"{API}/reports/{release_dataset(client, store, dataset_id)}/target"
        assert "confidential text" in client.get(f"{API}/comments").text
        own_block = export[BLOCK_COLUMNS[0]].where(export["Teacher"] == READER, export[BLOCK_COLUMNS[1]])
        own_counts, other_counts = (
            get_json(reader.get(url, params={"target": name}))["items"][1]["result"]["counts"]
            for reader, name in ((teacher, READER), (client, COLLEAGUES[0]))
        )
        assert own_counts == own_block.value_counts().reindex(range(1, 6), fill_value=0).tolist()
        colleague_counts.append(other_counts)
        responses.append(request_every_route(teacher, store))
        client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
        for person in get_json(client.get(f"{API}/people"))["rows"]:
            if person["name"] != READER:  # or the gate would treat the second export as a correction
                apply_change(client, person, "erase")

    assert colleague_counts[0] != colleague_counts[1]
    assert responses[0] == responses[1]
    readable = {path.removeprefix(API) for (_, path, _), (status, _) in responses[0].items() if status < 400}
    # "/shared" is the public page that opens a dossier link, and "/term-reports" the reader's own list.
    assert {path for path in readable if not path.startswith("/reports")} == {
        *("/", "/institution", "/shared", "/term-reports")
    }
    assert {status for status, _ in responses[0].values()} <= {200, 403, 404, 422}
    text = "".join(text for _, text in responses[0].values())
    assert READER in text
    assert [secret for secret in ("confidential text", *COLLEAGUES) if secret in text] == []


@pytest.mark.slow
def test_faculty_teachers_who_were_invited_first_read_only_their_own_answers(client, store, shared):
    directory, question = shared / "cases/faculty", "The teacher explains clearly."
    staff = pd.read_csv(directory / "staff.csv").set_index("last_name")["staff_id"]
    # The two teachers of one team course. One account names the person, and the other their staff id.
    accounts = {"Fischer": "Lena Fischer", "Wagner": staff["Wagner"]}
    readers = {
        name: create_api_client(client.app, add_account(store, f"{name}@example.com".lower(), "teacher", target))
        for name, target in accounts.items()
    }
    import_paths(client, sorted(directory.glob("*.csv")))
    assert get_json(client.get(f"{API}/people"))["total"] == len(staff)
    (dataset,) = get_json(client.get(f"{API}/datasets"))["rows"]
    scale = next(scale["name"] for scale in dataset["scales"] if question in scale["items"])
    release_id, answers = release_dataset(client, store, dataset["id"], scale), melt_answers(read_exports(directory))
    for name, reader in readers.items():
        assert list_readable_targets(reader) == {release_id: {staff[name]}}
        report = get_json(reader.get(f"{API}/reports/{release_id}/target", params={"target": staff[name]}))
        (result,) = (item["result"] for item in report["items"] if item["name"] == question)
        own_answers = answers.query("teacher == @name and question == @question")["value"]
        assert result["counts"] == own_answers.value_counts().reindex(range(5, 0, -1), fill_value=0).tolist()
