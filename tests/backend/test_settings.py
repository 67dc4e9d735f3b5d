import pytest

from raterlens.errors import InputError
from raterlens_backend.settings import Settings


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("ALLOWED_HOSTS", "ratings.example.org", "Write it as JSON"),
        ("ALLOWED_HOSTS", "[1]", "valid string"),
        ("LEASE_SECONDS", "1", "at least 2"),
    ],
)
def test_invalid_setting_error_names_variable(monkeypatch, name, value, advice):
    monkeypatch.setenv(f"RATERLENS_{name}", value)
    with pytest.raises(InputError, match=f"RATERLENS_{name}: .*{advice}"):
        Settings.from_environment()


def test_allowed_hosts_are_lowercased(monkeypatch):
    monkeypatch.setenv("RATERLENS_ALLOWED_HOSTS", '["Ratings.Example.org"]')
    assert Settings.from_environment().allowed_hosts == ["ratings.example.org"]
