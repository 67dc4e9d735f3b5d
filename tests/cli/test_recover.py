import pytest
from fastapi.testclient import TestClient

from raterlens.errors import InputError
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.web.application import create_app
from raterlens_cli import recover
from raterlens_cli.api_process import print_setup_link
from tests.accounts import add_account, dump_database
from tests.server import API, get_json


def test_setup_link_is_printed_until_admin_exists_and_recover_resets_password(tmp_path, capsys, monkeypatch):
    store = Store(Settings(data_dir=tmp_path, database_url=None))
    store.migrate()
    monkeypatch.setattr(recover, "open_store", lambda *_, **__: store)  # the real one reconfigures logging
    print_setup_link(store, "http://localhost")
    assert f"http://localhost{API}/auth/link#" in capsys.readouterr().out
    add_account(store, "admin@example.org", "admin")
    print_setup_link(store, "http://localhost")
    assert capsys.readouterr().out == ""

    with pytest.raises(InputError, match=r"The admins are admin@example\.org"):
        recover.recover_account("typo@example.org")
    recover.recover_account("Admin@example.org")
    request = {"link": capsys.readouterr().out.split()[-1], "password": "three plain words"}
    assert "'link'" in dump_database(store, "audit_entries")
    app = create_app(JobQueue(store, Broker(f"redis+socket://{tmp_path}/down")))
    client = TestClient(app, base_url="http://localhost")
    assert get_json(client.post(f"{API}/auth/password", json=request))["role"] == "admin"
