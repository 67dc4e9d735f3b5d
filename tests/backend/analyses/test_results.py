"""Result pages and API responses that the browser tests do not cover. Jobs run in this process."""

import re

import pytest

from tests.backend.helpers import drain_queue, get_error, get_tab_html, mark_model_not_converged
from tests.server import API, get_json, import_survey, start_analysis
from tests.surveys import ITEMS, TEACHERS, simulate_survey_table, to_csv_bytes

TABS = ["overview", "targets", "raters", "classes", "reliability", "items", "models", "downloads"]

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def test_anonymous_survey_results_rank_lower_scores_as_better_if_low_is_best(client, queue, store):
    table = simulate_survey_table()
    table[ITEMS] = 5 - table[ITEMS]
    table["unit"] = (table["teacher"] == TEACHERS[0]).map({True: "alone", False: "large"})
    mapping = {"target": "teacher", "department": "unit", "items": ITEMS, "low_is_best": True}
    url = start_analysis(client, import_survey(client, to_csv_bytes(table), mapping=mapping), "mix-grm-1", "gt-pcm")
    drain_queue(queue)

    for model in ("mix-grm-1", "gt-pcm"):
        scores = f"{url}/models/{model}/targets"
        above, below = (get_json(client.get(scores, params={"standing": side}))["rows"] for side in ("above", "below"))
        assert max(row["adjusted_mean"] for row in above) < min(row["adjusted_mean"] for row in below)
        assert TEACHERS[-1] in [row["target"] for row in above]
        assert all("<script>alert" not in get_tab_html(client, url, tab, model=model) for tab in TABS)
    assert "The best answer is 1" in get_tab_html(client, url, "targets")
    assert "not corrected for lenient or harsh raters" in get_tab_html(client, url, "targets")
    assert "Nothing matches" in get_tab_html(client, url, "targets", search="nobody")
    comparisons = re.findall(r"<h2>Which (\S+) model predicts", get_tab_html(client, url, "models"))
    assert sorted(comparisons) == ["GT-IRT", "mixture"]
    get_error(client.get(f"{url}/models/mix-grm-1/raters"), 404)
    get_error(client.get(f"{url}/models/mix-grm-1/unusual-pairs"), 404)
    assert "Only a GT-IRT" in get_error(client.get(f"{url}/models/mix-grm-1/calibration"), 404)["message"]
    assert "nobody's severity" in get_tab_html(client, url, "raters")
    by_name = {row["target"]: row for row in get_json(client.get(scores, params={"cut": 2.5}))["rows"]}
    assert by_name[TEACHERS[0]]["p_better_than_cut"] < 0.5 < by_name[TEACHERS[-1]]["p_better_than_cut"]
    assert by_name[TEACHERS[0]]["p_above_department"] is None
    get_error(client.get(f"{url}/files/..%2Foptions.json"), 404)
    assert all(client.get(f"{url}/files/{name}").is_success for name in get_json(client.get(f"{url}/files"))["rows"])

    warning = "Do not judge anyone by these numbers"
    assert warning not in get_tab_html(client, url, "targets", model="mix-grm-1")
    mark_model_not_converged(store, url, "mix-grm-1")
    assert all(warning in get_tab_html(client, url, tab, model="mix-grm-1") for tab in TABS[:-2])
    assert all("Not converged" in get_tab_html(client, url, tab) for tab in TABS[-2:])
    assert not get_json(client.get(f"{url}/models/mix-grm-1/targets"))["converged"]


def test_results_show_error_when_all_models_fail(client, queue):
    url = start_analysis(client, import_survey(client))
    drain_queue(queue, fail_models=True)
    assert get_json(client.get(f"{url}/results"))["recommended"] is None
    assert "Out of &lt;memory&gt;." in client.get(url.removeprefix(API)).text
    assert "results.json" in get_tab_html(client, url, "downloads")
