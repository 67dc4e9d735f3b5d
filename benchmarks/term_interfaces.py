"""An office's term through each interface: the suite of `python -m benchmarks.interfaces --term`.

Each faculty has four terms, and a comment on every third sheet. The latest term is released. The command line scores
only that term, and writes no single document; a server also scores the earlier terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page

from benchmarks.interface_timings import InterfaceTimings, download_files, run_cli, run_timed_server
from benchmarks.term_import import JOB_TIMEOUT_SECONDS, POLL_SECONDS, import_export, wait_for_scores, write_export
from benchmarks.term_release import find_latest_evaluation_id
from tests.browser.page_actions import click_button, follow_link, open_signed_in_page
from tests.server import API, Server, get_json, wait_until

IMPORT, SCORES, EARLIER_SCORES = "Upload, review and import", "Then the latest term's scores", "Then the earlier terms'"
RELEASE, ALL_PDFS = "  the preview and the release", "  all course PDFs"
DOCUMENTS = "Release and documents"
COURSE_PDF, DOSSIER, SPREADSHEET = "  the first course PDF", "  a dossier's PDF", "  the spreadsheet of all offerings"


@dataclass(frozen=True)
class FacultyExport:
    path: Path
    heading: str


def write_faculties(directory: Path, teacher_counts: list[int], seed: int) -> list[FacultyExport]:
    paths = {count: write_export(directory, count, has_comments=True, seed=seed) for count in teacher_counts}
    return [
        FacultyExport(path, f"{count:,} teachers, {len(pd.read_csv(path, usecols=[0])):,} sheets")
        for count, path in paths.items()
    ]


def measure_cli(directory: Path, exports: list[FacultyExport]) -> InterfaceTimings:
    timings = InterfaceTimings()
    for export in timings.iterate_inputs(exports):
        records, scores, documents = (directory / export.path.stem / name for name in ("records", "scores", "pdfs"))
        with timings.time_block("Start"):
            run_cli("--help")
        with timings.time_block(IMPORT):
            run_cli("import", export.path, "--answer", "direction=highest", "--out", records)
        with timings.time_block(SCORES):
            run_cli("evaluate", records, "--out", scores)
        with timings.time_block(DOCUMENTS):
            run_cli("documents", scores, "--comments", "--out", documents)
    return timings


def iterate_servers(
    directory: Path, exports: list[FacultyExport], timings: InterfaceTimings
) -> Iterator[tuple[Server, Path]]:
    """Yield a new server with each export's path, because a release depends on the reports opened before it."""
    for export in timings.iterate_inputs(exports):
        (directory / export.path.stem).mkdir()
        with run_timed_server(directory / export.path.stem, timings) as server:
            yield server, export.path


def measure_api(directory: Path, exports: list[FacultyExport]) -> InterfaceTimings:
    timings = InterfaceTimings()
    for server, path in iterate_servers(directory, exports, timings):
        _reviewed, imported, scored, all_scored = (stage.wall for stage in import_export(server, path).values())
        for name, seconds in {IMPORT: imported, SCORES: scored - imported, EARLIER_SCORES: all_scored - scored}.items():
            timings.seconds[timings.heading, name] = seconds
        with timings.time_block(DOCUMENTS):
            release_through_api(server, timings)
    return timings


def release_through_api(server: Server, timings: InterfaceTimings) -> None:
    client, evaluation_url = server.client, f"{API}/evaluations/{find_latest_evaluation_id(server)}"
    with timings.time_block(RELEASE):
        get_json(client.get(f"{evaluation_url}/release-preview"))
        release_id = get_json(client.post(f"{evaluation_url}/releases", json={}))["id"]
    reports_url, pdfs_url = f"{API}/term-reports/{release_id}", f"{API}/releases/{release_id}/course-pdfs"
    row = next(row for row in get_json(client.get(f"{reports_url}/offerings"))["rows"] if not row["withheld"])
    query = {name: row[name] for name in ("target", "course")}
    person_id = get_json(client.get(f"{reports_url}/course", params=query))["person_id"]
    with timings.time_block(COURSE_PDF):
        client.get(f"{reports_url}/course.pdf", params=query).raise_for_status()
    with timings.time_block(DOSSIER):
        client.get(f"{API}/dossiers/{person_id}/dossier.pdf").raise_for_status()
    with timings.time_block(SPREADSHEET):
        client.get(f"{reports_url}/offerings.xlsx").raise_for_status()
    with timings.time_block(ALL_PDFS):
        get_json(client.post(pdfs_url))
        wait_until(lambda: get_json(client.get(pdfs_url))["state"] != "running", JOB_TIMEOUT_SECONDS, POLL_SECONDS)
        client.get(f"{pdfs_url}.zip").raise_for_status()


def measure_browser(directory: Path, exports: list[FacultyExport]) -> InterfaceTimings:
    timings = InterfaceTimings()
    for server, path in iterate_servers(directory, exports, timings):
        with open_signed_in_page(server) as page:
            page.set_default_timeout(1000 * JOB_TIMEOUT_SECONDS)
            page.wait_for_url(f"{server.url}/")
            with timings.time_block(IMPORT):
                page.locator("input[name=files]").set_input_files(path)
                click_button(page, "Upload the files")
                page.get_by_label("The highest number").check()
                click_button(page, "Import")
                page.wait_for_url("**/terms/*")
            with timings.time_block(SCORES):
                page.locator("#scores").wait_for()
            with timings.time_block(EARLIER_SCORES):
                wait_for_scores(server, get_json(server.client.get(f"{API}/datasets"))["rows"][0]["id"])
            with timings.time_block(DOCUMENTS):
                release_through_browser(page, timings)
    return timings


def release_through_browser(page: Page, timings: InterfaceTimings) -> None:
    with timings.time_block(RELEASE):
        follow_link(page, "Preview the release")
        click_button(page, "Release the reports")
    release_url = page.url
    follow_link(page, "Read the reports")
    offerings_url = page.url
    with page.expect_navigation():
        page.locator("#offerings tbody tr").filter(has_not_text="Too few answers").get_by_role("link").first.click()
    with timings.time_block(COURSE_PDF):
        download_files(page, "PDF")
    follow_link(page, "across terms")
    with timings.time_block(DOSSIER):
        download_files(page, "Dossier (PDF)")
    page.goto(offerings_url)
    with timings.time_block(SPREADSHEET):
        download_files(page, "Tables (Excel)")
    page.goto(release_url)
    with timings.time_block(ALL_PDFS):
        click_button(page, "Prepare the PDFs")
        download_files(page, "All course reports (ZIP)")
