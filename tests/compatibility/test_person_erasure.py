"""A person can be erased from the data sets, analyses and releases of 52adc58."""

import pytest

from tests.backend.people.helpers import apply_change, list_people
from tests.server import API, get_json


@pytest.mark.parametrize("installation", ["migrated"], indirect=True)
def test_erasure_from_an_old_release_keeps_the_other_reports(installation):
    client = installation.create_client()
    url = f"{API}/reports/{get_json(client.get(f'{API}/reports'))['rows'][0]['id']}"

    def read_reports():
        labels = [row["name"] for row in get_json(client.get(f"{url}/targets", params={"size": 1000}))["rows"]]
        return {label: get_json(client.get(f"{url}/target", params={"target": label})) for label in labels}

    before = read_reports()
    label = next(iter(before))
    for person in (row for row in list_people(client, label) if row["target"] == label):
        apply_change(client, person, "erase")
    assert len(before) > 1
    assert read_reports() == {other: report for other, report in before.items() if other != label}
