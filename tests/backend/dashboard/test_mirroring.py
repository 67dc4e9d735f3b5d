"""Mirroring the scale and setting low_is_best changes no comparison, and mirrors every number shown."""

import base64
import io
import json
import re
from dataclasses import dataclass, replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import Workspace
from raterlens.data import Mapping, read_ratings
from raterlens.publication import Gate
from raterlens.publication.release_file import ReleaseFile, ReleaseSource, build_release_file
from tests.backend.helpers import get_tab_html
from tests.fit_fixtures import TEACHERS, install_analysis
from tests.rescoring import rescore_fit
from tests.server import API, get_json

# Paths of values, as `flatten_json` writes them. Every other value must be the same on both scales.
LEVEL_PATTERN = re.compile(
    r"(raw_mean|adjusted_(mean|lower|upper)|department_mean|mean_of_all|group_mean|/average|/category)$"
    r"|/(categories|scores)/|/(adjusted|raw_mean|group_mean)/|(/comparison|/result|/items/\d+)/mean(/|$)"
    r"|/item_levels/\d+/(observed|expected|lower|upper)"
)
DIFFERENCE_PATTERN = re.compile(r"_difference|/difference/|/(who_rated|which_courses|how_few|circumstances)$")
IGNORED_PATTERN = re.compile(r"(cpu_seconds|data_sha256|low_is_best|released_at)$")
TABS = ("overview", "targets", "departments", "raters", "classes", "reliability", "items", "diagnostics")


@dataclass(frozen=True)
class MirroredFits:
    original: Workspace
    mirrored: Workspace
    total: int  # the sum of the lowest and highest number, so that x is mirrored to total - x


@pytest.fixture(scope="module", params=enumerate(["anonymous_fit", "linked_fit", "observation_fit"]), ids=str)
def mirrored_fits(request, tmp_path_factory):
    """Rescore one fit on both scales. The seed selects the lowest number and the reversed item."""
    seed, fixture_name = request.param
    workspace, directory = request.getfixturevalue(fixture_name), tmp_path_factory.mktemp("mirroring")
    rng, ratings = np.random.default_rng(seed), workspace.ratings
    lowest, names = (seed + 1) % 2, [item.name for item in ratings.items]
    reversed_name = names[rng.integers(len(names))]
    table = pd.DataFrame(ratings.answers + lowest, columns=names)
    total = 2 * lowest + 4
    table[reversed_name] = total - table[reversed_name]
    workspaces = []
    for low_is_best in (False, True):
        path = directory / f"{low_is_best}.csv"
        (total - table if low_is_best else table).assign(teacher=ratings.target.codes).to_csv(path, index=False)
        mapping = Mapping(
            target=["teacher"],
            items=names,
            reverse=[reversed_name],
            low_is_best=low_is_best,
            scale_range=(lowest, lowest + 4),
        )
        imported = read_ratings(path, mapping).ratings
        np.testing.assert_array_equal(imported.answers, ratings.answers)
        workspaces.append(rescore_fit(workspace, replace(ratings, items=imported.items), path.with_suffix("")))
    return MirroredFits(*workspaces, total)


def flatten_json(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, child in children for key, leaf in flatten_json(child, f"{path}/{name}").items()}


def assert_mirrored(original, mirrored, total, tolerance=1e-6):
    """Assert that `mirrored` is the mirror image of `original`, and return the number of mirrored values."""
    expected, mirrored_count = {}, 0
    for path, value in flatten_json(original).items():
        if isinstance(value, int | float) and (LEVEL_PATTERN.search(path) or DIFFERENCE_PATTERN.search(path)):
            opposite = re.sub("(lower|upper)$", lambda end: "upper" if end[0] == "lower" else "lower", path)
            expected[opposite] = total * (not DIFFERENCE_PATTERN.search(path)) - value
            mirrored_count += 1
        elif not IGNORED_PATTERN.search(path):
            expected[path] = value
    actual = {path: value for path, value in flatten_json(mirrored).items() if not IGNORED_PATTERN.search(path)}
    assert actual == pytest.approx(expected, abs=tolerance, nan_ok=True)
    return mirrored_count


def install_mirrored_fits(store, mirrored_fits):
    return [
        f"{API}/analyses/{install_analysis(store, entry, named_raters=True).id}"
        for entry in (mirrored_fits.original, mirrored_fits.mirrored)
    ]


def test_exported_files_are_mirrored(mirrored_fits):
    def read_result_files(results):
        tables = {
            name: pd.read_csv(io.BytesIO(results.read_file(name))) for name in results.list_files() if ".csv" in name
        }
        return {name: table.to_dict("records") for name, table in tables.items()} | {
            "results.json": json.loads(results.read_file("results.json"))
        }

    original, mirrored = mirrored_fits.original.open_results(), mirrored_fits.mirrored.open_results()
    assert assert_mirrored(read_result_files(original), read_result_files(mirrored), mirrored_fits.total) > 200
    model = original.summary.recommended
    assert {"above", "below"} <= set(mirrored.targets(model)["standing"])
    pd.testing.assert_series_equal(
        original.probability_better_than_cut(model, 2.7),
        mirrored.probability_better_than_cut(model, mirrored_fits.total - 2.7),
    )


def test_api_rows_and_findings_are_mirrored(client, store, mirrored_fits):
    model = mirrored_fits.original.open_results().summary.recommended
    queries = {"targets": {"other": TEACHERS[4]}, "target": {"name": TEACHERS[0]}}
    routes = [*queries, "departments", "classes", "item-checks", "item-curves", "diagnostics"]
    responses = [
        {route: get_json(client.get(f"{url}/models/{model}/{route}", params=queries.get(route))) for route in routes}
        | {"model-choice": get_json(client.get(f"{url}/model-choice"))}
        for url in install_mirrored_fits(store, mirrored_fits)
    ]
    assert assert_mirrored(*responses, mirrored_fits.total) > 200


def parse_plotly_figures(html):
    def decode_array(value):
        is_array = "bdata" in value
        return np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"]).tolist() if is_array else value

    return [json.loads(unescape(text), object_hook=decode_array) for text in re.findall('data-figure="(.*?)"', html)]


def is_axis_reversed(axis):
    start, end = axis.get("range", (0, 1))
    return axis.get("autorange") == "reversed" or start > end


def test_mirrored_fit_pages_have_equivalent_charts_and_comparison_text(client, store, mirrored_fits):
    urls, flipped_axis_count = install_mirrored_fits(store, mirrored_fits), 0
    for tab, query in [*((tab, {}) for tab in TABS), ("target", {"name": TEACHERS[4]})]:
        original, mirrored = (get_tab_html(client, url, tab, **query) for url in urls)
        # Mark positions in tables, comparisons in words, and the finding cards.
        for pattern in (
            r'(?:cx|x1|x2)="[\d.]+%"|style="height.*?"',
            r"(?:better|worse) by [\d.]+|Rated \w+",
            '(?s)"findings".*?</ul>',
        ):
            assert re.findall(pattern, mirrored) == re.findall(pattern, original), tab
        assert f"The best answer is {(mirrored_fits.total - 4) // 2}, and the worst" in mirrored
        for first, second in zip(parse_plotly_figures(original), parse_plotly_figures(mirrored), strict=True):
            for name in "xy":
                axes = [figure["layout"][f"{name}axis"] for figure in (first, second)]
                is_flipped = is_axis_reversed(axes[0]) != is_axis_reversed(axes[1])
                assert not is_flipped or axes[1]["title"]["text"].endswith("better →")
                flipped_axis_count += is_flipped
                for one, other in zip(first["data"], second["data"], strict=True):
                    values = np.array(one[name], dtype=float)
                    expected = mirrored_fits.total - values if is_flipped else values
                    np.testing.assert_allclose(np.array(other[name], dtype=float), expected, atol=1e-6)
    assert flipped_axis_count >= 4


def test_released_reports_are_mirrored(mirrored_fits, tmp_path):
    def read_release(workspace, path):
        ratings, results = workspace.ratings, workspace.open_results()
        path.write_bytes(build_release_file(results, results.summary.recommended, Gate(ratings, 3), ReleaseSource("T")))
        release_file = ReleaseFile(path)
        return [
            entry.model_dump(mode="json")
            for entry in (release_file.about, *release_file.groups, *release_file.read_targets(TEACHERS))
        ]

    original, mirrored = (
        read_release(mirrored_fits.original, tmp_path / "a"),
        read_release(mirrored_fits.mirrored, tmp_path / "b"),
    )
    # A value halfway between two hundredths can round to the same side on both scales.
    assert assert_mirrored(original, mirrored, mirrored_fits.total, tolerance=0.0101) > 200
