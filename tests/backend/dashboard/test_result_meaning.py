"""The office's results when 1 is best, teachers have both ids and names, and scores vary between terms."""

import io
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import update

from raterlens.analysis import Options
from raterlens.data.ratings import Facet, Item, Ratings
from raterlens.models.simulation import draw_answers
from raterlens_backend.dashboard.trends import TrendPoint, sort_points
from raterlens_backend.storage.tables import Analysis
from tests.backend.helpers import get_tab_html
from tests.fit_fixtures import install_analysis, run_cached_fit
from tests.server import API, get_json

TERMS = ("Block C", "Block A")  # chronological, the reverse of alphabetical order
IDS = tuple(f"P{index:02d}" for index in range(12))
NAMES = ("Zeller", "Meier", "Meier", *(f"Teacher {letter}" for letter in "IHGFEDCBA"))
ITEMS = (
    Item("Clarity", (5.0, 4.0, 3.0, 2.0, 1.0)),
    Item("Structure", (5.0, 4.0, 3.0, 2.0, 1.0)),
    Item("Boredom", (5.0, 4.0, 3.0, 2.0, 1.0), reversed=True),
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Fit two terms: P00 is best in both, P01 and P02 have opposite trends, and P11 is rated in only one."""
    rng = np.random.default_rng(1)
    target, term, _ = np.indices((12, 2, 18)).reshape(3, -1)
    target, term = (codes[(target < 11) | (term == 0)] for codes in (target, term))
    by_term = rng.normal(0, 1.2, (12, 2))
    by_term[:3] = [(3.5, 3.5), (2.5, -2.5), (-2.5, 2.5)]
    level = by_term[target, term] + rng.normal(0, 1, len(target))
    answers = draw_answers(rng, "grm", np.tile([-3.5, -2, -0.5, 1], (3, 1)), np.outer(level, np.ones(3)))
    ratings = Ratings(answers, ITEMS, Facet(target, IDS, NAMES), term=Facet(term, TERMS[::-1]), term_order=TERMS)
    return run_cached_fit(tmp_path_factory.mktemp("terms"), ratings, Options(models=["gt-grm"], loo=False))


@pytest.fixture
def url(store, workspace):
    return f"{API}/analyses/{install_analysis(store, workspace).id}"


def extract_html_text(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def read_result_csv(workspace, name):
    return pd.read_csv(io.BytesIO(workspace.open_results().read_file(f"gt-grm/{name}.csv")))


def test_adjustment_of_best_teacher_is_attributed_to_terms_not_rater_count(client, url, workspace):
    best, terms = read_result_csv(workspace, "targets").iloc[0], read_result_csv(workspace, "terms")[:2]
    assert best["ratings"] == 36
    assert best["which_courses"] > 0.25
    assert abs(best["how_few"]) < best["which_courses"] / 3
    assert best["who_rated"] == 0
    rated_terms_mean = best["adjusted_mean"] - best["which_courses"]
    assert rated_terms_mean == pytest.approx(terms["adjusted_mean"].mean())
    text = extract_html_text(get_tab_html(client, url, "target", name="P00"))
    match = re.search(r"for the long run\. For the terms that were rated, it is (\d\.\d\d)", text)
    assert float(match[1]) == pytest.approx(rated_terms_mean, abs=0.01)
    assert re.search(rf"Which terms .*? \+{best['which_courses']:.2f} worse by {best['which_courses']:.2f}", text)
    assert "The difference: better by" in text


def test_answers_use_original_category_numbers(client, url, workspace):
    frequencies = read_result_csv(workspace, "category_frequencies").set_index(["item", "category"])["observed"]
    answers = workspace.ratings.answers
    in_file = {"Clarity": 5 - answers[:, 0], "Boredom": 1 + answers[:, 2]}
    for item, numbers in in_file.items():
        for number in range(1, 6):
            assert frequencies[item, number] == pytest.approx(np.mean(numbers == number))
    for tab in ("items", "diagnostics"):
        plain, reversed_item = (extract_html_text(get_tab_html(client, url, tab, item=index)) for index in ("1", "3"))
        assert re.search(r"5 \(worst\).*1 \(best\)", plain)
        assert "1 (worst)" not in plain
        assert re.search(r"1 \(worst\).*5 \(best\)", reversed_item)
    assert re.search(r"5 → 4 .* Clarity .* 1 → 2 .* Boredom", extract_html_text(get_tab_html(client, url, "items")))
    assert re.search(
        r"Clarity, Structure .* 5 \(worst\) .* Boredom .* 1 \(worst\)",
        extract_html_text(get_tab_html(client, url, "classes")),
    )
    target_mean = in_file["Boredom"][workspace.ratings.target.codes == 0].mean()
    text = extract_html_text(get_tab_html(client, url, "target", name="P00"))
    assert re.search(rf"Boredom Reversed: its best answer is 5\. 1 :.* 5 : \d+% 36 {target_mean:.2f}", text)
    levels = pd.DataFrame(get_json(client.get(f"{url}/models/gt-grm/item-checks"))["item_levels"])
    for item, numbers in in_file.items():
        assert levels.groupby("item")["observed"].mean()[item] == pytest.approx(numbers.mean(), abs=0.01)


def test_terms_are_chronological_and_figures_list_covered_terms(client, url, workspace):
    assert tuple(read_result_csv(workspace, "terms")["term"][:2]) == TERMS
    assert tuple(read_result_csv(workspace, "invariance")["group"][:2]) == TERMS
    assert read_result_csv(workspace, "targets")["covered_terms"].tolist() == ["Block C; Block A"] * 11 + ["Block A"]
    detail = get_json(client.get(f"{url}/models/gt-grm/target", params={"name": "P00"}))
    assert tuple(row["term"] for row in detail["terms"]) == TERMS
    report = client.get(f"{url}/documents/report.html").text
    for text in map(extract_html_text, (get_tab_html(client, url, "targets"), report)):
        assert "The best answer is 1, and the worst is 5." in text
        assert "These results cover Block C and Block A." in text
        assert text.count("Only Block A") == 1


def test_names_are_displayed_searched_and_sorted_and_routes_use_ids(client, url, workspace):
    def list_rows(**query):
        return pd.DataFrame(get_json(client.get(f"{url}/models/gt-grm/targets", params=query))["rows"])

    assert list_rows()["name"].tolist()[:3] == ["Meier (P01)", "Meier (P02)", "Teacher A"]
    assert list_rows(search="zell")["target"].tolist() == list_rows(search="p00")["target"].tolist() == ["P00"]
    assert list_rows(other="Zeller").equals(list_rows(other="P00"))
    assert read_result_csv(workspace, "terms").loc[0, ["target", "name"]].tolist() == ["P00", "Zeller"]
    html = get_tab_html(client, url, "targets", other="P00")
    assert 'name=P00">Zeller</a>' in html
    pages = [html, get_tab_html(client, url, "target", name="P00"), client.get(f"{url}/documents/report.html").text]
    for text in map(extract_html_text, pages):
        assert ("Zeller" in text, "P00" in text) == (True, False)
    assert "Zeller" in get_tab_html(client, url, "overview")


def test_outdated_results_show_notice(client, store, url):
    def count_notices():
        pages = [get_tab_html(client, url, tab) for tab in ("overview", "targets", "models", "downloads")]
        pages.append(client.get(f"{url}/documents/report.html").text)
        return sum("have changed since this analysis was started" in html for html in pages)

    assert count_notices() == 0
    with store.transaction() as session:
        session.execute(update(Analysis).values(ratings_version="before the last import"))
    assert count_notices() == 5


@pytest.mark.parametrize(
    ("uploaded", "expected"),
    [
        ([("a", "SS25"), ("b", "WS2425")], "ba"),
        ([("a", "Fall 2025"), ("b", "Fall 2024; Spring 2025"), ("c", "Spring 2026")], "bac"),
        ([("SoSe 2025", ""), ("WS 24/25", "")], ["WS 24/25", "SoSe 2025"]),
        ([("zoology", ""), ("art", "")], ["zoology", "art"]),
    ],
)
def test_trend_points_are_sorted_chronologically(uploaded, expected):
    points = [TrendPoint.model_construct(dataset_name=name, covered_terms=terms) for name, terms in uploaded]
    assert [point.dataset_name for point in sort_points(points)] == list(expected)
