"""The results of terms and offerings equal an independent computation on the file."""

import re

import pandas as pd
import pytest

from tests import term_samples as samples
from tests.backend.helpers import get_error, on_both_databases
from tests.server import API, get_json, import_survey
from tests.term_samples import (
    ANNA,
    BEN,
    BLOCKS,
    CLARA,
    EXPLAINS,
    SUMMER,
    find_offering_id,
    find_term_id,
    import_sheets,
    simulate_sheets,
)

NUMBERED_COURSE_QUESTIONS = (samples.STRUCTURE, samples.CONFUSING, samples.OVERALL, samples.PACE, samples.INTEREST)


def get_results(client, term: str = samples.WINTER, **query) -> dict:
    return get_json(client.get(f"{API}/terms/{find_term_id(client, term)}/results", params=query))


def get_page(client, path: str, **query) -> str:
    return " ".join(client.get(path, params=query).raise_for_status().text.split())


def index_questions(questions: list[dict]) -> dict[str, dict]:
    return {question["name"]: question for question in questions}


def assert_distribution(question: dict, answers: pd.Series) -> None:
    assert question["numbers"] == [1, 2, 3, 4, 5]
    assert question["counts"] == [(answers.dropna() == number).sum() for number in range(1, 6)]
    assert question["mean"] == pytest.approx(answers.mean())


@on_both_databases
def test_term_counts_course_questions_per_sheet_and_teacher_questions_per_block(client):
    sheets = simulate_sheets()
    import_sheets(client, pd.concat([sheets, simulate_sheets(SUMMER, 2)]))
    results = get_results(client)
    questions = index_questions(results["questions"])
    for name in NUMBERED_COURSE_QUESTIONS:
        assert_distribution(questions[name], sheets[name])
    assert_distribution(questions[EXPLAINS], pd.concat([sheets[block] for block in BLOCKS]))
    reason = questions[samples.REASON]
    assert dict(zip(reason["labels"], reason["counts"], strict=True)) == sheets[samples.REASON].value_counts().to_dict()
    assert questions[samples.WORKLOAD]["summary"]["median"] == sheets[samples.WORKLOAD].median()
    assert [questions[name]["best"] for name in NUMBERED_COURSE_QUESTIONS] == [
        "lowest",
        "highest",
        "lowest",
        "middle",
        None,
    ]
    assert results["totals"] == {
        "offering_count": 4,
        "listed_offering_count": 0,
        "below_minimum_count": 1,
        "teacher_count": 4,
        "sheet_count": len(sheets),
        "expired_sheet_count": 0,
        "comment_count": (sheets[samples.REMARKS] != "").sum(),
        # 8 sheets of 6 enrolled count as 6, and the 3 sheets without an enrolment do not count.
        "response_rate": {
            "rate": (20 + 12 + 6) / (40 + 30 + 6),
            "offering_count": 3,
            "sheet_count": 38,
            "enrolment": 76,
            "exceeded_offering_count": 1,
        },
    }


@on_both_databases
def test_offering_has_course_questions_once_and_a_block_per_teacher(client):
    sheets = simulate_sheets()
    import_sheets(client, pd.concat([sheets, simulate_sheets(SUMMER, 2)]))
    team = sheets[sheets["Secondary instructors"] == BEN]
    results = get_json(client.get(f"{API}/offerings/{find_offering_id(client, 'PSY-2', BEN)}/results"))
    questions = index_questions(results["course_questions"])
    assert EXPLAINS not in questions
    for name in NUMBERED_COURSE_QUESTIONS:
        assert_distribution(questions[name], team[name])
    assert [(block["teacher"]["name"], block["sheet_count"]) for block in results["teachers"]] == [
        (ANNA, 12),
        (BEN, 12),
    ]
    for block, column in zip(results["teachers"], BLOCKS, strict=True):
        (question,) = block["questions"]
        assert_distribution(question, team[column])
    parallel = get_json(client.get(f"{API}/offerings/{find_offering_id(client, 'PSY-2', CLARA)}/results"))
    assert_distribution(parallel["teachers"][0]["questions"][0], sheets[sheets.Teacher == CLARA][BLOCKS[0]])


def test_answers_under_the_minimum_are_marked(client):
    import_sheets(client, simulate_sheets())
    for course, teacher, is_small in (("BIO-1", samples.DORA, True), ("PSY-2", BEN, False)):
        offering_id = find_offering_id(client, course, teacher)
        results = get_json(client.get(f"{API}/offerings/{offering_id}/results"))
        assert {question["is_below_minimum"] for question in results["course_questions"]} == {is_small}
        assert ("A release will withhold" in get_page(client, f"/offerings/{offering_id}")) == is_small


def test_term_page_filters_offerings_and_sorts_them_by_code(client):
    dataset = import_sheets(client, simulate_sheets())
    path = f"/terms/{find_term_id(client)}"

    def list_codes(**query) -> list[str]:
        return re.findall(r'<a href="/offerings/\w+">(\S+)', get_page(client, path, **query))

    html = get_page(client, path)
    option_ids = {name: value for value, name in re.findall(r'<option value="(\w+)" >([^<]+)', html)}
    assert list_codes(search="", department_id="") == ["BIO-1", "PSY-1", "PSY-2", "PSY-2"]
    assert list_codes(search="wagner") == ["PSY-2"]
    assert list_codes(course_type="Seminar") == list_codes(department_id=option_ids["Biology"]) == ["BIO-1"]
    assert list_codes(programme_id=option_ids["MSc"]) == ["PSY-2", "PSY-2"]
    assert "have sheets and a known enrolment: 3 of 4" in html
    assert html.count("under the minimum</span>") == html.count("more sheets than enrolled</span>") == 1
    assert f'action="/datasets/{dataset["id"]}/evaluations?term_id=' in html


def test_data_sets_of_one_term_are_not_added_up(client):
    first = import_sheets(client, simulate_sheets(), name="Official")
    second = import_sheets(client, simulate_sheets(seed=2, offerings=samples.OFFERINGS[:1]), name="Pilot")
    for dataset, sheet_count, offering_count in ((first, 43, 4), (second, 20, 1)):
        results = get_results(client, dataset_id=dataset["id"])
        assert results["totals"]["sheet_count"] == results["questions"][0]["answer_count"] == sheet_count
        html = get_page(client, f"/terms/{results['term']['id']}", dataset_id=dataset["id"])
        assert len(re.findall(r'<a href="/offerings/', html)) == offering_count
        assert "never added up" in html
    assert get_results(client)["dataset"]["name"] == "Pilot"


def test_distributions_can_be_restricted_to_a_questionnaire(client):
    lectures = simulate_sheets(offerings=samples.OFFERINGS[:3])
    seminars = simulate_sheets(seed=2, offerings=samples.OFFERINGS[3:])
    dataset_id = import_sheets(client, lectures, {"questionnaire": "Lecture"})["id"]
    import_sheets(client, seminars, {"questionnaire": "Seminar"}, dataset_id=dataset_id)
    questionnaires = {entry["name"]: entry for entry in get_results(client)["questionnaires"]}
    for name, sheets in (("Lecture", lectures), ("Seminar", seminars)):
        assert questionnaires[name]["sheet_count"] == len(sheets)
        questions = get_results(client, questionnaire_id=questionnaires[name]["id"])["questions"]
        assert_distribution(index_questions(questions)[samples.PACE], sheets[samples.PACE])
        html = get_page(client, f"/terms/{find_term_id(client)}/answers", questionnaire_id=questionnaires[name]["id"])
        assert f'aria-current="page">{name} ({len(sheets)})' in html
        assert "Overall, the course is good." in html


@pytest.mark.parametrize("has_later_term", [False, True])
def test_expired_term_keeps_its_counts_and_says_so(client, store, has_later_term):
    dataset = import_sheets(client, simulate_sheets())
    if has_later_term:
        import_sheets(client, simulate_sheets(SUMMER, 2), dataset_id=dataset["id"])
    before = get_results(client)
    samples.expire_sheets(client, store, dataset["files"][0]["id"])
    results = get_results(client)
    assert results["totals"] == before["totals"] | {"expired_sheet_count": 43}
    assert results["questions"] == []
    for path in (f"/terms/{results['term']['id']}", f"/offerings/{find_offering_id(client, 'PSY-2', BEN)}"):
        assert "The sheets were deleted at the end of their retention period" in get_page(client, path)
    html = get_page(client, f"/datasets/{dataset['id']}")
    assert "Sheets expired" in html
    assert ("Start analysis" in html) == has_later_term
    assert ("Next: compute the scores" in get_page(client, "/")) == has_later_term


def test_listed_offering_without_sheets_is_shown_but_not_in_the_response_rate(client):
    import_sheets(client, simulate_sheets())
    before = get_results(client)["totals"]
    samples.upload_course_list(client, samples.WINTER)
    assert get_results(client)["totals"] == before | {"listed_offering_count": 1}
    assert "no sheets</span>" in get_page(client, f"/terms/{find_term_id(client)}", search="CHE-1")
    assert "no sheets have been imported" in get_page(client, f"/offerings/{find_offering_id(client, 'CHE-1', '')}")


def test_offering_without_term_or_course_has_its_teachers_answers(client):
    dataset = import_survey(client)
    offering = get_json(client.get(f"{API}/offerings"))["rows"][0]
    (block,) = get_json(client.get(f"{API}/offerings/{offering['id']}/results"))["teachers"]
    assert block["sheet_count"] == offering["sheet_count"] < dataset["counts"]["ratings"]
    assert len(block["questions"]) == dataset["counts"]["items"]
    assert "Without a course" in get_page(client, f"/offerings/{offering['id']}")


def test_unknown_ids_are_not_found(client):
    import_sheets(client, simulate_sheets())
    unknown, path = "0" * 16, f"{API}/terms/{find_term_id(client)}/results"
    for url in (f"{API}/terms/{unknown}/results", f"{API}/offerings/{unknown}/results"):
        get_error(client.get(url), 404)
    for name in ("dataset_id", "questionnaire_id"):
        get_error(client.get(path, params={name: unknown}), 404)
