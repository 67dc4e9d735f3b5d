"""A reader of several reports gets no group mean from which one colleague's figure follows."""

from random import Random

import numpy as np
import pytest

from tests.accounts import add_account, create_api_client
from tests.backend.released_terms import ITEMS, draw_survey, import_table, release_dataset, release_survey
from tests.server import API, get_json


def read_comparisons(client, release_id) -> dict[str, str | None]:
    rows = get_json(client.get(f"{API}/reports/{release_id}/targets"))["rows"]
    return {row["name"]: (row["result"]["comparison"] or {}).get("group") for row in rows}


@pytest.mark.parametrize(("outsider_count", "expected_group"), [(1, None), (2, "institution")])
def test_dean_gets_the_institution_mean_only_with_two_outsiders(
    client, store, create_client_with_role, outsider_count, expected_group
):
    departments = {"A1": "Art", "B1": "Law", "B2": "Law", "B3": "Law"}
    release_id = release_survey(client, store, departments | {f"X{i}": "Music" for i in range(outsider_count)})
    dean = create_client_with_role("dean", units=["Art", "Law"])
    assert read_comparisons(dean, release_id) == {"A1": expected_group} | dict.fromkeys(
        ["B1", "B2", "B3"], "department"
    )
    report = get_json(dean.get(f"{API}/reports/{release_id}/target?target=A1"))
    assert {item["result"]["group_mean"] is None for item in report["items"]} == {expected_group is None}
    for path in (
        "/reports/ID/target?target=A1",
        "/reports/ID/department?department=Art",
        f"{API}/reports/ID/targets.zip",
    ):
        dean.get(path.replace("ID", release_id)).raise_for_status()
    for reader in (client, create_client_with_role("teacher", target="A1")):
        assert read_comparisons(reader, release_id)["A1"] == "institution"


def test_item_mean_is_withheld_if_only_one_outsider_has_the_item(client, store, create_client_with_role):
    table = draw_survey({"A1": "Art", "A2": "Art", "X1": "Music", "X2": "Music"}).astype({"Q3": "Int64"})
    table.loc[table["teacher"] == "X2", "Q3"] = None
    url = f"{API}/reports/{release_dataset(client, store, import_table(client, table))}/target?target=A1"
    for reader, expected in ((client, ITEMS), (create_client_with_role("dean", units=["Art"]), ITEMS[:2])):
        assert [item["name"] for item in get_json(reader.get(url))["items"] if item["result"]["group_mean"]] == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_combination_of_readable_means_isolates_a_colleague(client, store, seed):
    """Each figure is a linear equation in the teachers' scores. No unit vector of a colleague is in their span."""
    random, units = Random(seed), ["Art", "Law", "Music", "Physics"]
    departments = {
        f"{unit}{i}": unit for unit, size in zip(units, (1, 1, 3, seed + 2), strict=True) for i in range(size)
    }
    release_id, names = release_survey(client, store, departments), list(departments)
    hidden_count = 0
    for index in range(25):
        links = {"target": random.choice([None, *names]), "units": random.sample(units, random.randint(1, 3))}
        reader = create_api_client(client.app, add_account(store, f"{index}@example.org", "dean", **links))
        comparisons = read_comparisons(reader, release_id)
        groups = {departments[name] if kind == "department" else None for name, kind in comparisons.items() if kind}
        for unit in links["units"]:
            if get_json(reader.get(f"{API}/reports/{release_id}/department?department={unit}"))["result"].get(
                "comparison"
            ):
                groups.add(None)
        equations = [[name == known for name in names] for known in comparisons]
        equations += [[group in (None, departments[name]) for name in names] for group in groups]
        rank = np.linalg.matrix_rank(np.array(equations, float))
        for colleague in set(names) - set(comparisons):
            assert np.linalg.matrix_rank(np.array([*equations, [name == colleague for name in names]], float)) > rank
        hidden_count += None in comparisons.values()
    assert hidden_count
