"""Run an end-to-end test of an installed Raterlens, for .ci/check-install.

`python -m tests.installed_copy DIRECTORY` checks the installation in DIRECTORY/venv, and works in that directory.
"""

import io
import json
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import Distribution
from pathlib import Path

import httpx2
import pandas as pd
from pypdf import PdfReader

from tests import server
from tests.evaluation.faculty import MAPPING_FIELDS, SCALES, TERMS, simulate_faculty
from tests.server import API, COMPILE_TIMEOUT, get_json, wait_until
from tests.surveys import ITEMS, TEACHERS, simulate_survey_table, to_csv_bytes

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PACKAGE_DIRECTORIES = PROJECT["tool"]["setuptools"]["package-dir"]
MODEL, TEACHER = "mix-grm-1", TEACHERS[-1]


class InstalledPackage:
    def __init__(self, directory: Path) -> None:
        self.directory, self.programs = directory, directory / "venv/bin"
        (self.site_packages,) = directory.glob("venv/lib/python3.??/site-packages")
        # Only the cache setting is inherited; paths to the checkout and its virtual environment are removed.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name == "RATERLENS_CACHE_DIR" or not name.startswith(("RATERLENS_", "PYTHON"))
        } | {"PATH": f"{self.programs}:{os.defpath}"}

    def run_command(self, *command: str) -> str:
        return subprocess.check_output(
            command, cwd=self.directory, env=self.environment, text=True, timeout=COMPILE_TIMEOUT
        )

    @contextmanager
    def run_server(self) -> Iterator[httpx2.Client]:
        """Run the installed server, and yield a client with the admin's token."""
        log = self.directory / "server.log"
        command = ["raterlens", "serve", "--port", "0", "--data-dir", "data", "--workers", "1"]
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=self.directory, env=self.environment, stdout=output)
        try:
            wait_until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, 120)
            url_match = re.search(r"running at (\S+)", log.read_text())
            assert url_match, "the server did not start"
            with httpx2.Client(base_url=url_match[1], timeout=120, trust_env=False) as client:
                client.headers["Authorization"] = f"Bearer {server.create_admin_token(client, log.read_text())}"
                yield client
        finally:
            process.terminate()
            process.wait(30)
        assert process.returncode == 0, f"the server ended with status {process.returncode}"


def list_committed_files(directory: str) -> list[str]:
    command = ["git", "ls-tree", "-r", "-z", "--name-only", f"HEAD:{directory}"]
    return subprocess.check_output(command, cwd=ROOT, text=True).split("\0")[:-1]


def check_installed_files(installed: InstalledPackage) -> None:
    """Assert that exactly the committed files of the packages are installed."""
    expected = {
        f"{package}/{name}"
        for package, directory in PACKAGE_DIRECTORIES.items()
        for name in list_committed_files(directory)
    }
    (distribution,) = Distribution.discover(name="raterlens", path=[str(installed.site_packages)])
    actual = {str(file) for file in distribution.files if not re.search(r"__pycache__|dist-info|^\.\./", str(file))}
    assert actual == expected, f"missing: {sorted(expected - actual)}; unexpected: {sorted(actual - expected)}"
    assert distribution.metadata["License-Expression"] == PROJECT["project"]["license"]
    assert distribution.read_text("licenses/LICENSE") == (ROOT / "LICENSE").read_text(encoding="utf-8")
    for package in PACKAGE_DIRECTORIES:
        package_paths = installed.run_command("python", "-c", f"import {package}; print(*{package}.__path__)")
        assert Path(package_paths.strip()).samefile(installed.site_packages / package), package_paths


def check_command_line(installed: InstalledPackage) -> None:
    assert installed.run_command("raterlens", "--version") == f"raterlens {PROJECT['project']['version']}\n"
    (installed.directory / "survey.csv").write_bytes(to_csv_bytes(simulate_survey_table()))
    mapping = ["--target", "teacher", "--rater", "student", "--items", ",".join(ITEMS)]
    installed.run_command("raterlens", "analyze", "survey.csv", *mapping, "--models", MODEL, "--out", "results")
    results = installed.directory / "results"
    check_results(json.loads((results / "results.json").read_bytes()))
    check_scores((results / MODEL / "targets.csv").read_bytes())

    installed.run_command("raterlens", "documents", "results", "--out", "documents", "--language", "de")
    documents = installed.directory / "documents"
    assert "Reliabilität" in extract_pdf_text((documents / "office/report.pdf").read_bytes())
    assert TEACHER in (documents / "office/report.html").read_text(encoding="utf-8")
    assert len(list(documents.glob("released/targets/*.pdf"))) == len(TEACHERS)


def check_evaluation(installed: InstalledPackage) -> None:
    sheets = simulate_faculty(term_count=3).sheets
    sheets.to_csv(installed.directory / "sheets.csv", index=False)
    (installed.directory / "mapping.json").write_text(json.dumps(MAPPING_FIELDS), encoding="utf-8")
    installed.run_command("raterlens", "evaluate", "sheets.csv", "--mapping-file", "mapping.json", "--out", "scores")
    scores = pd.read_csv(installed.directory / "scores/teacher_scores.csv", index_col="target")
    scores = scores[(scores["scale"] == "teaching") & (scores["term"] == TERMS[2])]
    scored_sheets = sheets[sheets["term"] == TERMS[2]].groupby("course").filter(lambda offering: len(offering) >= 5)
    means = scored_sheets.groupby("teacher")[SCALES["teaching"]].mean().mean(axis=1)
    assert scores["raw_mean"].corr(means) > 0.99, scores
    assert ((scores["lower"] < scores["score"]) & (scores["score"] < scores["upper"])).all(), scores


def check_server(client: httpx2.Client) -> None:
    """Import, analyse and release in a new data directory, which exercises every migration."""

    def get_response(path: str, **request) -> httpx2.Response:
        return client.get(path, **request).raise_for_status()

    wait_until(lambda: get_response(f"{API}/health").json()["workers"] == "working", 300, poll_interval=0.3)
    analysis = server.start_analysis(client, server.import_survey(client), MODEL)

    assert "Run the example" in get_response("/").text
    assert "Beispiel starten" in get_response("/", headers={"Accept-Language": "de"}).text
    for name in list_committed_files("frontend/static"):
        assert get_response(f"/static/{name}").content, name
    assert "plotly.js" in get_response("/static/plotly/plotly.min.js").text

    final_status = server.wait_for_analysis_end(client, analysis)
    assert final_status["state"] == "finished", final_status
    check_results(get_response(f"{analysis}/results").json())
    check_scores(get_response(f"{analysis}/files/{MODEL}/targets.csv").content)
    assert TEACHER in get_response(f"{analysis.removeprefix(API)}/targets").text

    release = get_json(client.post(f"{analysis}/releases", json={}))
    report = get_response(f"{API}/reports/{release['id']}/target.pdf", params={"target": TEACHER})
    assert TEACHER in extract_pdf_text(report.content)


def check_results(summary: dict) -> None:
    assert summary["recommended"] == MODEL, summary
    assert summary["models"][MODEL]["loo"]["elpd"] < 0, summary
    assert summary["record"]["versions"]["raterlens"] == PROJECT["project"]["version"], summary


def check_scores(targets_csv: bytes) -> None:
    """Assert that the last teacher scores above, and the first below, the average, as simulated."""
    scores = pd.read_csv(io.BytesIO(targets_csv), index_col="target").loc[TEACHERS]
    assert scores["upper"].iloc[0] < 0 < scores["lower"].iloc[-1], scores


def extract_pdf_text(pdf: bytes) -> str:
    return " ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages)


def main(installed: InstalledPackage) -> None:
    check_installed_files(installed)
    check_command_line(installed)
    check_evaluation(installed)
    with installed.run_server() as client:
        check_server(client)


if __name__ == "__main__":
    main(InstalledPackage(Path(sys.argv[1])))
