"""Load test on loopback: 50 teachers and deans request their reports while the server runs an analysis.

Run as `python -m benchmarks.readers [SECONDS]`. It starts a separate server in a temporary directory, and
exits with 1 if a request fails. All readers accept their invitations concurrently. Each then requests
a page, JSON or a PDF, and pauses for about a second.
"""

import random
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier, Event

import httpx2
import numpy as np
import psutil

from raterlens.analysis import Options
from tests.fit_fixtures import DEPARTMENTS, TEACHERS, run_cached_fit, simulate_linked_survey
from tests.release_installation import install_release
from tests.server import API, Server, get_json, run_server, wait_until

READER_COUNT, DEAN_COUNT = 50, 6
MODELS = ["mix-grm-1", "mix-grm-2"]
RequestResult = tuple[str, float, str | None]  # the kind of request, its duration in seconds, and the error


def invite_reader(server: Server, number: int) -> dict:
    dean = {"role": "dean", "units": [DEPARTMENTS[number % len(DEPARTMENTS)]]}
    teacher = {"role": "teacher", "target": TEACHERS[number % len(TEACHERS)]}
    invitation = (dean if number < DEAN_COUNT else teacher) | {"email": f"reader{number}@example.org"}
    return get_json(server.client.post(f"{API}/accounts", json=invitation))


def simulate_reader(
    url: str, release_id: str, invitation: dict, start_barrier: Barrier, stop: Event
) -> list[RequestResult]:
    account, results = invitation["account"], []
    kind, name = ("target", account["target"]) if account["target"] else ("department", account["units"][0])
    report = f"/reports/{release_id}/{kind}"
    paths = {"list": "/reports", "page": report, "JSON": API + report, "PDF": f"{API}{report}.pdf"}
    rng = random.Random(account["email"])

    def send_request(request_kind: str, method: str, path: str, **request) -> None:
        start_time, error = time.monotonic(), None
        try:
            response = client.request(method, path, **request).raise_for_status()
            if request_kind == "JSON" and response.json()["name"] != name:
                error = "report of another account"
        except httpx2.HTTPError as failure:
            error = repr(failure)
        results.append((request_kind, time.monotonic() - start_time, error))

    headers = {"Origin": url, "Accept-Language": rng.choice(["en", "de"])}
    with httpx2.Client(base_url=url, headers=headers, timeout=120, follow_redirects=True, trust_env=False) as client:
        send_request("link", "POST", f"{API}/auth/link", data={"link": invitation["link"]["url"]})
        send_request(
            "password", "POST", f"{API}/auth/welcome", data=dict.fromkeys(["password", "again"], "three plain words")
        )
        start_barrier.wait()
        while not stop.wait(rng.uniform(0.5, 1.5)):
            (request_kind,) = rng.choices(list(paths), weights=[3, 4, 2, 1])
            send_request(request_kind, "GET", paths[request_kind], params={kind: name})
    return results


def run_load_test(server: Server, directory: Path, seconds: float) -> list[RequestResult]:
    release = install_release(server.store, run_cached_fit(directory, simulate_linked_survey(), Options(models=MODELS)))
    invitations = [invite_reader(server, number) for number in range(READER_COUNT)]
    server.wait_for_workers()

    def start_analysis() -> str:
        response = server.client.post(f"{API}/datasets/{release.dataset_id}/analyses", json={"models": MODELS})
        analysis_url = f"{API}/analyses/{get_json(response)['id']}"
        wait_until(lambda: get_json(server.client.get(analysis_url))["state"] != "queued", 300, poll_interval=0.5)
        return analysis_url

    analysis, start_barrier, stop = start_analysis(), Barrier(READER_COUNT + 1), Event()
    with ThreadPoolExecutor(READER_COUNT) as pool:
        readers = [
            pool.submit(simulate_reader, server.url, release.id, invitation, start_barrier, stop)
            for invitation in invitations
        ]
        try:
            start_barrier.wait(600)
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                state = get_json(server.client.get(analysis))["state"]
                assert state in ("running", "finished"), state
                analysis = analysis if state == "running" else start_analysis()
                time.sleep(1)
        finally:
            stop.set()
    print(f"The API's process took {sum(psutil.Process(server.process.pid).cpu_times()[:2]):.0f} s of CPU.")
    return [result for reader in readers for result in reader.result()]


def main(seconds: float) -> int:
    with TemporaryDirectory() as directory, run_server(Path(directory)) as server:
        results = run_load_test(server, Path(directory), seconds)
    times = defaultdict(list)
    for request_kind, duration, _ in results:
        times[request_kind].append(duration)
    for request_kind, durations in times.items():
        median, p95 = np.quantile(durations, [0.5, 0.95])
        print(f"{request_kind:9} {len(durations):5} requests, median {median:.2f} s, 95th percentile {p95:.2f} s")
    errors = [f"{request_kind}: {error}" for request_kind, _, error in results if error]
    print(f"{len(results)} requests by {READER_COUNT} readers, {len(errors)} errors", *sorted(set(errors)), sep="\n")
    return int(bool(errors))


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 60))
