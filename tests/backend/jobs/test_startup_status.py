from raterlens.inference.stan import toolchain
from raterlens_backend.jobs.broker import ANALYSIS_QUEUES, EVALUATION_QUEUE
from raterlens_backend.jobs.heartbeats import get_worker_status, send_heartbeat, send_startup_heartbeats
from tests.server import API, get_json


def test_status_and_pages_follow_the_contents_of_the_cache(client, store, tmp_path, monkeypatch):
    monkeypatch.setenv("RATERLENS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CMDSTAN", raising=False)
    stages = [
        ("installing", "the compiler is being downloaded", toolchain._get_toolchain_prefix() / "activate.sh"),
        ("compiling", "the models are being compiled", toolchain._get_executable_path(toolchain.PROGRAM)),
        ("starting", "The workers are starting", tmp_path / "unused"),
    ]
    for expected_status, expected_text, stage_output in stages:
        with send_startup_heartbeats(store, ANALYSIS_QUEUES), send_startup_heartbeats(store, [EVALUATION_QUEUE]):
            pass
        assert get_json(client.get(f"{API}/health"))["workers"] == expected_status
        assert get_worker_status(store, [EVALUATION_QUEUE]) == "starting"
        assert expected_text in client.get("/jobs").text
        stage_output.parent.mkdir(parents=True, exist_ok=True)
        stage_output.touch()

    send_heartbeat(store, "working")
    assert get_worker_status(store) == "working"
