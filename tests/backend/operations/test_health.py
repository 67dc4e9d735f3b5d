import pytest

from tests.backend.helpers import get_error
from tests.server import API, get_json


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "localhost:8000", "[::1]:8000", "192.0.2.7"])
def test_unlisted_ip_address_or_localhost_reaches_only_health_check(client, store, host):
    store.settings.allowed_hosts = ["ratings.example.org"]
    assert get_json(client.get(f"{API}/health", headers={"Host": host}))["status"] == "ok"
    for path in ("/me", "/openapi.json", "/health/", "/auth/sign-in"):
        get_error(client.get(API + path, headers={"Host": host}), 400)
    get_json(client.get(f"{API}/me", headers={"Host": "ratings.example.org"}))
