"""Each test gets a restored backup of the evaluated faculty, so that it is imported and evaluated once."""

from pathlib import Path

import pytest

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.mail.delivery import deliver_mail
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.publications.notices import notify_due_stages
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client
from tests.backend.batches.helpers import import_files
from tests.backend.evaluations.helpers import finish_evaluations
from tests.backend.term_releases.helpers import ADDRESSES, FIRST_TERM, SECOND_TERM, draw_term, import_term
from tests.server import API, get_json


@pytest.fixture(scope="session")
def faculty_backup(tmp_path_factory, template_app) -> Path:
    directory = tmp_path_factory.mktemp("evaluated-faculty")
    store = Store(Settings(data_dir=directory / "data", database_url=None))
    store.migrate()
    queue = JobQueue(store, Broker(f"redis+socket://{directory}/down"))
    app = create_app(queue)
    app.router.routes[:] = template_app.router.routes
    client = create_api_client(app, add_account(store, "office@example.org", "analyst"))
    staff = "".join(f"{name},{address}\n" for name, address in ADDRESSES.items())
    import_files(client, {"staff.csv": f"name,email\n{staff}".encode()})
    dataset_id = import_term(client, draw_term(FIRST_TERM))
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    import_term(client, draw_term(SECOND_TERM), dataset_id=dataset_id)
    finish_evaluations(queue, term_count=2)
    create_backup(store, directory / "backup.zip")
    return directory / "backup.zip"


@pytest.fixture
def store(tmp_path, database_url, faculty_backup) -> Store:
    store = Store(Settings(data_dir=tmp_path / "data", database_url=database_url))
    restore_backup(store, faculty_backup)
    return store


@pytest.fixture
def collect_mail(store, smtp_server):
    """A function that runs the sweeper's task and the sender, and returns the new messages by recipient."""
    smtp_server.configure_store(store)

    def collect_new_mail() -> dict:
        start = len(smtp_server.received)
        notify_due_stages(store)
        deliver_mail(store)
        messages = {mail.recipients[0]: mail for mail in smtp_server.received[start:]}
        assert len(messages) == len(smtp_server.received) - start, "A recipient got two messages."
        return messages

    return collect_new_mail
