"""Time a release of 3,000 teachers: the gate, the readers' pages, the PDFs and the tables.

Run as `python -m benchmarks.documents`. Each teacher has two courses in each of two terms, with 3 to 25
students who answer 20 items. No model is fitted: raw means replace the scores, whose values affect no timing.
Under load, use the CPU time. `python -m benchmarks.documents courses` times only the course PDFs of a term.
"""

import io
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from pypdf import PdfReader

from benchmarks.pages import REQUEST_COUNT, create_analyst_token, time_request
from raterlens.data.ratings import MISSING, Item, Ratings
from raterlens.models.simulation import build_numbered_facet
from raterlens.presentation import Attachments, ReportComment, render_course_pdfs
from raterlens.presentation.archives import render_target_pdfs, stream_zip
from raterlens.presentation.rendering.blocks import Letterhead
from raterlens.publication import CourseReport
from raterlens_backend.datasets.management import compute_dataset_metadata
from raterlens_backend.imports.revisions import store_ratings
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.publications import releases, reports
from raterlens_backend.publications.release_candidates import ReleaseCandidate
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset, generate_id
from raterlens_backend.viewers import Viewer
from raterlens_backend.web.application import create_app
from tests.publication.term_releases import write_term_release
from tests.stub_analysis import install_unfitted_analysis

TEACHER_COUNT, DEPARTMENT_COUNT, ITEM_COUNT, PDF_COUNT = 3_000, 40, 20, 300


def simulate_ratings() -> Ratings:
    rng = np.random.default_rng(1)
    course = np.repeat(np.arange(4 * TEACHER_COUNT), rng.integers(3, 26, 4 * TEACHER_COUNT))
    target = course // 4
    answers = rng.binomial(4, rng.beta(9, 4, TEACHER_COUNT)[target, None], (len(course), ITEM_COUNT))
    answers[rng.random(answers.shape) < 0.03] = MISSING
    names = (f"{number + 1}. The lecturer explains difficult matters clearly" for number in range(ITEM_COUNT))
    return Ratings(
        answers,
        tuple(Item(name, (1.0, 2.0, 3.0, 4.0, 5.0)) for name in names),
        build_numbered_facet("Teacher ", target),
        course=build_numbered_facet("Course ", course),
        department=build_numbered_facet("Department ", target % DEPARTMENT_COUNT),
        term=build_numbered_facet("Term ", course % 2),
        enrolment=np.full(len(course), 30.0),
    )


def create_finished_analysis(store: Store, ratings: Ratings) -> Analysis:
    metadata = compute_dataset_metadata(ratings, {}).model_dump()
    dataset = Dataset(id=generate_id(), name="Benchmark", target_word="teacher", named_raters=False, facts=metadata)
    with store_ratings(store, ratings, dataset.id, dataset.id) as session:
        session.add(dataset)
    return install_unfitted_analysis(store, dataset.id)


@contextmanager
def time_block(name: str) -> Iterator[None]:
    wall_time, cpu_time = time.perf_counter(), time.process_time()
    yield
    print(f"{name:<34}{time.perf_counter() - wall_time:7.1f} s{time.process_time() - cpu_time:7.1f} s CPU", flush=True)


def time_course_pdfs(directory: Path) -> None:
    """Print the CPU time per course PDF with results: 4 scales, up to 11 questions of all kinds, and 10 comments."""
    file = write_term_release(directory / "term.zip", low_is_best=True)
    teachers = file.read_targets(file.target_departments)
    course_reports = [report for teacher in teachers for report in teacher.offerings if not report.withheld]

    def get_attachments(report: CourseReport) -> Attachments:
        text = f"The examples in {report.course} were helpful, but I would like more exercises on the topic"
        return Attachments(comments=[ReportComment("Comments", f"{text} {number}.") for number in range(10)])

    pdfs = render_course_pdfs(file.about, course_reports, Letterhead("Example University"), "de", get_attachments)
    next(pdfs)  # loads the fonts and the translations
    start = time.process_time()
    pdf_count = sum(1 for _ in pdfs)
    print(f"{f'A course PDF, mean of {pdf_count}':<34}{(time.process_time() - start) / pdf_count * 1000:6.1f} ms CPU")


def main(directory: Path) -> None:
    store = Store(Settings(data_dir=directory, database_url=None))
    store.migrate()
    ratings = simulate_ratings()
    analysis = create_finished_analysis(store, ratings)
    with time_block(f"Preview of {ratings.size:,} ratings"):
        preview = ReleaseCandidate(store, analysis.id).build_preview()
    print(*(f"  {kind}: {counts}" for kind, counts in preview.figures.items()), sep="\n")
    with time_block("Release"):
        release = releases.release_analysis(store, analysis.id, releases.ReleaseRequest())
    with time_block("Preview after a release"):
        ReleaseCandidate(store, analysis.id).build_preview()

    released = reports.open_reports(store, Viewer("Benchmark", "analyst"), release.id)
    with time_block(f"{PDF_COUNT} PDFs, zipped"):
        pdfs = list(
            islice(
                render_target_pdfs(
                    released.metadata, released.read_targets(released.list_target_ids()), Letterhead(), "de"
                ),
                PDF_COUNT,
            )
        )
        size = sum(map(len, stream_zip(pdfs)))
    pages = max(len(PdfReader(io.BytesIO(pdf)).pages) for _, pdf in pdfs)
    print(f"  {size / 2**20:.0f} MB, at most {pages} pages each")

    app = create_app(JobQueue(store, Broker(f"redis+socket://{directory}/unused")))
    client = TestClient(app, "http://localhost", headers={"Authorization": f"Bearer {create_analyst_token(store)}"})
    base, departments = f"/reports/{release.id}", ratings.facets["department"].labels
    for name in (f"department.pdf?department={departments[0]}", "department.pdf", "tables.xlsx", "tables.zip"):
        with time_block(name.replace(f"department={departments[0]}", "one department")):
            client.get(f"/api/v1{base}/{name}").raise_for_status()
    for name, urls in {
        "List of reports": ["/reports"] * REQUEST_COUNT,
        "One teacher": [f"{base}/target?target={name}" for name in ratings.target.labels[:REQUEST_COUNT]],
        "One department": [f"{base}/department?department={name}" for name in departments],
        "Whole institution": [f"{base}/department?page={page + 1}" for page in range(REQUEST_COUNT)],
    }.items():
        wall_time, cpu_time = np.percentile([time_request(client, url, "de") for url in urls], 95, axis=0)
        print(f"{name + ', 95%':<34}{wall_time:6.0f} ms{cpu_time:6.0f} ms CPU", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_course_pdfs(Path(temporary_directory))
        if sys.argv[1:] != ["courses"]:
            main(Path(temporary_directory))
