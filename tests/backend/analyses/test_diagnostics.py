"""The tabs and API routes for classes, items, models and diagnostics, on real fits."""

import json
from dataclasses import replace
from io import BytesIO

import pandas as pd
import pytest
import xarray

from raterlens.analysis import Options
from raterlens.data.ratings import Item
from raterlens.tables import read_table, write_table
from raterlens_backend.analyses.lifecycle import open_results
from tests.backend.helpers import get_error, get_tab_html, mark_model_not_converged
from tests.fit_fixtures import INJECTION_NAMES, ITEMS, install_analysis, run_cached_fit, simulate_linked_survey
from tests.server import API, get_json

TABS = ("classes", "items", "models", "diagnostics")
SCRIPT_NAME = INJECTION_NAMES[0]


@pytest.fixture
def linked_url(store, linked_fit):
    return f"{API}/analyses/{install_analysis(store, linked_fit).id}"


@pytest.fixture
def observation_url(store, observation_fit):
    return f"{API}/analyses/{install_analysis(store, observation_fit, named_raters=True).id}"


def modify_result_table(store, url, model, name, change):
    path = open_results(store, url.split("/")[-1]).directory / model / f"{name}.table"
    write_table(change(read_table(path)), path)


@pytest.mark.parametrize("fixture", ["anonymous_fit", "linked_fit", "observation_fit"])
def test_all_tabs_and_routes_respond_for_each_design(request, client, store, fixture):
    workspace = request.getfixturevalue(fixture)
    url = f"{API}/analyses/{install_analysis(store, workspace).id}"
    for model in workspace.options.models:
        assert all(SCRIPT_NAME not in get_tab_html(client, url, tab, model=model) for tab in TABS)
        for route in ("classes", "item-checks", "diagnostics", "parameters", "traces"):
            assert get_json(client.get(f"{url}/models/{model}/{route}"))
    assert "recommended model" in get_json(client.get(f"{url}/model-choice"))["findings"][0]["headline"]
    assert "&lt;script&gt;" in get_tab_html(client, url, "diagnostics", search="<script>alert")


def test_tabs_render_for_single_item_without_model_comparison(client, store, tmp_path):
    ratings = simulate_linked_survey()
    ratings = replace(ratings, answers=ratings.answers[:, :1] // 2, items=(Item(SCRIPT_NAME, (3.0, 2.0, 1.0)),))
    workspace = run_cached_fit(tmp_path, ratings, Options(models=["mix-grm-1"], loo=False))
    url = f"{API}/analyses/{install_analysis(store, workspace).id}"
    assert all(SCRIPT_NAME not in get_tab_html(client, url, tab) for tab in TABS)
    assert "needs three or more items" in get_tab_html(client, url, "items")
    assert "without comparing the models" in get_tab_html(client, url, "models")
    at_ends = get_json(client.get(f"{url}/models/mix-grm-1/classes"))["classes"][0]["at_ends"]
    assert at_ends == pytest.approx((ratings.answers != 1).mean())
    levels = get_json(client.get(f"{url}/models/mix-grm-1/item-checks"))["item_levels"]
    assert 3 > levels[0]["expected"] > levels[-1]["expected"] > 1  # here 1 is best
    with xarray.open_datatree(workspace.open_results().get_draws_path("mix-grm-1")) as tree:
        assert set(tree.children) == {"posterior", "sample_stats"}


def test_class_profiles_match_simulated_classes(client, linked_url):
    extreme, moderate = get_json(client.get(f"{linked_url}/models/mix-grm-2/classes"))["classes"]
    assert extreme["at_ends"] > 0.5 > moderate["at_ends"]
    assert extreme["raters"] + moderate["raters"] == 70
    text = get_tab_html(client, linked_url, "classes", style="1", size="100")
    assert text.count("<td>Extreme responders</td>") == extreme["raters"]
    assert "Class 2" not in text
    assert moderate["label"].endswith("responders")
    assert f"clear for {extreme['certain'] + moderate['certain']} of 70 raters" in text
    assert "it has a single class" in get_tab_html(client, linked_url, "classes", model="mix-grm-1")


def test_tabs_are_translated_to_german(client, linked_url):
    client.headers["Accept-Language"] = "de"
    assert "Extrem Antwortende" in get_tab_html(client, linked_url, "classes")
    assert "Kein Item weicht deutlich vom Modell ab" in get_tab_html(client, linked_url, "items")
    assert "sagt deutlich besser vorher" in get_tab_html(client, linked_url, "models")
    assert "(höchstens 1,01)" in get_tab_html(client, linked_url, "diagnostics")


def test_flagged_invariance_item_is_reported_and_selects_its_facet(client, store, observation_url):
    assert "No item clearly works differently for some observers, occasions and departments" in get_tab_html(
        client, observation_url, "items"
    )

    def flag_item(table):
        row = table.index[(table["facet"] == "occasion") & (table["item"] == ITEMS[1])][0]
        table.loc[row, ["group", "gap", "lower", "upper", "flagged"]] = SCRIPT_NAME, -0.5, -0.7, -0.3, True
        return table

    modify_result_table(store, observation_url, "gt-gpcm", "invariance", flag_item)
    text = get_tab_html(client, observation_url, "items")
    assert "1 item works differently for some occasions: “Structure”." in text
    assert "0.50 points worse than the other items would suggest (90% interval 0.30 to 0.70)" in text
    assert '<option value="occasion" selected>Occasions (flagged)' in text
    assert SCRIPT_NAME not in text
    assert "Observer 4" in get_tab_html(client, observation_url, "items", facet="rater")
    assert client.get(f"{observation_url}/files/gt-gpcm/invariance.csv").text.startswith("facet,item,group,")


def test_item_misfit_is_reported(client, store, observation_url):
    for name in ("item_fit", "category_frequencies"):
        modify_result_table(
            store, observation_url, "gt-gpcm", name, lambda table: table.assign(flagged=table["item"] == ITEMS[2])
        )
    assert "1 of 5 items does not follow the model" in get_tab_html(client, observation_url, "items")
    assert "This concerns “Pace”" in get_tab_html(client, observation_url, "diagnostics")


def test_hierarchical_stacking_needs_two_models(client, observation_url):
    assert "two or more" in get_error(client.get(f"{observation_url}/hierarchical-stacking?by=Age"), 422)["message"]


def test_pareto_k_is_flagged_above_threshold_of_loo(client, linked_url):
    loo = get_json(client.get(f"{linked_url}/results"))["models"]["mix-grm-2"]["loo"]
    pointwise = pd.read_csv(BytesIO(client.get(f"{linked_url}/files/mix-grm-2/pointwise_loo.csv").content))
    assert (loo["draws"], loo["k_threshold"]) == (1000, pytest.approx(2 / 3))
    assert set(loo["flagged"]) == set(pointwise.query("pareto_k > 2 / 3")["unit"])
    assert "k\xa0&gt;\xa00.67" in get_tab_html(client, linked_url, "models")


def test_draws_download_is_valid_netcdf(client, linked_url):
    response = client.get(f"{linked_url}/models/mix-grm-2/draws")
    with xarray.open_datatree(BytesIO(response.content), engine="h5netcdf") as tree:
        assert dict(tree.log_likelihood.sizes) == {"chain": 4, "draw": 250, "rater": 70}
    assert client.get(f"{linked_url}/files/mix-grm-2/draws.nc").content == response.content
    get_error(client.get(f"{linked_url}/models/gt-grm/draws"), 404)


def test_parameters_are_sorted_by_rhat_and_priors_match_record(client, store, linked_url):
    summary_path = open_results(store, linked_url.split("/")[-1]).directory / "results.json"
    summary = json.loads(summary_path.read_text())
    first = get_json(client.get(f"{linked_url}/models/mix-grm-2/parameters"))["rows"][0]
    assert first["rhat"] == pytest.approx(summary["models"]["mix-grm-2"]["max_rhat"])
    summary["record"]["prior_scale"] = 2
    summary_path.write_text(json.dumps(summary))
    priors = get_json(client.get(f"{linked_url}/models/mix-grm-2/diagnostics"))["priors"]
    assert (priors["Standard deviations"], priors["Log gaps between thresholds"]) == (
        "half-normal(4)",
        "normal(0.5, 2)",
    )


def test_diagnostics_tab_renders_unconverged_fit(client, store, linked_url):
    mark_model_not_converged(store, linked_url, "mix-grm-1")
    assert "The fit has not converged." in get_tab_html(client, linked_url, "diagnostics", model="mix-grm-1")


@pytest.mark.parametrize(
    "query", ["items?item=7", "items?style=0", "items?facet=x", "diagnostics?trace=99", "diagnostics?style=3"]
)
def test_invalid_selection_is_rejected(client, linked_url, query):
    response = client.get(f"{linked_url.removeprefix(API)}/{query}")
    assert (response.status_code, "Choose" in response.text) == (422, True)


def test_page_size_zero_is_rejected(client, linked_url):
    assert client.get(f"{linked_url.removeprefix(API)}/diagnostics?size=0").status_code == 422
