"""Releasing an analysis, and the reports that teachers and deans read."""

import csv
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import typst
from pypdf import PdfReader
from sqlalchemy import delete

from raterlens.data import save_ratings
from raterlens.tables import read_table, write_table
from raterlens_backend.analyses.lifecycle import open_finished_workspace
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.publications import releases, reports
from raterlens_backend.publications.releases import ReleaseRequest, release_analysis
from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.tables import Analysis
from tests.accounts import create_viewer
from tests.backend.helpers import get_error, list_stored_files, mark_model_not_converged, on_both_databases
from tests.fit_fixtures import DEPARTMENTS, INJECTION_NAMES, SMALL_TEACHERS, TEACHERS, install_analysis
from tests.presentation.outputs import extract_pdf_text, read_worksheets, read_zip_entries
from tests.release_installation import install_release
from tests.server import API, get_json, wait_until

FOUR_RATER_TEACHER = SMALL_TEACHERS[1]


def collect_reader_outputs(client, release_id, language="en"):
    """Return the text of the readers' pages, API responses and files, by URL. Four targets are requested singly."""
    base = f"/reports/{release_id}"
    requests = [("/reports", {}), (f"{API}/reports", {}), (f"{API}{base}", {})]
    for name in (*TEACHERS[:2], *SMALL_TEACHERS):
        paths = (f"{base}/target", f"{API}{base}/target", f"{API}{base}/target.pdf")
        requests += [(path, {"target": name}) for path in paths]
    for query in ({}, *({"department": name} for name in DEPARTMENTS)):
        names = ("department", "department.pdf", "targets", "tables.xlsx", "tables.zip")
        requests += [(f"{base}/department", query), *((f"{API}{base}/{name}", query) for name in names)]
    outputs = {}
    for path, query in [*requests, (f"{API}{base}/targets.zip", {})]:
        content = client.get(path, params=query, headers={"Accept-Language": language}).raise_for_status().content
        files = read_zip_entries(content) if path.endswith(".zip") else {path: content}
        for name, file_content in files.items():
            read = {"pdf": extract_pdf_text, "xlsx": lambda file_content: str(read_worksheets(file_content))}.get(
                name.rpartition(".")[2], bytes.decode
            )
            text = re.sub(r'"released_at":"[^"]*"', "", read(file_content)).replace(release_id, "")
            outputs[f"{path} {query} {name}".replace(release_id, "")] = text
    return outputs


def change_answers(store, analysis, change):
    """Apply `change` to the stored answers of `analysis`, and return the directory of the model's results."""
    workspace = open_finished_workspace(store, analysis.id)
    ratings = replace(workspace.ratings, answers=change(workspace.ratings.answers.copy()))
    for path in (workspace.ratings_path, store.directory.get_ratings_path(analysis.dataset_id, analysis.dataset_id)):
        save_ratings(ratings, path)
    return workspace.open_results().directory / "gt-grm"


def test_released_outputs_are_independent_of_withheld_answers(client, store, anonymous_fit):
    """Outputs that are identical for different answers cannot disclose those answers."""
    ratings, outputs = anonymous_fit.ratings, []
    target_rows = np.flatnonzero(ratings.target.codes == TEACHERS.index(FOUR_RATER_TEACHER))
    assert len(target_rows) == 4
    for answer in (0, 4):
        analysis = install_analysis(store, anonymous_fit)
        is_target = np.isin(np.arange(ratings.size), target_rows)[:, None]
        directory = change_answers(
            store, analysis, lambda answers, a=answer, rows=is_target: np.where(rows, a, answers)
        )
        for name in ("targets", "courses", "terms", "departments"):
            table = read_table(directory / f"{name}.table")
            # The office's department figures include withheld targets.
            rows = table["target"] == FOUR_RATER_TEACHER if "target" in table else table.index
            table.loc[rows, table.select_dtypes(float).columns] += answer
            write_table(table, directory / f"{name}.table")
        scores = dict(np.load(directory / "scores.npz"))
        scores["adjusted"][:, TEACHERS.index(FOUR_RATER_TEACHER)] += answer
        np.savez(directory / "scores.npz", **scores)
        release = release_analysis(store, analysis.id, ReleaseRequest())
        outputs.append(collect_reader_outputs(client, release.id))
        client.delete(f"{API}/datasets/{analysis.dataset_id}").raise_for_status()
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) > 60
    target_outputs = [text for url, text in outputs[0].items() if FOUR_RATER_TEACHER in url]
    assert len(target_outputs) == 4
    assert all(
        "Withheld: fewer than 5 raters" in text or '{"withheld":"few_raters"}' in text for text in target_outputs
    )


def test_small_course_is_withheld_with_complementary_course(client, store, anonymous_fit):
    base, teacher = f"/reports/{install_release(store, anonymous_fit).id}", {"target": TEACHERS[0]}
    courses = {
        course["name"]: course["result"]
        for course in get_json(client.get(f"{API}{base}/target", params=teacher))["courses"]
    }
    assert courses["Course 01"] == {"withheld": "few_raters"}
    (complementary_course,) = (name for name, result in courses.items() if result == {"withheld": "subtraction"})

    page = " ".join(re.sub(r"<[^>]*>", " ", client.get(f"{base}/target", params=teacher).text).split())
    pdfs = [extract_pdf_text(pdf) for pdf in read_zip_entries(client.get(f"{API}{base}/targets.zip").content).values()]
    single = extract_pdf_text(client.get(f"{API}{base}/target.pdf", params=teacher).content)
    assert single in pdfs
    for text in (page, single):
        assert "Course 01 Withheld: fewer than 5 raters." in text
        assert f"{complementary_course} Withheld, so that" in text
    in_csv = csv.reader(
        io.StringIO(read_zip_entries(client.get(f"{API}{base}/tables.zip").content)["courses.csv"].decode())
    )
    for table in (list(in_csv), read_worksheets(client.get(f"{API}{base}/tables.xlsx").content)["courses"]):
        (row,) = (row for row in table if row[1] == "Course 01")
        assert [cell for cell in row if cell != ""] == [TEACHERS[0], "Course 01", "few_raters"]


def test_released_figures_match_data_and_model(client, store, anonymous_fit):
    base, ratings = f"{API}/reports/{install_release(store, anonymous_fit).id}", anonymous_fit.ratings
    rows = {row["name"]: row for row in get_json(client.get(f"{base}/targets"))["rows"]}
    fitted = anonymous_fit.open_results().targets("gt-grm").set_index("target")
    draws = np.load(anonymous_fit.open_results().directory / "gt-grm/scores.npz")["adjusted"]
    exact_count = 0
    for code, name in enumerate(TEACHERS[:-2]):
        is_target, score = ratings.target.codes == code, rows[name]["result"]
        assert score["adjusted"]["lower"] == pytest.approx(fitted.loc[name, "adjusted_lower"], abs=0.0051)
        enrolled = sum(dict(zip(ratings.course.codes[is_target], ratings.enrolment[is_target], strict=True)).values())
        assert score["response_rate"] == pytest.approx(is_target.sum() / enrolled, abs=0.0051)
        raw_mean = ratings.answers[is_target].mean() + 1
        if isinstance(score["raw_mean"], dict):  # an unfavourable group
            assert score["raw_mean"]["lower"] <= raw_mean <= score["raw_mean"]["upper"]
        else:
            exact_count += 1
            assert score["raw_mean"] == pytest.approx(raw_mean, abs=0.0051)
            steps = ("raw_mean", "who_rated", "which_courses", "how_few")
            assert sum(score[step] for step in steps) == pytest.approx(score["adjusted"]["value"])
            counts = np.bincount(ratings.answers[is_target, 1], minlength=5).tolist()
            assert rows[name]["items"][1]["result"]["counts"] == counts
        colleagues = [other for other in TEACHERS[:-2] if rows[other]["department"] == rows[name]["department"]]
        assert score["comparison"]["mean"] == pytest.approx(fitted.loc[colleagues, "adjusted_mean"].mean(), abs=0.0051)
        differences = draws[:, code] - draws[:, [TEACHERS.index(other) for other in colleagues]].mean(axis=1)
        lower, upper = np.quantile(differences, [0.05, 0.95]).round(2)
        assert score["comparison"]["difference"] == pytest.approx(
            {"value": differences.mean(), "lower": lower, "upper": upper}, abs=0.0051
        )
        assert score["comparison"]["standing"] == ("above" if lower > 0 else "below" if upper < 0 else "unclear")
    assert 0 < exact_count < len(TEACHERS[:-2])
    assert len({rows[name]["result"]["comparison"]["standing"] for name in TEACHERS[:-2]}) == 3
    assert get_json(client.get(f"{base}/department?department=Music"))["result"] == {"withheld": "few_targets"}


@pytest.mark.parametrize(("fit", "language"), [("linked_fit", "de"), ("observation_fit", "en")])
def test_released_outputs_omit_rater_ids_and_escape_names(client, store, request, fit, language):
    workspace = request.getfixturevalue(fit)
    release = install_release(store, workspace, named_raters=fit == "observation_fit")
    outputs = collect_reader_outputs(client, release.id, language)
    combined_text = " ".join(outputs.values())
    assert not any(re.search(rf"\b{label}\b", combined_text) for label in workspace.ratings.rater.labels)
    assert ("few_raters" in combined_text) == (fit == "linked_fit")
    assert not re.search("Leniency was not corrected|Milde wurden nicht bereinigt", combined_text)
    assert ("Bereinigter Wert" in outputs[next(key for key in outputs if "0005" in key)]) == (language == "de")
    page = client.get(f"/reports/{release.id}/department").text
    assert all(html.escape(name) in page for name in INJECTION_NAMES)
    assert "<script>alert" not in page
    names = read_zip_entries(client.get(f"{API}/reports/{release.id}/targets.zip").content)
    assert len(names) == len(TEACHERS)
    assert all(re.fullmatch(r"\d{4} [\w ]+\.pdf", name) for name in names)


def test_target_report_has_at_most_two_pages_and_states_caveats(client, store, anonymous_fit):
    url = f"{API}/reports/{install_release(store, anonymous_fit).id}/target.pdf"
    response = client.get(url, params={"target": INJECTION_NAMES[0]})
    assert len(PdfReader(io.BytesIO(response.content)).pages) <= 2
    assert response.headers["content-disposition"].endswith("''script%20alert%201%20script%20report.pdf")
    for sentence in (INJECTION_NAMES[0], "Leniency was not corrected", "cannot remove a bias that all raters share"):
        assert sentence in extract_pdf_text(response.content)


def test_viewers_can_read_only_authorized_reports(store, anonymous_fit):
    release = install_release(store, anonymous_fit)
    teacher = reports.open_reports(store, create_viewer(store, "teacher", target=TEACHERS[0]), release.id)
    dean = reports.open_reports(store, create_viewer(store, "dean", units=("History",)), release.id)
    assert (teacher.list_target_ids(), teacher.read_departments()) == ([TEACHERS[0]], [])
    assert set(dean.list_target_ids()) == set(TEACHERS[1:14:2])
    assert [group.name for group in dean.read_departments()] == ["History"]
    unrelated_viewer = create_viewer(store, "teacher", target="Teacher 99")
    assert reports.list_reports(store, unrelated_viewer) == []
    for forbidden in (
        lambda: teacher.read_target(TEACHERS[1]),
        lambda: teacher.read_group("Biology"),
        lambda: teacher.list_target_ids("Biology"),
        lambda: dean.read_target(TEACHERS[0]),
        lambda: dean.read_group("Biology"),
        lambda: dean.read_group(None),
        lambda: reports.open_reports(store, unrelated_viewer, release.id),
    ):
        with pytest.raises(NotFoundError):
            forbidden()


@on_both_databases
def test_release_is_readable_after_analysis_deletion_until_withdrawn_or_deleted(client, store, anonymous_fit):
    analysis = install_analysis(store, anonymous_fit)
    url = f"{API}/analyses/{analysis.id}"
    assert get_json(client.get(f"{url}/release-preview"))["figures"]["overall"] == {"shown": 14, "withheld": 2}
    assert get_json(client.get(f"{url}/release-preview?minimum_raters=4"))["figures"]["overall"]["withheld"] == 1
    assert "Course: Course 01" in client.get(f"/analyses/{analysis.id}/release").text
    get_error(client.post(f"{url}/releases", json={"minimum_raters": 1}), 422)
    page = client.post(f"/analyses/{analysis.id}/release", data={"title": "Spring", "minimum_raters": "5"})
    (release,) = get_json(client.get(f"{API}/datasets/{analysis.dataset_id}/releases"))["rows"]
    record = get_json(client.get(f"{API}/releases/{release['id']}"))["record"]
    assert record["data_sha256"] == anonymous_fit.open_results().summary.record.data_sha256
    assert record["data_sha256"] in page.text

    mark_model_not_converged(store, url, "gt-grm")
    assert "has converged" in get_error(client.post(f"{url}/releases", json={}), 422)["message"]
    targets_url = f"{API}/reports/{release['id']}/targets"
    before = get_json(client.get(targets_url))
    with store.transaction() as session:
        session.execute(delete(Analysis))
    remove_tree(store.directory.get_analysis_path(analysis))
    assert get_json(client.get(targets_url)) == before
    assert "The analysis has been deleted" in client.get(f"/releases/{release['id']}").text

    assert get_json(client.post(f"{API}/releases/{release['id']}/withdraw"))["withdrawn_at"]
    get_error(client.get(targets_url), 404)
    assert get_json(client.get(f"{API}/reports"))["rows"] == []
    client.delete(f"{API}/datasets/{analysis.dataset_id}").raise_for_status()
    get_error(client.get(f"{API}/releases/{release['id']}"), 404)
    assert list_stored_files(store) == []


def test_concurrent_release_causes_conflict(store, anonymous_fit, monkeypatch):
    analysis, build_release_file = install_analysis(store, anonymous_fit), releases.build_release_file

    def build_after_concurrent_release(*arguments):
        monkeypatch.undo()
        release_analysis(store, analysis.id, ReleaseRequest())
        return build_release_file(*arguments)

    monkeypatch.setattr(releases, "build_release_file", build_after_concurrent_release)
    with pytest.raises(ConflictError):
        release_analysis(store, analysis.id, ReleaseRequest())
    assert len(list(store.directory.get_dataset_path(analysis.dataset_id).glob("releases/*"))) == 1


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_releases_of_duplicate_surveys_are_serialized(store, anonymous_fit, monkeypatch):
    first, second = (install_analysis(store, anonymous_fit) for _ in range(2))
    waiting_locks_query = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    def has_waiting_lock():
        with store.engine.connect() as connection:
            return connection.exec_driver_sql(waiting_locks_query).scalar()

    def start_concurrent_release(_path):
        monkeypatch.undo()
        futures.append(pool.submit(release_analysis, store, second.id, ReleaseRequest()))
        wait_until(lambda: futures[0].done() or has_waiting_lock())

    monkeypatch.setattr(releases, "sync_file", start_concurrent_release)
    with ThreadPoolExecutor(1) as pool:
        futures = []
        release_analysis(store, first.id, ReleaseRequest())
    assert isinstance(futures[0].exception(), ConflictError)


def test_office_documents_are_complete_and_mark_withheld_targets(client, store, linked_fit):
    analysis = install_analysis(store, linked_fit, name="<b>Spring</b>")

    def get_document(name):
        return client.get(f"{API}/analyses/{analysis.id}/documents/{name}").raise_for_status()

    pdf, page = extract_pdf_text(get_document("report.pdf").content), get_document("report.html").text
    for heading in ("Findings", "Reliability", "Comparison of the models", "Diagnostics", "Methods", "Scores"):
        assert heading in pdf
        assert f"<h2>{heading}</h2>" in page
    assert f"{FOUR_RATER_TEACHER} Withheld 4" in pdf
    assert not re.search(r"<script|<link|<b>|https?:", page)
    workbook = read_worksheets(get_document("tables.xlsx").content)
    assert [row[0] for row in workbook["targets"][1:] if row[-1]] == list(SMALL_TEACHERS)
    assert set(read_zip_entries(get_document("tables.zip").content)) == {f"{name}.csv" for name in workbook}
    assert "draws.nc" in client.get(f"/analyses/{analysis.id}/downloads").text


@on_both_databases
def test_reports_include_institution_name_and_logo(client, store, anonymous_fit):
    logo = typst.compile(b"#set page(width: 90pt, height: 30pt, fill: blue)", format="png")
    for invalid_image in (b"<svg onload='alert(1)'/>", logo[:60], logo + bytes(2**21)):
        get_error(client.put(f"{API}/institution/logo", files={"file": ("logo.png", invalid_image)}), 422)
    form = client.post(
        "/institution", data={"name": "#Example University"}, files={"logo": ("l.png", logo + b"secret")}
    )
    assert "The present logo" in form.text
    assert b"secret" not in client.get(f"{API}/institution/logo").raise_for_status().content
    pdf = client.get(f"{API}/reports/{install_release(store, anonymous_fit).id}/department.pdf").content
    assert "#Example University" in extract_pdf_text(pdf)
    assert b"/Image" in pdf
    assert get_json(client.delete(f"{API}/institution/logo")) == {"name": "#Example University", "has_logo": False}
