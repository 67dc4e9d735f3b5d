"""Queries on a GT-IRT fit. The `analysis` fixture fits once, in this process; later tests copy its data."""

import json
import re
import shutil
from html import unescape

import numpy as np
import pytest

from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id
from tests.accounts import add_account, create_api_client
from tests.backend.helpers import drain_queue, get_error, get_tab_html, mark_model_not_converged
from tests.server import API, get_json, import_survey, start_analysis
from tests.surveys import OBSERVATION_MAPPING, OBSERVERS, RUBRIC, simulate_observation_table, to_csv_bytes

MODEL = "gt-grm"
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


@pytest.fixture(scope="module")
def cached_data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fit") / "data"


@pytest.fixture
def store(cached_data_directory, tmp_path) -> Store:
    """Return a store with a copy of `cached_data_directory`, or an empty store if no fit is cached yet."""
    if cached_data_directory.exists():
        shutil.copytree(cached_data_directory, tmp_path / "data")
    store = Store(Settings(data_dir=tmp_path / "data", database_url=None))
    store.migrate()
    return store


@pytest.fixture
def client(anonymous_client, store):
    """Return a client for a new account, because the copied store already has the first test's account."""
    return create_api_client(anonymous_client.app, add_account(store, f"{generate_id()}@example.org", "analyst"))


@pytest.fixture
def analysis(client, queue, cached_data_directory) -> dict:
    if not cached_data_directory.exists():
        dataset = import_survey(
            client, to_csv_bytes(simulate_observation_table()), mapping=OBSERVATION_MAPPING, named_raters=True
        )
        start_analysis(client, dataset, MODEL, loo=False)
        drain_queue(queue)
        shutil.copytree(queue.store.directory.root, cached_data_directory)
    (dataset,) = get_json(client.get(f"{API}/datasets"))["rows"]
    return get_json(client.get(f"{API}/datasets/{dataset['id']}/analyses"))["rows"][0]


@pytest.fixture
def url(analysis) -> str:
    return f"{API}/analyses/{analysis['id']}"


@pytest.fixture
def model_url(url) -> str:
    return f"{url}/models/{MODEL}"


def test_dstudy_of_balanced_design_matches_reported_reliability(client, url, model_url):
    headline = get_json(client.get(f"{url}/results"))["models"][MODEL]["reliability"]["median"]
    answer = get_json(client.post(f"{model_url}/dstudy", json={}))
    assert answer["collected"]["counts"] == pytest.approx({"occasion": 3, "rater": 3, "item": 5})
    assert answer["prediction"]["reliability"]["median"] == pytest.approx(headline, abs=0.01)
    assert answer["curves"].keys() == {"occasion", "rater", "item"}
    for curve in answer["curves"].values():
        assert np.all(np.diff([point["reliability"]["median"] for point in curve]) > 0)

    def predict_reliability(**plan) -> float:
        return get_json(client.post(f"{model_url}/dstudy", json={"plan": plan}))["prediction"]["reliability"]["median"]

    assert predict_reliability(nested=["rater"]) < predict_reliability() < predict_reliability(fixed=["rater"])


def test_page_and_api_find_same_cheapest_design(client, url, model_url):
    def find_cheapest_design(costs: dict, **question) -> dict:
        return get_json(client.post(f"{model_url}/dstudy", json={"goal": {"costs": costs}} | question))["cheapest"]

    def is_design_on_page(design: dict, form: dict) -> bool:
        return design["sentence"].replace("rater", "observer") in get_tab_html(client, url, "reliability", **form)

    costly_raters, costly_lessons = (
        find_cheapest_design({"rating": 1, "rater": 30}),
        find_cheapest_design({"rating": 1, "occasion": 30}),
    )
    assert costly_raters["prediction"]["counts"]["rater"] < costly_lessons["prediction"]["counts"]["rater"]
    assert is_design_on_page(costly_raters, {"cost-rating": "1", "cost-rater": "30", "cost-item": ""})

    plan = {"counts": {"rater": 9}}
    constrained = find_cheapest_design({}, plan=plan)
    assert constrained["prediction"]["counts"]["rater"] == 9
    assert is_design_on_page(constrained, {"count-rater": "9", "keep": "rater"})
    assert find_cheapest_design({}, plan=plan, vary=["rater"]) == find_cheapest_design({})


def test_invalid_query_error_names_cause(client, url, model_url):
    for question, cause in [
        ({"plan": {"counts": {"course": 2}}}, "no facet 'course'"),
        ({"plan": {"counts": {"rater": 0}}}, "plan.counts.rater"),
        ({"goal": {"value": 1}}, "goal.value"),
        ({"goal": {"costs": {"lunch": 1}}}, "no facet 'lunch'"),
        ({"vary": ["lunch"]}, "no facet 'lunch'"),
    ]:
        assert cause in get_error(client.post(f"{model_url}/dstudy", json=question), 422)["message"]
    for query, cause in [
        ("reliability?count-rater=nan", "Your plan: This must be"),
        ("reliability?nested=course", "no facet 'course'"),
        ("items?item=6", "Choose from 1 to 5"),
        ("targets?cut=inf", "Compare with a score: This must be a number."),
        ("targets?other=Nobody", "the name 'Nobody'"),
    ]:
        response = client.get(f"{url.removeprefix(API)}/{query}")
        assert (response.status_code, cause in unescape(response.text)) == (422, True)


def test_targets_include_probabilities_of_being_better(client, url, model_url):
    rows = get_json(client.get(f"{model_url}/targets", params={"cut": 2.5, "other": "Teacher 10"}))["rows"]
    for column in ("p_better_than_cut", "p_better_than_other", "p_above_department"):
        assert rows[0][column] < 0.3 < 0.7 < rows[-1][column]
    assert rows[9]["p_better_than_other"] is None
    page_html = get_tab_html(client, url, "targets", cut="2.5", other="", standing="")
    assert "Better than 2.5" in page_html
    assert "Against the department" in page_html


def test_rater_severity_and_unusual_pair_match_simulation(client, url, model_url):
    raters = {row["rater"]: row for row in get_json(client.get(f"{model_url}/raters"))["rows"]}
    assert sorted(raters, key=lambda name: -raters[name]["severity"]) == OBSERVERS
    assert all(row["severity_lower"] < row["severity"] < row["severity_upper"] for row in raters.values())
    assert get_json(client.get(f"{model_url}/raters", params={"group": "erratic"}))["total"] == 0
    (pair,) = get_json(client.get(f"{model_url}/unusual-pairs"))["rows"]
    assert (pair["rater"], pair["target"]) == (OBSERVERS[1], "Teacher 5")
    assert "Better than expected" in get_tab_html(client, url, "raters")
    assert "<script>alert" not in get_tab_html(client, url, "raters")
    assert "Response styles" not in get_tab_html(client, url, "overview")


def test_item_curves_match_reported_parameters(client, url, model_url):
    curves = get_json(client.get(f"{model_url}/item-curves"))
    levels, items = np.array(curves["levels"]), curves["classes"][0]["items"]
    assert [item["name"] for item in items] == RUBRIC
    reported = get_json(client.get(f"{url}/results"))["models"][MODEL]["items"][0]
    best = 1 / (1 + np.exp(reported["thresholds"][0][-1]["median"] - reported["loadings"]["all"]["median"] * levels))
    probabilities = np.array(items[0]["probabilities"])
    assert probabilities[-1] == pytest.approx(best)
    information = np.sum(np.gradient(probabilities, levels, axis=1) ** 2 / probabilities, axis=0)
    assert items[0]["information"][1:-1] == pytest.approx(information[1:-1], rel=0.02)


def test_calibration_is_applied_to_later_analysis(client, queue, analysis, url, model_url):
    calibration, dataset = get_json(client.get(f"{model_url}/calibration")), f"/datasets/{analysis['dataset_id']}"
    assert [saved["calibration"] for saved in get_json(client.get(f"{API}{dataset}/calibrations"))["rows"]] == [
        calibration
    ]
    assert get_json(client.get(f"{API}/datasets/{import_survey(client)['id']}/calibrations"))["rows"] == []
    assert "Download the calibration" in get_tab_html(client, url, "items")

    def start_with_calibration(form: dict, files: dict | None = None) -> str:
        response = client.post(f"{dataset}/analyses", data={"models": "gt-pcm", "loo": False} | form, files=files)
        later = API + response.raise_for_status().url.path
        options = get_json(client.get(later))["options"]
        assert (options["calibration"], options["models"]) == (calibration, [MODEL])
        return later

    from_file = start_with_calibration(
        {"calibration_use": "prior"}, {"calibration_file": json.dumps(calibration).encode()}
    )
    assert get_json(client.post(f"{from_file}/cancel"))["options"]["calibration_use"] == "prior"
    later = start_with_calibration(
        {"saved_calibration": f"{analysis['id']}/{MODEL}", "terms": "target", "fixed_facets": "occasion"}
    )
    drain_queue(queue)
    assert "used a calibration as fixed parameters" in get_tab_html(client, later, "items")
    assert "without a term for observers" in get_tab_html(client, later, "raters")
    reliability = get_tab_html(client, later, "reliability")
    assert "which the analysis took as fixed" in reliability
    assert "The number of occasions stays at 3" in reliability


def test_single_item_reports_reliability_without_latent_reliability(client, queue):
    # With all teachers, the interval's width is within Monte Carlo error of the limit for an open reliability.
    table = simulate_observation_table()
    table = table[table["teacher"].isin(table["teacher"].unique()[6:16])]
    dataset = import_survey(client, to_csv_bytes(table), mapping={"target": "teacher", "items": RUBRIC[:1]})
    url = start_analysis(client, dataset, MODEL, loo=False)
    drain_queue(queue)
    reliability = get_tab_html(client, url, "reliability")
    assert re.search(r"These data leave the reliability open: 0\.\d\d.{1,4}0\.\d\d", reliability)
    assert "latent only" not in reliability
    assert "Category curves of Climate" in get_tab_html(client, url, "items")


def test_unconverged_model_rejects_queries(client, store, analysis, url, model_url):
    mark_model_not_converged(store, url, MODEL)
    for response in (
        client.post(f"{model_url}/dstudy", json={}),
        client.get(f"{model_url}/targets", params={"cut": 2}),
        client.get(f"{model_url}/targets", params={"other": "Teacher 1"}),
        client.get(f"{model_url}/calibration"),
    ):
        assert "has not converged" in get_error(response, 409)["message"]
    assert get_json(client.get(f"{API}/datasets/{analysis['dataset_id']}/calibrations"))["rows"] == []
    assert "cheapest" not in get_tab_html(client, url, "reliability")
    assert "Better than" not in get_tab_html(client, url, "targets")
    assert "gives no calibration" in get_tab_html(client, url, "items")
