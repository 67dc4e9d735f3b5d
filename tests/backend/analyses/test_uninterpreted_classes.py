"""A usable fit whose class parameters have not converged gives scores, and shows nothing of its classes."""

import shutil
from io import BytesIO

import pandas as pd
import pytest

from raterlens.analysis import REPORT_STEP, Workspace
from raterlens.analysis.report import run_report_step
from raterlens.analysis.scheduler import list_model_steps
from raterlens.presentation import format_results
from tests.backend.helpers import get_error, get_tab_html
from tests.fit_fixtures import install_analysis, load_outcomes
from tests.server import API, get_json

MODEL = "mix-grm-2"
REASON = "Its classes are not interpreted"


@pytest.fixture(scope="module")
def workspace(linked_fit, tmp_path_factory):
    """The linked survey, reported again as if MODEL had an unsupported class with a high R-hat."""
    copy = Workspace(shutil.copytree(linked_fit.root, tmp_path_factory.mktemp("usable") / "analysis"))
    outcomes = load_outcomes(copy)
    *_, last_check = (step for step in list_model_steps(copy.options, MODEL, outcomes) if step.kind == "check")
    check = outcomes[last_check.key]
    check.convergence.max_rhat, check.convergence.invariant_rhat, check.convergence.invariant_ess = 1.4, 1.004, 800
    check.convergence.has_unsupported_class = True
    shutil.rmtree(directory := copy.get_step_directory(REPORT_STEP))
    run_report_step(copy, outcomes, directory)
    return copy


@pytest.fixture
def url(store, workspace):
    return f"{API}/analyses/{install_analysis(store, workspace).id}"


def test_usable_fit_is_ranked_stacked_and_recommended(workspace):
    results = workspace.open_results()
    summary, fit = results.summary, results.summary.models[MODEL]
    assert (fit.converged, fit.usable, fit.classes_interpreted) == (False, True, False)
    assert summary.recommended == summary.ranking[0].model == MODEL
    assert summary.stacking["all"][MODEL] > 0.5
    assert sum(share.mean for share in fit.class_shares) == pytest.approx(1)
    assert b"responders" not in results.read_file("results.json")
    text = format_results(results)
    assert "usable     1.004    800" in text
    assert "at least two classes" in text
    assert "responders" not in text


def test_raters_file_has_names_only_of_interpreted_classes(linked_fit, workspace):
    named, unnamed = (
        pd.read_csv(BytesIO(each.open_results().read_file(f"{MODEL}/raters.csv"))) for each in (linked_fit, workspace)
    )
    assert list(named.columns[:4]) == ["rater", "leniency", "class", "p_class_1"]
    assert set(named.loc[named["class"] == 1, "class_name"]) == {"Extreme responders"}
    assert named["class_name"].nunique() == 2
    assert unnamed["class_name"].isna().all()
    assert unnamed["class"].equals(named["class"])


@pytest.mark.slow
def test_pages_replace_class_parameters_by_the_reason(client, url):
    for tab in ("overview", "classes", "items", "models", "diagnostics"):
        html = get_tab_html(client, url, tab)
        assert REASON in html, tab
        for text in ("responders", "Not interpreted", "Not converged", "has not converged", "Thresholds:", "ways of"):
            assert text not in html, (tab, text)
    assert "Usable for scores" in get_tab_html(client, url, "models")
    assert "Predictive check" not in get_tab_html(client, url, "diagnostics")


@pytest.mark.slow
def test_report_and_workbook_have_no_class_parameters(client, url):
    report = client.get(f"{url}/documents/report.html").text
    assert REASON in report
    assert "The data support at least two classes of raters." in report
    assert "Not interpreted" not in report
    sheets = pd.read_excel(BytesIO(client.get(f"{url}/documents/tables.xlsx").content), None, engine="calamine")
    assert not {"classes", "category_frequencies"} & set(sheets)
    assert sheets["raters"].filter(like="class").empty
    assert set(sheets["items"]["parameter"]) == {"loading_target", "loading_residual"}


@pytest.mark.slow
def test_api_gives_scores_and_a_release_but_no_class_parameters(client, url):
    model_url = f"{url}/models/{MODEL}"
    scores = get_json(client.get(f"{model_url}/targets", params={"cut": 3}))
    assert (scores["converged"], scores["usable"]) == (False, True)
    classes = get_json(client.get(f"{model_url}/classes"))
    assert classes["classes"] == []
    assert REASON in classes["uninterpreted_reason"]
    assert REASON in get_error(client.get(f"{model_url}/item-curves"), 409)["message"]
    assert not [name for name in get_json(client.get(f"{model_url}/raters"))["rows"][0] if "class" in name]
    share, _other = get_json(client.get(f"{model_url}/parameters", params={"search": "class_share"}))["rows"]
    assert share["mean"] is None
    assert share["rhat"] > 0.9
    assert client.post(f"{url}/releases", json={}).status_code == 201
