"""Time a newcomer's first start, from `./run` to a course report of the example faculty, and on to the compiled models.

Run as `python -m benchmarks.first_start`. It starts a copy of the checkout with its own empty virtual environment,
caches and data directory, and submits the pages' forms. It exits with 1 if the report takes longer than
REPORT_LIMIT_SECONDS.
"""

import argparse
import html
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from tests.backend.html_forms import load_form
from tests.server import API, COMPILE_TIMEOUT, build_environment, create_admin_token, get_json, wait_until

ROOT = Path(__file__).parents[1]
REPORT_LIMIT_SECONDS = 180
POLL_SECONDS = 1  # as often as a page refreshes itself


class Timeline:
    def __init__(self) -> None:
        self._start = time.monotonic()

    def print_event(self, description: str) -> float:
        """Print and return the seconds since the start."""
        seconds = time.monotonic() - self._start
        print(f"{seconds:6.0f} s  {description}", flush=True)
        return seconds


def copy_checkout(destination: Path) -> None:
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, destination / name)


def follow_link(client: httpx2.Client, page: httpx2.Response, pattern: str) -> httpx2.Response:
    link = re.search(rf'href="({pattern}[^"]*)"', page.text)
    assert link, f"{page.url.path} has no link that matches {pattern}"
    return client.get(html.unescape(link[1])).raise_for_status()


def open_course_report(client: httpx2.Client, timeline: Timeline) -> None:
    term_path = load_form(client, "/", "/example/faculty$").submit(client).raise_for_status().url.path
    timeline.print_event("The example faculty is imported")
    wait_until(lambda: "/example/faculty/release" in client.get(term_path).text, COMPILE_TIMEOUT, POLL_SECONDS)
    timeline.print_event("Its terms are scored")
    reports = load_form(client, term_path, "/example/faculty/release").submit(client).raise_for_status()
    timeline.print_event("They are released")
    follow_link(client, reports, r"/term-reports/\w+/course\?")


def time_first_start(server: subprocess.Popen[bytes], log: Path, waits_for_models: bool) -> float:
    """Print the times of each stage, and return the seconds until the course report."""
    timeline = Timeline()

    def wait_for_output(pattern: str) -> None:
        wait_until(lambda: re.search(pattern, log.read_text()) or server.poll() is not None, COMPILE_TIMEOUT, 0.2)
        assert server.poll() is None, log.read_text()

    wait_for_output("Installing Redis|Ctrl-C")
    timeline.print_event("The Python packages are installed and imported")
    wait_for_output("Ctrl-C")
    timeline.print_event("The server is running")
    url = re.findall(r"running at (\S+)", log.read_text())[0]
    with httpx2.Client(base_url=url, timeout=COMPILE_TIMEOUT, trust_env=False, follow_redirects=True) as client:

        def get_worker_status() -> str:
            return str(get_json(client.get(f"{API}/health"))["workers"])

        client.headers["Authorization"] = f"Bearer {create_admin_token(client, log.read_text())}"
        open_course_report(client, timeline)
        seconds = timeline.print_event(f"A course report is open (workers for analyses: {get_worker_status()})")
        if waits_for_models:
            wait_until(lambda: get_worker_status() in ("working", "absent"), COMPILE_TIMEOUT, POLL_SECONDS)
            assert get_worker_status() == "working", log.read_text()
            timeline.print_event("The models are compiled, and analyses can start")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--until-report", action="store_true", help="do not wait for the compiled models")
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        copy_checkout(directory / "checkout")
        paths = {name: str(directory / name) for name in ("cache_dir", "data_dir", "venv")}
        environment = build_environment(**paths) | {"PIP_CACHE_DIR": str(directory / "pip")}
        for name in ("CMDSTAN", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        print(f"{len(os.sched_getaffinity(0))} cores, load average {os.getloadavg()[0]:.1f}")
        with (log := directory / "server.log").open("w") as output:
            server = subprocess.Popen(
                ["./run", "--port", "0"], cwd=directory / "checkout", env=environment, stdout=output, stderr=output
            )
        try:
            seconds = time_first_start(server, log, not arguments.until_report)
        finally:
            server.terminate()
            server.wait()
        assert "Traceback" not in log.read_text(), log.read_text()
    return int(seconds > REPORT_LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
