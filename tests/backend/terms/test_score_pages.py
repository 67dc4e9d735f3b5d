"""The office's pages of an evaluation, on a faculty in which 1 is best, against the file and the CSV downloads."""

import html
import io
import re
import shutil

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client
from tests.backend.helpers import drain_queue
from tests.backend.html_forms import load_form
from tests.evaluation.faculty import ITEMS, MAPPING_FIELDS, SCALES, TERMS, simulate_faculty
from tests.server import API, get_json, import_survey
from tests.term_samples import find_offering_id, find_term_id

pytestmark = pytest.mark.slow

TERM, TEAM_COURSE = TERMS[2], "C048"
SHEETS = simulate_faculty().sheets.pipe(lambda sheets: sheets.assign(**(6 - sheets[ITEMS])))
TERM_SHEETS = SHEETS[SHEETS.term == TERM]


@pytest.fixture(scope="module")
def evaluated_directory(tmp_path_factory):
    """A data directory whose latest term has a finished evaluation."""
    store = Store(Settings(data_dir=tmp_path_factory.mktemp("evaluated") / "data", database_url=None))
    store.migrate()
    queue = JobQueue(store, Broker(f"redis+socket://{store.directory.root}/down"))
    client = create_api_client(create_app(queue), add_account(store, "first@example.org", "admin"))
    dataset = import_survey(client, SHEETS.to_csv(index=False).encode(), mapping=MAPPING_FIELDS | {"low_is_best": True})
    get_json(client.post(f"{API}/datasets/{dataset['id']}/evaluations"))
    drain_queue(queue)
    store.engine.dispose()
    return store.directory.root


@pytest.fixture
def store(evaluated_directory, tmp_path) -> Store:
    return Store(Settings(data_dir=shutil.copytree(evaluated_directory, tmp_path / "data"), database_url=None))


@pytest.fixture
def term_path(client) -> str:
    return f"/terms/{find_term_id(client, TERM)}"


def get_page(client: TestClient, path: str, **query) -> str:
    return html.unescape(" ".join(client.get(path, params=query or None).raise_for_status().text.split()))


def parse_table(page: str, name: str, index: int = 0) -> list[list[str]]:
    """Return the texts of the body cells of the `index`th table whose region has the label `name`."""
    body = re.findall(rf'aria-label="{name}" tabindex="0">.*?<tbody>(.*?)</tbody>', page)[index]
    return [
        [" ".join(re.sub("<.*?>", " ", cell).split()) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row)]
        for row in body.split("</tr>")[:-1]
    ]


def download_scores(client: TestClient, term_path: str, name: str) -> pd.DataFrame:
    url = re.search(rf'href="([^"]+/{name})"', get_page(client, f"{term_path}/scales"))[1]
    return pd.read_csv(io.BytesIO(client.get(url).raise_for_status().content))


def format_score(row) -> str:
    return f"{row.adjusted_mean:.2f} ({row.adjusted_lower:.2f} to {row.adjusted_upper:.2f})"


def test_offerings_are_listed_by_code_with_the_scores_of_the_chosen_scale(client, term_path):
    page = get_page(client, term_path, scale="teaching", size=1000)
    rows = {(cells[0].split()[0], cells[1]): cells[3:] for cells in parse_table(page, "Offerings")}
    blocks = TERM_SHEETS.groupby(["course", "teacher"])[SCALES["teaching"]]
    assert list(rows) == list(blocks.groups)
    scores = download_scores(client, term_path, "course_scores.csv").set_index(["course", "target", "scale"])
    counts = blocks.count()
    assert (counts.max(axis=1) < 5).any()
    for key, answers in blocks:
        if counts.loc[key].max() < 5:
            assert rows[key] == ["Too few answers"]
        elif counts.loc[key].min() >= 5:
            assert float(rows[key][1]) == pytest.approx(answers.stack().mean(), abs=0.0051)
            assert rows[key][2] == format_score(scores.loc[(*key, "teaching")])
    assert "The best answer is 1, and the worst is 5." in page
    assert re.search(r"<span>worse</span> <span>better</span>.*?<text[^>]*>(\d)", page)[1] == "5"


def test_course_questions_of_a_team_have_one_row(client, term_path):
    (row,) = parse_table(get_page(client, term_path, scale="content", search=TEAM_COURSE), "Offerings")
    assert row[1] == "T000, T001"


def test_unknown_scale_is_not_found(client, term_path):
    for path in (term_path, f"{term_path}/teachers"):
        assert client.get(path, params={"scale": "humour"}).status_code == 404


def test_teachers_are_searched_filtered_and_paginated(client, term_path):
    def list_rows(**query) -> list[list[str]]:
        return parse_table(get_page(client, f"{term_path}/teachers", scale="teaching", **query), "Teachers")

    names = sorted(TERM_SHEETS.teacher.unique())
    assert [row[0] for row in list_rows(size=10, page=2)] == names[10:20]
    department_id = re.search(r'<option value="(\w+)" >D1<', get_page(client, f"{term_path}/teachers"))[1]
    expected_names = sorted(TERM_SHEETS.teacher[TERM_SHEETS.department == "D1"].unique())
    assert [row[0] for row in list_rows(department_id=department_id)] == expected_names
    scores = download_scores(client, term_path, "teacher_scores.csv").query("target == 'T001' and scale == 'teaching'")
    (row,) = list_rows(search="t001")
    assert row[1] == format_score(scores[scores.term.isna()].iloc[0])
    assert row[4] == format_score(scores[scores.term == TERM].iloc[0])


def test_offering_page_words_differences_by_direction_and_links_to_the_trend(client, term_path):
    page = get_page(client, f"/offerings/{find_offering_id(client, TEAM_COURSE, 'T000', TERM)}")
    scores = download_scores(client, term_path, "course_scores.csv").set_index(["course", "target", "scale"])
    for teacher in ("T000", "T001"):
        expected = scores.loc[TEAM_COURSE, teacher, "teaching"]
        figures, comparisons = (parse_table(page, f"Scores: {teacher}", index)[0] for index in (0, 1))
        assert (figures[0], figures[3]) == ("teaching", format_score(expected))
        assert comparisons[3] == f"{expected.previous_mean:.2f} ({TERMS[1]})"
        for text, other_mean in ((comparisons[2], expected.similar_mean), (comparisons[4], expected.previous_mean)):
            word, size = re.search(r"(better|worse) by ([\d.]+)", text).groups()
            assert word == ("better" if expected.adjusted_mean < other_mean else "worse")
            assert float(size) == pytest.approx(abs(expected.adjusted_mean - other_mean), abs=0.011)

    teacher_page = get_page(client, re.search(r'href="([^"]+)">Long-run score and trend', page)[1])
    assert "<h1>T000" in teacher_page
    trend = parse_table(teacher_page, "teaching", 1)
    assert [row[0] for row in trend] == TERMS[:3]
    assert "count for the team" in teacher_page


def test_circumstances_are_asked_once_and_rerun_the_evaluation(client, queue, term_path):
    page = get_page(client, term_path)
    assert "Next: release the results" in page
    assert "No circumstances, such as class size, were removed" in page
    form = load_form(client, term_path, "evaluation-settings")
    page = form.submit(client, removed_circumstances=["enrolment", "compulsory"]).text
    assert "Computing the scores" in page
    assert "The settings have changed." in page
    assert "Which circumstances" not in page
    drain_queue(queue)
    page = get_page(client, f"{term_path}/scales")
    assert "Computing the scores" not in page
    assert "compulsory or elective status and class size" in page
    assert "Larger classes are rated better" not in page


def test_settings_form_round_trips_and_rejects_invalid_values(client, term_path):
    path = re.search(r'href="([^"]+evaluation-settings[^"]+)"', get_page(client, term_path))[1]
    url, form = API + path.partition("?")[0], load_form(client, path, "evaluation-settings")
    defaults = get_json(client.get(url))
    for name, value in (("minimum_raters", "1"), ("follow_up_probability", "high"), ("follow_up_level", "9")):
        response = form.submit(client, **{name: value})
        assert response.status_code == 422
        assert f'name="{name}" value="{value}"' in response.text
        assert get_json(client.get(url)) == defaults
    assert "Computing the scores" not in form.submit(client).text
    assert get_json(client.get(url)) == defaults | {"is_chosen": True}
    form.submit(client, follow_up_probability="80", follow_up_level="2.5", lead_scale="content")
    changes = {"is_chosen": True, "follow_up_probability": 0.8, "follow_up_level": 2.5, "lead_scale": "content"}
    assert get_json(client.get(url)) == defaults | changes


def test_prediction_check_shows_progress_and_then_the_errors(client, queue, term_path):
    form = load_form(client, f"{term_path}/scales", "prediction-check")
    assert 'id="prediction-progress"' in form.submit(client).text
    drain_queue(queue)
    result = get_json(client.get(re.sub("/evaluations", f"{API}/evaluations", form.action)))["result"]
    errors = result["scales"][0]["errors"]
    row = parse_table(get_page(client, f"{term_path}/scales"), "Errors of the predictions")[0]
    assert row[1:3] == [f"{errors['error']:.2f}", f"{errors['baselines']['shrunken']['error']:.2f}"]


def test_scale_opens_as_one_full_analysis(client, term_path):
    analysis_path = load_form(client, f"{term_path}/scales", "/analyses").submit(client, scale="content").url.path
    assert get_json(client.get(API + analysis_path))["scale"] == "content"
    assert f'href="{analysis_path}">Open the full analysis' in get_page(client, f"{term_path}/scales")


def test_scale_without_a_fit_keeps_its_raw_means_and_gives_the_reason(client, queue):
    path = f"/terms/{find_term_id(client, TERMS[1])}"
    assert "Computing the scores" in load_form(client, path, "/evaluations").submit(client).text
    assert TERMS[1] in get_page(client, "/jobs")
    drain_queue(queue, fail_models=True)
    offering_path = f"/offerings/{find_offering_id(client, TEAM_COURSE, 'T000', TERMS[1])}"
    teacher_path = re.search(r'href="([^"]+)">Long-run score and trend', get_page(client, offering_path))[1]
    for each in (path, f"{path}/teachers", f"{path}/scales", offering_path, teacher_path):
        assert "only raw means are shown: Out of &lt;memory&gt;." in client.get(each).text
    assert re.fullmatch(r"\d\.\d\d", parse_table(get_page(client, path, search=TEAM_COURSE), "Offerings")[0][4])


def test_data_set_without_terms_has_a_page_of_its_scales(client, queue):
    content = TERM_SHEETS.drop(columns="term").to_csv(index=False).encode()
    dataset = import_survey(client, content, mapping=MAPPING_FIELDS | {"term": None, "low_is_best": True})
    page = load_form(client, f"/datasets/{dataset['id']}", "/evaluations$").submit(client)
    assert "<progress" in page.text
    assert "Compute the scores" not in get_page(client, f"/datasets/{dataset['id']}")
    drain_queue(queue, fail_models=True)
    assert "teacher_scores.csv" in get_page(client, page.url.path)
    assert f'href="{page.url.path}"' in get_page(client, f"/datasets/{dataset['id']}")
