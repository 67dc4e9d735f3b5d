"""The server's responses when teacher and course are confounded."""

from raterlens_backend.analyses.example import save_simulated_dataset
from tests.backend.helpers import get_error
from tests.reliability.test_limitations import CONFOUNDED, make_confounded_term
from tests.server import API, get_json


def test_page_api_and_d_study_report_confounding(client, store):
    path = f"/datasets/{save_simulated_dataset(store, 'Seminars', make_confounded_term())}"
    text = client.get(path).text
    assert CONFOUNDED in text
    assert "reliability of 0" not in text
    assert "all chance" not in text
    actual = get_json(client.get(f"{API}{path}/classical"))
    assert (actual["reliability"], actual["agreement"]) == (None, None)
    assert CONFOUNDED in actual["notes"][0]
    assert CONFOUNDED in get_error(client.post(f"{API}{path}/classical/dstudy", json={}), 422)["message"]
