"""The stored questionnaires of data sets, their routes, and the forms that edit them."""

import jinja2
import pytest
from sqlalchemy import delete, func, select

from raterlens.data import preview
from raterlens.questionnaires import QuestionnaireAnswers, propose_questionnaire
from raterlens_backend.datasets import management
from raterlens_backend.questionnaires.storage import load_catalog
from raterlens_backend.storage.questionnaire_tables import QuestionnaireRow, QuestionRow
from raterlens_backend.storage.records import backfill_records
from raterlens_backend.web.forms.questionnaire_form import parse_questionnaire_edits
from raterlens_backend.web.rendering import _environment
from tests.backend.helpers import get_error
from tests.backend.html_forms import FormParser, load_form, parse_forms
from tests.questionnaires.exports import (
    BASE_ITEMS,
    EXPLAINS,
    FEEDBACK,
    GOALS,
    STRUCTURE,
    make_export,
    recognise_path,
    write_export,
)
from tests.server import get_json, upload_content
from tests.stub_analysis import install_unfitted_analysis

PACE, SCALE, WELCOME = "Pace (1 too slow, 5 too fast)", "Teaching quality", "I felt welcome."
API = "/api/v1/questionnaires"
on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


def make_full_export(items=BASE_ITEMS, term="2025 spring", course_type="Lecture", seed=0):
    frame = make_export(items, term, seed=seed)
    return frame.assign(
        **{"Course type": course_type, PACE: 2 + frame.index % 3, "Hours per week": 4}, Comments="Fine."
    )


@pytest.fixture
def import_export(client, store, tmp_path):
    """A function that imports a frame with the `choices` of `recognise_path`, and returns the data set."""

    def import_frame(frame, dataset=None, **choices):
        path, dataset_id = write_export(tmp_path, frame), dataset and dataset["id"]
        with store.transaction() as session:
            recognition = recognise_path(path, load_catalog(session, dataset_id), **choices)
        assert recognition.open_differences == []
        request = {"mapping": recognition.mapping.model_dump(mode="json"), "dataset_id": dataset_id}
        upload_id = upload_content(client, path.read_bytes())
        return get_json(client.post(f"/api/v1/uploads/{upload_id}/import", json=request))

    return import_frame


def list_summaries(client, **query):
    rows = get_json(client.get(API, params=query))["rows"]
    return [(row["name"], row["question_count"], row["version_count"], row["file_count"]) for row in rows]


def get_questionnaire_url(client, name="Lecture"):
    return f"{API}/{next(row['id'] for row in get_json(client.get(API))['rows'] if row['name'] == name)}"


def get_scales(client, dataset):
    scales = get_json(client.get(f"/api/v1/datasets/{dataset['id']}"))["scales"]
    return {scale["name"]: scale["items"] for scale in scales}


@on_both_databases
def test_records_follow_added_and_removed_imports(client, store, import_export):
    dataset = import_export(make_full_export())
    url = get_questionnaire_url(client)
    import_export(make_full_export([*BASE_ITEMS, WELCOME], "2025 autumn", seed=1), dataset, new="A new question")
    seminar = make_full_export([STRUCTURE, EXPLAINS, "Lively debate"], "2026 spring", "Seminar", seed=2)
    dataset = import_export(seminar, dataset)
    assert list_summaries(client) == [("Lecture", 8, 2, 2), ("Seminar", 6, 1, 1)]
    assert list_summaries(client, search="DEBATE quality") == [("Seminar", 6, 1, 1)]
    assert list_summaries(client, search="%") == []
    questions = {question["name"]: question for question in get_json(client.get(url))["questions"]}
    assert [questions[name]["shared_with"] for name in (STRUCTURE, GOALS)] == [["Seminar"], []]
    assert (questions[PACE]["kind"], questions[GOALS]["scale_range"]) == ("bipolar", [1, 5])

    for index in (0, 2):
        client.delete(f"/api/v1/datasets/{dataset['id']}/imports/{dataset['files'][index]['id']}").raise_for_status()
    assert list_summaries(client) == [("Lecture", 8, 1, 1)]
    assert [version["number"] for version in get_json(client.get(url))["versions"]] == [2]
    client.delete(f"/api/v1/datasets/{dataset['id']}").raise_for_status()
    with store.transaction() as session:
        assert [session.scalar(select(func.count(table.id))) for table in (QuestionRow, QuestionnaireRow)] == [0, 0]


def test_backfill_restores_missing_records(client, store, import_export):
    import_export(make_full_export())
    expected = list_summaries(client)
    with store.transaction() as session:
        for table in (QuestionnaireRow, QuestionRow):
            session.execute(delete(table))
        backfill_records(session, store.directory)
    assert list_summaries(client) == expected != []


@on_both_databases
def test_edits_reach_the_scales_and_survive_later_imports(client, store, import_export):
    dataset = import_export(make_full_export())
    analysis = install_unfitted_analysis(store, dataset["id"], SCALE)
    url = get_questionnaire_url(client)
    questions = {
        STRUCTURE: {"scale": "Design", "text": "Structure", "labels": ["no", "", "", "", "yes"]},
        GOALS: {"scale": "design", "about": "teacher"},
        FEEDBACK: {"scale": ""},
    }
    changes = {"name": "Standard", "questions": questions, "scale_names": {SCALE: "Teaching"}}
    edited = get_json(client.patch(url, json=changes))
    expected_scales = {"Teaching": [EXPLAINS], "Design": [STRUCTURE, GOALS]}
    assert edited["scales"] == get_scales(client, dataset) == expected_scales
    assert get_json(client.patch(url, json={"questions": questions})) == edited
    view = management.get_dataset(store, dataset["id"])
    assert [item.name for item in management.load_scale_ratings(store, view, view.get_scale("Design")).items] == [
        *(STRUCTURE, GOALS)
    ]
    assert view.files[0].mapping.scales == expected_scales
    assert get_json(client.get(f"/api/v1/analyses/{analysis.id}"))["scale"] == "Teaching"

    import_export(make_full_export(term="2025 autumn", seed=1), dataset)
    later = get_json(client.get(url))
    assert (later["name"], later["questions"], get_scales(client, dataset)) == (
        "Standard",
        edited["questions"],
        expected_scales,
    )
    assert [(entry["text"], entry["kind"], entry["about"]) for entry in later["questions"][:4]] == [
        ("Structure", "scale_item", "course"),
        (GOALS, "scale_item", "teacher"),
        (EXPLAINS, "scale_item", "teacher"),
        (FEEDBACK, "single_rating", "teacher"),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"questions": {"Unknown": {"text": "x"}}}, "has no question"),
        ({"questions": {"Comments": {"scale": SCALE}}}, "cannot be in a scale"),
        ({"questions": {GOALS: {"labels": ["no", "yes"]}}}, "needs 5 labels"),
        ({"questions": {GOALS: {"labels": ["a", "A", "", "", ""]}}}, "must differ"),
        ({"questions": {GOALS: {"text": " "}}}, "text"),
        ({"questions": {GOALS: {"kind": "comment"}}}, "kind"),
        ({"questions": {name: {"scale": ""} for name in BASE_ITEMS}}, "must stay in a scale"),
        ({"scale_names": {"Unknown": "Other"}}, "has no scale"),
        ({"scale_names": {SCALE: "a\x00b"}}, "scale_names"),
    ],
)
def test_invalid_edit_changes_nothing(client, import_export, changes, message):
    import_export(make_full_export())
    url = get_questionnaire_url(client)
    expected = get_json(client.get(url))
    assert message in str(get_error(client.patch(url, json={"name": "Other"} | changes), 422))
    assert get_json(client.get(url)) == expected


def test_question_in_team_blocks_cannot_be_about_the_course(client, import_export):
    frame = make_export([STRUCTURE, f"[Teacher 1] {GOALS}", f"[Teacher 2] {GOALS}"])
    import_export(frame.assign(**{"Co-teachers": "Co " + frame.Teacher}))
    response = client.patch(
        get_questionnaire_url(client, "Team teaching"), json={"questions": {GOALS: {"about": "course"}}}
    )
    assert "each teacher of a team" in str(get_error(response, 422))


def test_routes_reject_unknown_ids_used_names_and_other_roles(client, import_export, create_client_with_role):
    import_export(make_full_export(BASE_ITEMS[1:], "2026 spring", "Seminar", seed=1), import_export(make_full_export()))
    url, teacher = get_questionnaire_url(client), create_client_with_role("teacher", target="T1")
    assert client.patch(url, json={"name": "seminar"}).status_code == 409
    assert [client.request(method, f"{API}/0", json={}).status_code for method in ("GET", "PATCH")] == [404, 404]
    assert {teacher.get(API).status_code, teacher.get(url).status_code, teacher.patch(url, json={}).status_code} == {
        403
    }


def test_edit_page_saves_changes_and_keeps_rejected_entries(client, import_export):
    dataset = import_export(make_full_export())
    url = get_questionnaire_url(client)
    page_url = url.removeprefix("/api/v1")
    changes = {"questions-0-scale": "Design", "questions-0-text": "<b>Structure</b>"}
    rejected = load_form(client, f"{page_url}/edit", "/edit$").submit(
        client, **changes, **{"questions-0-labels": "a|b"}
    )
    assert (rejected.status_code, get_scales(client, dataset)) == (422, {SCALE: BASE_ITEMS})
    form = next(form for form in parse_forms(rejected) if form.action.endswith("/edit"))
    page = form.submit(client, **{"questions-0-labels": "no | | | | yes"})
    assert "&lt;b&gt;Structure&lt;/b&gt;" in page.text
    assert get_scales(client, dataset) == {SCALE: BASE_ITEMS[1:], "Design": [STRUCTURE]}
    assert get_json(client.get(url))["questions"][0]["labels"] == ["no", "", "", "", "yes"]


def test_review_editor_returns_only_what_the_user_changed(tmp_path):
    recognition = propose_questionnaire(preview(write_export(tmp_path, make_full_export())))
    editor: jinja2.runtime.Macro = _environment.get_template("questionnaires/review.html").module.editor
    parser = FormParser("/")
    parser.feed(f'<form method="post">{editor(recognition)}</form>')
    fields, prefix = (
        {name: values[0] for name, values in parser.forms[0].fields.items()},
        f"questionnaire-{recognition.key}",
    )
    assert parse_questionnaire_edits(fields, QuestionnaireAnswers()) == QuestionnaireAnswers()
    fields |= {f"{prefix}-name": "Standard", f"{prefix}-1-is_negative": "on", f"{prefix}-6-kind": "left_out"}
    assert parse_questionnaire_edits(fields, QuestionnaireAnswers()).model_dump(exclude_defaults=True) == {
        "names": {recognition.key: "Standard"},
        "questions": {GOALS: {"is_negative": True}, "Comments": {"kind": "left_out"}},
    }


def test_mapping_screen_keeps_every_kind_and_its_saved_mapping_does_too(client, tmp_path):
    def import_on_screen(frame, query="", **changes):
        upload_url = "/uploads/" + upload_content(client, write_export(tmp_path, frame).read_bytes())
        page = load_form(client, upload_url + query, f"{upload_url}($|\\?)").submit(client, action="import", **changes)
        return get_json(client.get("/api/v1" + page.url.path))

    dataset = import_on_screen(make_full_export(), low_is_best="false")
    later = make_full_export(term="2025 autumn", seed=1).assign(Suggestions="More tea.")
    dataset = import_on_screen(later, f"?dataset={dataset['id']}")
    for file in dataset["files"]:
        assert (file["mapping"]["course_type"], file["report"]["comments"]["Comments"]) == ("Course type", len(later))
        assert file["mapping"]["questions"][PACE]["labels"][0] == "too slow"
        means = {name: summary["mean"] for name, summary in file["report"]["unscored"].items()}
        assert means == pytest.approx(later[[PACE, "Hours per week"]].mean().to_dict())
    assert dataset["files"][1]["report"]["comments"]["Suggestions"] == len(later)
    assert list_summaries(client) == [("Questionnaire", 8, 2, 2)]


def test_mapping_screen_continues_a_data_set_of_several_questionnaires(client, import_export, tmp_path):
    dataset = import_export(make_full_export(), direction="The lowest")
    seminar = make_full_export([STRUCTURE, EXPLAINS, "Lively debate"], "2025 autumn", "Seminar", seed=1)
    first_file = import_export(seminar, dataset, direction="The lowest")["files"][0]
    expected = get_json(client.get(get_questionnaire_url(client)))["questions"]
    later_path = write_export(tmp_path, make_full_export(term="2026 spring", seed=2))
    for upload_id, query in (
        (first_file["upload_id"], f"&replace={first_file['id']}"),
        (upload_content(client, later_path.read_bytes()), ""),
    ):
        form = load_form(client, f"/uploads/{upload_id}?dataset={dataset['id']}{query}", f"{upload_id}\\?")
        assert form.submit(client, action="import").url.path == f"/datasets/{dataset['id']}"
    assert list_summaries(client) == [("Lecture", 7, 1, 2), ("Seminar", 6, 1, 1)]
    assert get_json(client.get(get_questionnaire_url(client)))["questions"] == expected
