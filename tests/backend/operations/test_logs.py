import io
import json
import logging

import pytest

from raterlens_backend.operations.logs import RedactingHandler
from raterlens_backend.settings import Settings
from tests.server import API

SECRET = "matric-4711"


@pytest.fixture
def log_stream(request, caplog):
    handler = RedactingHandler(Settings(log_format=getattr(request, "param", "json")))
    handler.setStream(stream := io.StringIO())
    caplog.set_level(logging.INFO)
    logging.root.addHandler(handler)
    yield stream
    logging.root.removeHandler(handler)


def raise_chained_errors():
    try:
        {}[SECRET]
    except KeyError as error:
        raise ExceptionGroup(SECRET, [OSError(2, SECRET, SECRET)]) from error


@pytest.mark.parametrize("log_stream", ["text", "json"], indirect=True)
def test_exception_log_has_types_and_frames_but_no_message(log_stream):
    try:
        raise_chained_errors()
    except ExceptionGroup as error:
        logging.getLogger("raterlens.analysis").exception("Step %s failed: %s", "tune", error)
        task = {"name": SECRET, "exc": repr(error), "tries": 3}
        logging.getLogger("celery").error("%(name)s raised %(exc)s %(tries)d times", task, extra={"data": task})
        logging.getLogger("library").error(error)
    text = log_stream.getvalue()
    assert SECRET not in text
    for part in ("Step tune failed", "KeyError", "FileNotFoundError (errno 2)", "raise_chained_errors", "3 times"):
        assert part in text


def test_request_log_and_metrics_record_only_route_pattern(log_stream, client):
    client.get(f"{API}/analyses/abc/files/{SECRET}", params={"search": SECRET})
    client.request(SECRET, f"/{SECRET}")
    lines = [json.loads(line) for line in log_stream.getvalue().splitlines()]
    first, second = [line for line in lines if "route" in line]
    assert (first["method"], first["status"], first["level"]) == ("GET", 404, "INFO")
    assert first["route"] == API + "/analyses/{analysis_id}/files/{name:path}"
    assert (second["method"], second["route"]) == ("other", "other")
    metrics = client.get(f"{API}/metrics").text
    assert first["route"] in metrics
    assert SECRET.upper() not in (log_stream.getvalue() + metrics).upper()
