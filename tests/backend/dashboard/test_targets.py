"""The target list, the target details and the departments."""

import re
from datetime import datetime
from html import unescape

import numpy as np
import pandas as pd
import pytest

from raterlens_backend.analyses.lifecycle import open_finished_workspace
from raterlens_backend.dashboard.trends import TrendPoint
from raterlens_backend.web.pages.targets import build_trend_labels
from tests.backend.helpers import get_error, get_tab_html, mark_model_not_converged
from tests.fit_fixtures import DEPARTMENTS, INJECTION_NAMES, SMALL_TEACHERS, TEACHERS, TERMS, install_analysis
from tests.server import API, get_json

TABS = ("overview", "targets", "departments", "raters", "reliability", "log")


def install_and_get_urls(store, workspace, **options):
    """Install the analysis, and return its API URL and that of its recommended model."""
    url = f"{API}/analyses/{install_analysis(store, workspace, **options).id}"
    return url, f"{url}/models/{workspace.open_results().summary.recommended}"


def test_target_list_supports_filters_and_sort_orders(client, store, anonymous_fit):
    url, model_url = install_and_get_urls(store, anonymous_fit)

    def list_rows(**query):
        return pd.DataFrame(get_json(client.get(f"{model_url}/targets", params=query))["rows"])

    all_targets = list_rows()
    assert list(all_targets["target"]) == sorted(TEACHERS, key=str.casefold)
    assert set(list_rows(withheld=True)["target"]) == set(SMALL_TEACHERS)
    previewed = get_json(client.get(f"{url}/release-preview"))["withheld"]
    assert {entry["target"] for entry in previewed if entry["kind"] == "overall"} == set(SMALL_TEACHERS)
    assert list(list_rows(order="ratings")["ratings"]) == sorted(all_targets["ratings"])
    adjustments = list_rows(order="adjustment").eval("adjusted_mean - raw_mean").abs()
    assert adjustments.is_monotonic_decreasing
    assert list(list_rows(department="Biology")["target"]) == list(
        all_targets.query("department == 'Biology'")["target"]
    )
    # "Clearly better than the department" means that the interval of the difference is above zero.
    clear = all_targets.query("department_difference_lower > 0 or department_difference_upper < 0")
    unclear = list_rows(department_standing="unclear")
    assert 0 < len(clear) == len(all_targets) - 1 - len(unclear)
    assert set(clear["target"]).isdisjoint(unclear["target"])
    # The only teacher of a department has no standing within it.
    assert list_rows(department="Music")["department_standing"][0] is None
    get_error(client.get(f"{model_url}/targets", params={"order": "score"}), 422)
    assert "Nothing matches" in get_tab_html(client, url, "targets", department="Art")
    assert "would withhold 2 teachers" in get_tab_html(client, url, "overview")


def test_target_detail_matches_ratings(client, store, anonymous_fit):
    _, model_url = install_and_get_urls(store, anonymous_fit)
    ratings, name = anonymous_fit.ratings, TEACHERS[0]
    answers = pd.DataFrame(ratings.compute_scores())
    target_answers = answers[ratings.target.codes == 0]
    detail = get_json(client.get(f"{model_url}/target", params={"name": name}))
    for column, item in enumerate(detail["items"]):
        assert item["counts"] == [(target_answers[column] == score).sum() for score in range(1, 6)]
        assert (item["mean"], item["mean_of_all"]) == pytest.approx(
            (target_answers[column].mean(), answers[column].mean())
        )
    score = detail["score"]
    steps = [score[column] for column in ("how_few", "who_rated", "which_courses")]
    assert score["raw_mean"] + sum(steps) == pytest.approx(score["adjusted_mean"])
    assert tuple(term["term"] for term in detail["terms"]) == TERMS
    assert sum(course["ratings"] for course in detail["courses"]) == len(target_answers)
    assert (detail["courses"][0]["ratings"], detail["courses"][0]["withheld"]) == (4, "few_raters")
    assert "subtraction" in [course["withheld"] for course in detail["courses"]]
    get_error(client.get(f"{model_url}/target", params={"name": "Nobody"}), 404)


def test_named_raters_disable_withholding(client, store, observation_fit):
    for named_raters, withheld in ((True, 0), (False, len(TEACHERS))):
        _, model_url = install_and_get_urls(store, observation_fit, named_raters=named_raters)
        assert get_json(client.get(f"{model_url}/targets", params={"withheld": True}))["total"] == withheld


def test_department_scores_are_means_of_target_scores(client, store, anonymous_fit):
    _, model_url = install_and_get_urls(store, anonymous_fit)
    teachers = pd.DataFrame(get_json(client.get(f"{model_url}/targets"))["rows"])
    departments = get_json(client.get(f"{model_url}/departments"))["rows"]
    assert tuple(row["department"] for row in departments) == DEPARTMENTS
    assert [row["withheld_targets"] for row in departments] == [1, 0, 1]
    means = teachers.groupby("department")["adjusted_mean"].mean()
    assert np.allclose([row["adjusted_mean"] for row in departments], means)


@pytest.mark.parametrize("kind", ["anonymous_fit", "linked_fit", "observation_fit"])
@pytest.mark.slow
def test_german_pages_escape_names_and_localize_numbers(client, store, request, kind):
    url, _ = install_and_get_urls(store, request.getfixturevalue(kind), name=INJECTION_NAMES[0])
    client.headers["Accept-Language"] = "de"
    links = re.findall(r'href="([^"]+/target\?[^"]+)"', get_tab_html(client, url, "targets"))
    assert len(links) == len(TEACHERS)
    pages = [client.get(unescape(link)).raise_for_status().text for link in links]
    for name in INJECTION_NAMES:
        assert any(f"<h2>{name}" in unescape(html) for html in pages)
    for html in pages + [get_tab_html(client, url, tab) for tab in TABS]:
        assert "<script>alert" not in html
        assert not re.findall(r"\b\d\.\d\d\b|\bnan\b|\bNone\b", re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", html))


def test_trend_includes_only_analyses_with_same_fixed_calibration(client, store, observation_fit):
    """Copies of one fit represent later terms, because only their options matter."""
    calibration = observation_fit.open_results().calibration("gt-gpcm")
    other = calibration.model_copy(update={"items": calibration.items[::-1][:2]})

    def install_later_analysis(name, **options):
        url, _ = install_and_get_urls(store, observation_fit, name=name)
        workspace = open_finished_workspace(store, url.split("/")[-1])
        (workspace.open_results().directory / "gt-gpcm/calibration.json").write_text(other.model_dump_json())
        (workspace.root / "options.json").write_text(workspace.options.model_copy(update=options).model_dump_json())
        return url

    url, model_url = install_and_get_urls(store, observation_fit, name="First")
    query = {"name": TEACHERS[4]}
    assert get_json(client.get(f"{model_url}/target", params=query))["analyses"] == []
    second = install_later_analysis("Second", calibration=calibration)
    install_later_analysis("Only a prior", calibration=calibration, calibration_use="prior")
    install_later_analysis("Another calibration", calibration=other)
    mark_model_not_converged(store, install_later_analysis("Not converged", calibration=calibration), "gt-gpcm")
    for endpoint in (model_url, f"{second}/models/gt-gpcm"):
        points = get_json(client.get(f"{endpoint}/target", params=query))["analyses"]
        assert [point["dataset_name"] for point in points] == ["First", "Second"]
    assert "Across data sets" in get_tab_html(client, url, "target", **query)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["Lesson observations 2025", "Lesson observations 2026"], ["2025", "2026"]),
        (["Spring survey", "Autumn survey"], ["Spring survey", "Autumn survey"]),
        (["Survey", "Survey again"], ["Survey", "again"]),
        (["export.csv", "export.csv"], ["1 Mar 2025", "1 Mar 2026"]),
    ],
)
def test_trend_labels_distinguish_datasets(names, labels):
    points = [
        TrendPoint.model_construct(dataset_name=name, created_at=datetime(year, 3, 1))
        for year, name in enumerate(names, 2025)
    ]
    assert build_trend_labels(points) == labels
