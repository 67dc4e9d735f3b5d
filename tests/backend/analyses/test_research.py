"""Research questions through the pages and the API, on real fits."""

import html
import json
import re
from datetime import timedelta
from io import BytesIO
from zipfile import ZipFile

import pandas as pd
import pytest

from raterlens.analysis import Workspace
from raterlens.analysis.topics import TOPICS
from raterlens.presentation.findings.source_findings import SEPARATE_ITEMS_MODEL, SHARED_ITEMS_MODEL
from raterlens_backend.analyses.lifecycle import load_analysis_pupils, open_results
from raterlens_backend.jobs.orphan_cleanup import remove_step_files
from raterlens_backend.storage.tables import Analysis
from tests.backend.helpers import get_error, get_tab_html, list_stored_files, mark_model_not_converged
from tests.fit_fixtures import install_analysis
from tests.presentation.outputs import extract_pdf_text
from tests.research_fixtures import (
    FORMULA_NAME,
    PHASE,
    SCRIPT_NAME,
    build_pupils_csv,
    build_ratings_csv,
    simulate_trained_teachers,
)
from tests.server import API, get_json, import_survey, upload_content

MAPPING = {"target": "teacher", "outcome": "Posttest", "covariates": ["Pretest", "Support"]}


@pytest.fixture
def question_analysis(store, question_fit):
    return install_analysis(store, question_fit, named_raters=True)


@pytest.fixture
def url(question_analysis):
    return f"{API}/analyses/{question_analysis.id}"


@pytest.fixture
def sources_url(store, sources_fit):
    return f"{API}/analyses/{install_analysis(store, sources_fit).id}"


def list_headlines(client, url):
    return [finding["headline"] for finding in get_json(client.get(f"{url}/research"))["findings"]]


def confirm_question(client, confirmation, **fields):
    """Submit the confirmation form and return the id of the new analysis."""
    action = re.search(r'action="(/datasets/\w+/research/analyses)"', confirmation)[1]
    question = html.unescape(re.search(r'name="question" value="(.*?)"', confirmation)[1])
    return client.post(action, data={"question": question} | fields).raise_for_status().url.path.split("/")[2]


def test_findings_match_simulated_effects(client, url):
    headlines = list_headlines(client, url)
    assert f"{PHASE}: ratings are better for “after” than for “before”." in headlines
    assert f"Ratings have no clear link with {FORMULA_NAME}." in headlines
    assert "Pupils of better rated teachers have higher values in Posttest." in headlines
    reply = get_json(client.get(f"{url}/research"))
    assert "assumes that the fitted effect is the true one" in reply["findings"][0]["aside"]
    assert any("0.99 is out of reach" in note for note in reply["notes"])


def test_research_tab_pdf_report_and_tables_show_same_findings(client, url):
    response = client.get(url.removeprefix(API))
    assert response.url.path.endswith("/research")
    assert SCRIPT_NAME not in response.text
    report = extract_pdf_text(client.get(f"{url}/documents/report.pdf").content)
    for headline in list_headlines(client, url):
        assert headline in html.unescape(response.text)
        assert headline in report
    effects = pd.read_csv(BytesIO(client.get(f"{url}/files/gt-gpcm/effects.csv").content))
    assert effects["covariate"].tolist()[:2] == [PHASE, f"'{FORMULA_NAME}"]
    slope = effects.query("times_score").iloc[0]
    assert f"higher by {slope['estimate']:.1f}" in report
    assert f"higher by {slope['from_sum_scores']:.1f}" in report
    assert {"effects.csv", "power.csv"} < set(
        ZipFile(BytesIO(client.get(f"{url}/documents/tables.zip").content)).namelist()
    )
    german = client.get(f"{url.removeprefix(API)}/research", headers={"Accept-Language": "de"}).text
    assert "Eine Ursache belegt er nicht." in german


def test_unconverged_model_has_no_findings(client, store, url):
    mark_model_not_converged(store, url, "gt-gpcm")
    reply = get_json(client.get(f"{url}/research"))
    assert (reply["findings"], reply["answers"]) == ([], None)
    for text in (get_tab_html(client, url, "research"), client.get(f"{url}/documents/report.html").text):
        assert "There is no finding" in text
        assert "ratings are better" not in text
    get_error(client.post(f"{url}/power", json={}), 409)


def test_removed_covariates_are_separate_adjustment_step_for_office_and_teacher(
    client, create_client_with_role, store, url
):
    rows = get_json(client.get(f"{url}/models/gt-gpcm/targets"))["rows"]
    row = max(rows, key=lambda record: abs(record["circumstances"]))
    assert abs(row["circumstances"]) > 0.005
    steps_html = (
        get_tab_html(client, url, "target", name=row["target"]).split('class="adjustment-steps"')[1].split("</dl>")[0]
    )
    *steps, total = (float(text.replace("\N{MINUS SIGN}", "-")) for text in re.findall(r"<dd>([^<\s]+)", steps_html))
    assert (steps[3], sum(steps)) == pytest.approx((round(row["circumstances"], 2), total))

    assert "for research only" in get_tab_html(client, url, "release")
    get_error(client.post(f"{url}/releases", json={}), 422)
    # The shared fit has pupils; editing the record avoids a second fit without them.
    stored = open_results(store, url.split("/")[-1]).directory / "results.json"
    stored.write_text(re.sub(r'"pupils_sha256": "\w+"', '"pupils_sha256": null', stored.read_text()))
    release = get_json(client.post(f"{url}/releases", json={}))["id"]
    teacher, target_query = create_client_with_role("teacher", target=row["target"]), {"target": row["target"]}
    score = get_json(teacher.get(f"{API}/reports/{release}/target", params=target_query))["result"]
    parts = [score[name] for name in ("raw_mean", "how_few", "who_rated", "circumstances", "which_courses")]
    parts = [part for part in parts if part is not None]
    assert parts == pytest.approx(steps, abs=0.011)
    assert sum(parts) == pytest.approx(score["adjusted"]["value"])
    text = extract_pdf_text(teacher.get(f"{API}/reports/{release}/target.pdf", params=target_query).content)
    assert f"As if these were average: {FORMULA_NAME}." in text


def test_topic_list_reports_missing_requirements(client, store, question_analysis, anonymous_fit):
    def list_available_topics(dataset_id):
        assert client.get(f"/datasets/{dataset_id}/research").status_code == 200
        topics = get_json(client.get(f"{API}/datasets/{dataset_id}/research"))["rows"]
        return [entry["topic"] for entry in topics if entry["obstacle"] is None]

    assert list_available_topics(question_analysis.dataset_id) == ["covariates", "pupils", "power", "invariance"]
    anonymous_analysis = install_analysis(store, anonymous_fit)
    assert list_available_topics(anonymous_analysis.dataset_id) == ["pupils", "invariance"]
    assert 'value="sources-' not in client.get(f"/datasets/{anonymous_analysis.dataset_id}").text
    get_error(client.get(f"{API}/analyses/{anonymous_analysis.id}/research"), 404)


def test_covariate_form_builds_contrast_and_preserves_invalid_input(client, question_analysis):
    form, after, before = (
        f"/datasets/{question_analysis.dataset_id}/research/covariates",
        *(f'["{PHASE}", "{level}"]' for level in ("after", "before")),
    )
    fields = {"covariates": PHASE, "removed": [PHASE, FORMULA_NAME], "plus": before, "check": True}
    error_page = client.get(form, params=fields).text
    assert "tick different levels" in error_page
    assert len(re.findall(r'name="plus"[^>]* checked', error_page)) == 1
    analysis_id = confirm_question(client, client.get(form, params=fields | {"minus": after}).text)
    options = get_json(client.get(f"{API}/analyses/{analysis_id}"))["options"]
    assert options["contrasts"] == [{"covariate": PHASE, "plus": ["before"], "minus": ["after"]}]
    assert (options["removed_covariates"], options["models"]) == ([PHASE], ["gt-gpcm"])


def test_reference_level_defaults_to_earlier_level_and_can_be_changed(client):
    study = simulate_trained_teachers()
    mapping = {"target": "teacher", "rater": "observer", "covariates": ["Phase"]}
    mapping["items"] = [item.name for item in study.ratings.items]
    dataset_id = import_survey(client, build_ratings_csv(study), mapping=mapping)["id"]
    form = f"/datasets/{dataset_id}/research/covariates"
    default, other = map(html.unescape, re.findall(r'<option value="(\[.*?)"', client.get(form).text))
    for reference, plus, minus in ((default, "after", "before"), (other, "before", "after")):
        page_text = client.get(form, params={"covariates": "Phase", "references": reference, "check": True}).text
        assert f"Phase: “{plus}” compared with “{minus}”" in page_text
        options = get_json(client.get(f"{API}/analyses/{confirm_question(client, page_text)}"))["options"]
        assert options["reference_levels"] == {"Phase": minus}
    question = {"options": {"covariates": ["Phase"]}}
    checked = get_json(client.post(f"{API}/datasets/{dataset_id}/research/dry-run", json=question))
    assert checked["comparisons"] == ["Phase: “after” compared with “before”"]


def test_pupils_are_counted_before_fit_and_only_mapped_columns_are_stored(client, store, question_analysis):
    research = f"{API}/datasets/{question_analysis.dataset_id}/research"
    upload_id = upload_content(client, build_pupils_csv(simulate_trained_teachers()))
    assert get_json(client.get(f"{research}/uploads/{upload_id}"))["mapping"]["outcome"] == "Posttest"
    question = {"pupils": {"upload_id": upload_id, "mapping": MAPPING}}
    notes = " ".join(get_json(client.post(f"{research}/dry-run", json=question))["notes"])
    assert "297 of 300 pupils" in notes
    assert "Teacher 99" in notes
    get_error(client.post(f"{research}/analyses", json=question | {"options": {"interactions": ["Age"]}}), 422)
    assert get_json(client.get(f"{API}/uploads"))["total"] == 1  # a rejected request keeps the upload

    analysis_id = get_json(client.post(f"{research}/analyses", json=question))["id"]
    assert not list(store.directory.uploads.iterdir())
    stored = Workspace(
        store.directory.get_analysis_path(Analysis(id=analysis_id, dataset_id=question_analysis.dataset_id))
    ).pupils_path
    with ZipFile(stored) as archive:
        assert not any(b"Pupil 1" in archive.read(name) for name in archive.namelist())

    get_json(client.post(f"{API}/analyses/{analysis_id}/cancel"))
    rerun_id = client.post(f"/analyses/{analysis_id}/again").url.path.split("/")[2]
    assert load_analysis_pupils(store, rerun_id).size == 300
    client.delete(f"{API}/datasets/{question_analysis.dataset_id}").raise_for_status()
    assert list_stored_files(store) == []


def test_pupil_form_prompts_for_missing_code_and_can_retain_upload(client, store, question_analysis):
    frame = pd.read_csv(BytesIO(build_pupils_csv(simulate_trained_teachers())))
    frame.loc[10:19, "Posttest"] = -99
    files = {"file": ("pupils.csv", frame.to_csv(index=False))}
    form = client.post(f"/datasets/{question_analysis.dataset_id}/research/uploads", files=files)
    assert '<option value="Posttest" selected>' in form.text
    fields = dict(form.url.params) | MAPPING | {"sent": True, "check": True}
    question_page = client.get(form.url.path, params=fields).text
    answer = html.unescape(re.search(r'<option value="(\{.*?)"', question_page)[1])
    confirmation = client.get(form.url.path, params=fields | {"answers": answer}).text
    assert "287 of 300 pupils" in confirmation
    assert re.search(r'<option value="[^"]*" selected>none<', confirmation)
    assert "could not be read" in client.get(form.url.path, params=fields | {"answers": "[1"}).text
    analysis_id = confirm_question(client, confirmation, keep=True, references='["Support", "extra"]')
    assert load_analysis_pupils(store, analysis_id).size == 300
    options = get_json(client.get(f"{API}/analyses/{analysis_id}"))["options"]
    assert options["pupil_reference_levels"] == {"Support": "extra"}
    assert f'upload={fields["upload"]}">pupils.csv' in client.get(form.url.path).text


def test_power_analysis_reuses_question_after_step_files_are_removed(
    client, store, question_analysis, url, monkeypatch
):
    monkeypatch.setattr("raterlens_backend.jobs.orphan_cleanup.READ_GRACE_PERIOD", timedelta(0))
    remove_step_files(store)
    fields = {"targets": ["20", "40", ""], "reliabilities": ["", "0.7"], "replications": 10}
    analysis_id = client.post(f"/analyses/{question_analysis.id}/power", data=fields).url.path.split("/")[2]
    plan = {"targets": [20, 40], "reliabilities": [0.7], "replications": 10}
    assert get_json(client.get(f"{API}/analyses/{analysis_id}"))["options"] == question_analysis.options | {
        "power": plan
    }
    assert load_analysis_pupils(store, analysis_id).size == 300
    get_error(client.post(f"{url}/power", json={"targets": [5]}), 422)


def test_source_findings_use_best_converged_correlated_model(client, store, sources_url):
    assert (
        get_json(client.get(f"{sources_url}/research", params={"model": SHARED_ITEMS_MODEL}))["model"]
        == SEPARATE_ITEMS_MODEL
    )
    assert "The sources use the items differently." in list_headlines(client, sources_url)
    text = get_tab_html(client, sources_url, "research")
    assert SCRIPT_NAME not in text
    assert "DIC" in text
    assert "The raw means from" not in text  # their means are not comparable
    assert re.findall(r'href="/analyses/\w+/(\w+)\?model', text) == ["research", "models", "diagnostics", "downloads"]
    mark_model_not_converged(store, sources_url, SEPARATE_ITEMS_MODEL)
    assert get_json(client.get(f"{sources_url}/research"))["model"] == SHARED_ITEMS_MODEL
    mark_model_not_converged(store, sources_url, SHARED_ITEMS_MODEL)
    assert list_headlines(client, sources_url) == []
    assert "There is no finding" in get_tab_html(client, sources_url, "research")


def test_sources_with_shared_items_report_signed_difference(client, store, sources_url, sources_fit):
    summary_path = open_results(store, sources_url.split("/")[-1]).directory / "results.json"
    summary_path.write_text(json.dumps(json.loads(summary_path.read_text()) | {"ranking": []}))
    ratings = sources_fit.ratings
    first, second = (ratings.compute_scores()[ratings.source.codes == code].mean() for code in (0, 1))
    reply = get_json(client.get(f"{sources_url}/research"))
    difference = reply["answers"]["sources"]["pairs"][0]["second_better_by"]["median"]
    assert difference == pytest.approx(second - first, abs=0.02)
    expected = f"“Observers”, compared with those from “{SCRIPT_NAME}”, are worse by {-difference:.2f}"
    assert expected in reply["findings"][0]["aside"]


def test_source_analysis_routes_do_not_fail_and_release_is_rejected(client, sources_url):
    paths = get_json(client.get(f"{API}/openapi.json"))["paths"]
    routes = [path for path, methods in paths.items() if "get" in methods and "{analysis_id}" in path]
    ids = {
        "analysis_id": sources_url.split("/")[-1],
        "model": SEPARATE_ITEMS_MODEL,
        "name": f"{SEPARATE_ITEMS_MODEL}/source_pairs.csv",
    }
    for route in routes:
        for document in ("report.pdf", "tables.xlsx") if "{document}" in route else [""]:
            reply = client.get(route.format(**ids, document=document), params={"name": "Teacher 01"})
            assert reply.status_code == 200 if document or "{name}" in route else reply.status_code < 500, route
    for tab in ("models", "diagnostics", "downloads"):
        assert "/release" not in get_tab_html(client, sources_url, tab)
    for tab in ("overview", "targets", "raters", "classes", "reliability", "items", "release"):
        assert "gives no scores" in client.get(f"{sources_url.removeprefix(API)}/{tab}").text
    for route in ("releases", f"models/{SEPARATE_ITEMS_MODEL}/dstudy", "power"):
        get_error(client.post(f"{sources_url}/{route}", json={}), 422)


@pytest.mark.parametrize("topic", TOPICS)
def test_example_starts_for_each_topic(client, topic):
    assert f'name="topic" value="{topic}"' in client.get("/").text
    analysis_path = client.post("/example/analyses", data={"topic": topic}).raise_for_status().url.path
    dataset_id = get_json(client.get(API + analysis_path))["dataset_id"]
    assert get_json(client.get(f"{API}/datasets/{dataset_id}"))["simulated"]


def test_report_includes_invariance(client, store, linked_fit):
    url = f"{API}/analyses/{install_analysis(store, linked_fit).id}"
    report = html.unescape(client.get(f"{url}/documents/report.html").text)
    assert get_json(client.get(f"{url}/models/mix-grm-2/item-checks"))["findings"][-1]["headline"] in report
