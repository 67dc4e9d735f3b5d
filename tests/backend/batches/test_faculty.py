"""The three terms of the faculty case, imported through the API and compared with pandas."""

from pathlib import Path

import pandas as pd
import pytest

from tests.backend.batches.helpers import get_batch_url, list_open_questions, post_files
from tests.backend.helpers import get_error, on_both_databases
from tests.server import API, get_json

pytestmark = pytest.mark.slow

TERMS = ["WS 24/25", "SoSe 2025", "WS 25/26"]
WORKLOAD = "Workload in hours per week"  # the only question for which 0 is an answer


def read_exports(directory: Path) -> pd.DataFrame:
    paths = sorted(directory.glob("term*.csv"))
    return pd.concat([pd.read_csv(path, sep=";", encoding="cp1252") for path in paths], ignore_index=True)


def melt_answers(sheets: pd.DataFrame) -> pd.DataFrame:
    """Return a row per answer. `block` is "2" for a secondary teacher's questions, and `teacher` is a last name."""
    questions = sheets.columns[sheets.columns.get_loc("Bogen") + 1 :].drop("Comments")
    answers = sheets.melt(["Periode", "Kennung", "Nachname", "Sekundärdozenten"], questions).dropna(subset="value")
    answers[["block", "question"]] = answers.variable.str.extract(r"(?:\[Teacher (\d)\] )?(.*)")
    answers["teacher"] = answers.Nachname.where(answers.block != "2", answers["Sekundärdozenten"].str.split().str[-1])
    return answers[(answers.value != 0) | (answers.question == WORKLOAD)]


def summarize_expected(answers: pd.DataFrame) -> dict[str, tuple]:
    return {name: (len(values), pytest.approx(values.mean())) for name, values in answers.groupby("question").value}


def summarize_results(questions: list[dict]) -> dict[str, tuple]:
    return {each["name"]: (each["answer_count"], each["mean"]) for each in questions}


def choose_answer(question: dict) -> str:
    """Return the office's choice: 1 is best, the namesakes are two people, and Anna Becker is Anna Sommer."""
    return "lowest" if question["topic"] == "direction" else question["choices"][0]["id"]


def import_paths(client, paths: list[Path]) -> list[dict]:
    """Upload, answer and import `paths`, and return the questions that were asked."""
    batch = get_json(post_files(client, {path.name: path.read_bytes() for path in paths}))
    url, questions = get_batch_url(batch), list_open_questions(batch)
    body = None
    if questions:
        get_error(client.post(f"{url}/import"), 409)
        body = {"answers": {"choices": {question["id"]: choose_answer(question) for question in questions}}}
    assert get_json(client.post(f"{url}/import", json=body))["state"] == "imported"
    return questions


def list_rows(client, path: str, **query) -> list[dict]:
    listing = get_json(client.get(f"{API}/{path}", params={"size": 200} | query))
    assert listing["pages"] == 1
    return listing["rows"]


def assert_faculty_matches_pandas(client, directory: Path) -> None:
    sheets = read_exports(directory)
    answers = melt_answers(sheets)
    people, staff = list_rows(client, "people"), pd.read_csv(directory / "staff.csv")
    assert sorted(person["staff_id"] for person in people) == sorted(staff.staff_id)
    assert get_json(client.get(f"{API}/datasets"))["total"] == 1
    terms = list_rows(client, "terms")[::-1]  # the list has the latest first
    assert [term["name"] for term in terms] == TERMS
    staff_ids = {person["id"]: person["staff_id"] for person in people}
    # Namesakes are in different departments, and nobody teaches outside their own.
    staff_id_by_name = dict(zip(zip(staff.last_name, staff.department, strict=True), staff.staff_id, strict=True))
    staff_id_by_name["Sommer", "Psychology"] = "P1001"

    for term in terms:
        term_sheets, term_answers = sheets[sheets.Periode == term["name"]], answers[answers.Periode == term["name"]]
        results = get_json(client.get(f"{API}/terms/{term['id']}/results"))
        totals = [results["totals"][name] for name in ("sheet_count", "offering_count", "comment_count")]
        assert totals == [len(term_sheets), term_sheets.Kennung.nunique(), term_sheets.Comments.count()]
        assert summarize_results(results["questions"]) == summarize_expected(term_answers)

        for offering in list_rows(client, "offerings", term_id=term["id"]):
            course_sheets = term_sheets[term_sheets.Kennung == offering["course"]]
            course_answers = term_answers[term_answers.Kennung == offering["course"]]
            results = get_json(client.get(f"{API}/offerings/{offering['id']}/results"))
            assert offering["sheet_count"] == len(course_sheets)
            blocks = {
                staff_ids[each["teacher"]["id"]]: summarize_results(each["questions"]) for each in results["teachers"]
            }
            course_questions = summarize_results(results["course_questions"])
            is_course_question = course_answers.question.isin(course_questions)
            assert course_questions == summarize_expected(course_answers[is_course_question])
            assert blocks == {
                staff_id_by_name[name, course_sheets.Teilbereich.iloc[0]]: summarize_expected(block)
                for name, block in course_answers[~is_course_question].groupby("teacher")
            }
            assert len(blocks) == 1 + course_sheets["Sekundärdozenten"].notna().any()


@on_both_databases
def test_all_terms_in_one_upload(client, shared):
    directory = shared / "cases/faculty"
    questions = import_paths(client, sorted(directory.iterdir()))
    about_people = [question for question in questions if question["topic"] == "people"]
    assert sorted("Müller" in question["text"] for question in about_people) == [False, True]
    assert any("Sommer" in str(question["evidence"]) for question in about_people)
    assert all(question["evidence"] for question in about_people)
    assert_faculty_matches_pandas(client, directory)


@on_both_databases
def test_term_by_term_asks_only_what_is_new(client, shared):
    directory = shared / "cases/faculty"
    import_paths(client, [directory / "staff.csv", *directory.glob("term1*")])
    assert import_paths(client, list(directory.glob("term2*"))) == []
    (question,) = import_paths(client, list(directory.glob("term3*")))
    assert (question["topic"], "Sommer" in str(question["evidence"])) == ("people", True)
    assert_faculty_matches_pandas(client, directory)


def test_staff_list_after_all_exports_doubles_nobody(client, shared):
    directory = shared / "cases/faculty"
    for pattern in ("term1*", "term2*", "term3*", "staff.csv"):
        import_paths(client, sorted(directory.glob(pattern)))
    assert_faculty_matches_pandas(client, directory)


def test_export_in_another_format_keeps_a_moved_offering(client, shared, tmp_path):
    directory = shared / "cases/faculty"
    import_paths(client, [directory / "staff.csv", *directory.glob("term2*")])
    (offering,) = list_rows(client, "offerings", search="PSY-101")
    url = f"{API}/people/{offering['teachers'][0]['id']}/split"
    body = {"offering_ids": [offering["id"]], "name": "Berta Neu"}
    fingerprint = get_json(client.post(f"{url}/dry-run", json=body))["fingerprint"]
    get_json(client.post(url, json=body | {"fingerprint": fingerprint}))

    path = tmp_path / "term2_seminar.xlsx"
    pd.read_csv(directory / "term2_seminar.csv", sep=";", encoding="cp1252").to_excel(path, index=False)
    assert ["Berta Neu" in question["text"] for question in import_paths(client, [path])] == [True, False]
    (replaced,) = list_rows(client, "offerings", search="PSY-101")
    assert [teacher["name"] for teacher in replaced["teachers"]] == ["Berta Neu"]
    assert replaced["sheet_count"] == offering["sheet_count"]
