"""Time the same operations through the command line, the REST API and a browser. Run it on an idle machine.

    python -m benchmarks.interfaces [--small]
    python -m benchmarks.interfaces --term [--teachers N ...] [--seed N]

The first times a study: an import, a Stan fit, a D-study and the documents. The second times an office's term on
simulated faculties. Both need `chromium`, and RATERLENS_SHARED unless --small selects only the bundled example. The
API and the browser each get a new `raterlens serve`, so that they share no cache. Times are wall-clock, from one run.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from benchmarks import term_interfaces
from benchmarks.interface_timings import InterfaceTimings, download_files, print_timings, run_cli, run_timed_server
from benchmarks.reference_data import load_public_ratings, load_simulator
from raterlens.data import Ratings
from raterlens.models.simulation import example_ratings
from tests.browser import page_actions
from tests.server import API, Server, get_json, start_analysis, upload_content, wait_until

INTERFACE_NAMES = ("Command line", "REST API", "Browser")
MODEL, RATER_COUNT, FIT_TIMEOUT_SECONDS = "mix-grm-1", 40, 600
COPY_COUNT, TEACHER_COPY_COUNT = 100, 10  # of the survey in the large file


@dataclass(frozen=True)
class InputFile:
    path: Path
    items: list[str]
    size: int
    should_fit: bool

    @property
    def heading(self) -> str:
        return f"{self.path.stem}, {self.size:,} ratings"


def record_fit(timings: InterfaceTimings, summary: dict) -> None:
    """Record the fit's CPU time, which differs between interfaces because pseudonyms reorder the raters."""
    fit = summary["models"][MODEL]
    assert fit["converged"], fit
    timings.seconds[timings.heading, "  its steps' CPU time"] = fit["cpu_seconds"] + fit["scoring_cpu_seconds"]


def build_frame(ratings: Ratings) -> pd.DataFrame:
    ids = {"teacher": ratings.target, "student": ratings.facets["rater"]}
    return pd.DataFrame(
        {column: np.array(facet.labels)[facet.codes] for column, facet in ids.items()}
        | {f"q{number}": answers + 1 for number, answers in enumerate(ratings.answers.T, 1)}
    )


def write_inputs(directory: Path, is_small: bool) -> list[InputFile]:
    frames = {"Example": build_frame(example_ratings())}
    if not is_small:
        survey = load_simulator().survey(np.random.default_rng(21), 1.0, "grm")[0].drop(columns="department")
        copies = [
            survey.assign(
                teacher=survey["teacher"] + f"-{copy % TEACHER_COPY_COUNT}", student=survey["student"] + f"-{copy}"
            )
            for copy in range(COPY_COUNT)
        ]
        frames |= {
            "Survey": survey,
            "InstEval": build_frame(load_public_ratings("insteval")),
            "Large": pd.concat(copies),
        }
    for name, frame in frames.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    return [
        InputFile(directory / f"{name}.csv", list(frame.columns[2:]), len(frame), should_fit=name != "Large")
        for name, frame in frames.items()
    ]


def measure_cli(directory: Path, inputs: list[InputFile]) -> InterfaceTimings:
    timings = InterfaceTimings()
    with timings.time_block("Start"):
        run_cli("--help")
    for input_file in timings.iterate_inputs(inputs):
        mapping_arguments = [
            input_file.path,
            "--target",
            "teacher",
            "--rater",
            "student",
            "--items",
            ",".join(input_file.items),
        ]
        with timings.time_block("Import"):
            assert json.loads(run_cli("inspect", *mapping_arguments, "--json"))["ratings"] == input_file.size
        if not input_file.should_fit:
            continue
        results = directory / input_file.path.stem
        with timings.time_block("Fit, until results"):
            run_cli("analyze", *mapping_arguments, "--models", MODEL, "--out", results)
        record_fit(timings, json.loads((results / "results.json").read_bytes()))
        with timings.time_block("D-study"):
            run_cli("dstudy", results, "--counts", f"rater={RATER_COUNT}", "--goal", "0.8")
        with timings.time_block("Release and all documents"):
            run_cli("documents", results, "--out", directory / f"{input_file.path.stem} documents")
    return timings


def measure_api(directory: Path, inputs: list[InputFile]) -> InterfaceTimings:
    timings = InterfaceTimings()
    with run_timed_server(directory, timings) as server:
        for input_file in timings.iterate_inputs(inputs):
            mapping = {"target": "teacher", "rater": "student", "items": input_file.items}
            with timings.time_block("Import"):
                with timings.time_block("  its upload"):
                    upload_url = f"{API}/uploads/{upload_content(server.client, input_file.path.read_bytes())}"
                dataset = get_json(server.client.post(f"{upload_url}/import", json={"mapping": mapping}))
            if input_file.should_fit:
                run_api_analysis(server, dataset, timings)
    return timings


def run_api_analysis(server: Server, dataset: dict, timings: InterfaceTimings) -> None:
    client = server.client
    with timings.time_block("Fit, until results"):
        analysis = start_analysis(client, dataset, MODEL)
        wait_until(lambda: get_json(client.get(analysis))["ended_at"], FIT_TIMEOUT_SECONDS, poll_interval=0.2)
        summary = get_json(client.get(f"{analysis}/results"))
    record_fit(timings, summary)
    for operation in ("Scores, first page", "Scores, again"):
        with timings.time_block(operation):
            get_json(client.get(f"{analysis}/models/{MODEL}/targets"))
    request_body = {"plan": {"counts": {"rater": RATER_COUNT}}, "goal": {"value": 0.8}}
    with timings.time_block("D-study"):
        get_json(client.post(f"{analysis}/models/{MODEL}/dstudy", json=request_body))
    with timings.time_block("Release and all documents"):
        with timings.time_block("  the release"):
            reports = f"{API}/reports/{get_json(client.post(f'{analysis}/releases', json={}))['id']}"
        with timings.time_block("  the teachers' PDFs"):
            client.get(f"{reports}/targets.zip").raise_for_status()
        for name in ("department.pdf", "tables.xlsx", "tables.zip"):
            client.get(f"{reports}/{name}").raise_for_status()
        for name in ("report.pdf", "report.html", "tables.xlsx", "tables.zip"):
            client.get(f"{analysis}/documents/{name}").raise_for_status()


def measure_browser(directory: Path, inputs: list[InputFile]) -> InterfaceTimings:
    timings = InterfaceTimings()
    with run_timed_server(directory, timings) as server, page_actions.open_signed_in_page(server) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.wait_for_url(f"{server.url}/")
        for input_file in timings.iterate_inputs(inputs):
            page.goto(f"{server.url}/studies")
            with timings.time_block("Import"):
                with timings.time_block("  its upload"):
                    page_actions.upload_file(page, input_file.path)
                page_actions.confirm_import(page)  # with the proposed mapping
            if input_file.should_fit:
                run_browser_analysis(page, server, timings)
    return timings


def run_browser_analysis(page: Page, server: Server, timings: InterfaceTimings) -> None:
    with timings.time_block("Fit, until results"):
        page_actions.start_analysis(page, [MODEL])
        page.wait_for_url("**/overview", timeout=1000 * FIT_TIMEOUT_SECONDS)
        page_actions.wait_for_charts(page)
    analysis = page.url.removeprefix(server.url).removesuffix("/overview")
    record_fit(timings, get_json(server.client.get(f"{API}{analysis}/results")))
    for operation in ("Scores, first page", "Scores, again"):
        with timings.time_block(operation):
            page_actions.open_tab(page, "Teachers")
    page_actions.open_tab(page, "Reliability")
    with timings.time_block("D-study"):
        page.locator("[name=count-rater]").fill(str(RATER_COUNT))
        page.wait_for_url(f"**count-rater={RATER_COUNT}&**")  # the URL is updated once the charts are drawn
    with timings.time_block("Release and all documents"):
        with timings.time_block("  the release"):
            page_actions.open_tab(page, "Release")
            page_actions.click_button(page, "Release to teachers and deans")
        with timings.time_block("  the teachers' PDFs"):
            download_files(page, "All single reports (ZIP)")
        download_files(page, "Summary (PDF)", "Tables (Excel)", "Tables (CSV)")
        page.goto(f"{server.url}{analysis}/downloads")
        download_files(page, "Report (PDF)", "Report (HTML)", "Tables (Excel)", "Tables (CSV)")


def main(directory: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--small", action="store_true", help="time a study on the bundled example only")
    parser.add_argument("--term", action="store_true", help="time a term instead of a study")
    parser.add_argument("--teachers", type=int, nargs="+", default=[50, 500], help="the faculties' sizes, with --term")
    parser.add_argument("--seed", type=int, default=211, help="of the faculties, with --term")
    arguments = parser.parse_args()
    inputs: list
    if arguments.term:
        inputs = term_interfaces.write_faculties(directory, arguments.teachers, arguments.seed)
        measures = [term_interfaces.measure_cli, term_interfaces.measure_api, term_interfaces.measure_browser]
    else:
        inputs, measures = write_inputs(directory, arguments.small), [measure_cli, measure_api, measure_browser]
    run_cli("compile")
    columns = {}
    for name, measure in zip(INTERFACE_NAMES, measures, strict=True):
        print(f"{name} ...", file=sys.stderr)
        (directory / name).mkdir()
        columns[name] = measure(directory / name, inputs)
    print_timings(columns, row_order=columns["REST API"])


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
