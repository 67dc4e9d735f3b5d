"""Render all course PDFs of a term's release for the office, as one job per range of teachers.

An export is the set of the release's jobs, each of which writes one ZIP file. storage/exports.py deletes them.
"""

import math
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from pydantic import BaseModel, Field
from sqlalchemy import delete, select

from raterlens.inference import ProgressCallback
from raterlens.language import Language, _
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.jobs.queue import JobQueue, require_current_attempt
from raterlens_backend.publications.course_documents import render_teacher_pdfs
from raterlens_backend.publications.institution import get_letterhead
from raterlens_backend.publications.openings import find_current_release
from raterlens_backend.publications.term_reports import open_term_reports
from raterlens_backend.storage.data_directory import sync_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.exports import EXPORT_LIFETIME
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, Job
from raterlens_backend.viewers import Viewer

EXPORT_JOB = "course-pdfs"
OFFICE_VIEWER = Viewer("", "analyst")
# Many short jobs keep all workers busy, and let an evaluation start between two of them.
PREFERRED_JOB_COUNT = 32
MIN_TEACHERS_PER_JOB, MAX_TEACHERS_PER_JOB = 10, 100


class ExportPart(BaseModel):
    """A job's parameters. They are indices, because no table of jobs may hold a teacher's label."""

    language: Language
    start: int  # the range of the release's teachers
    stop: int
    first_position: int  # the number in the name of the first file
    report_count: int


class PdfExport(BaseModel):
    state: Literal["running", "finished", "failed"]
    progress: float = Field(description="From 0 to 1")
    report_count: int
    language: Language
    error: str | None
    workers: WorkerStatus | None = Field(description="While it is running: whether a worker takes its jobs")
    created_at: datetime
    expires_at: datetime = Field(description="Any deletion of data ends it earlier")


def start_export(queue: JobQueue, release_id: str, language: Language) -> PdfExport:
    """Queue the rendering of all course PDFs in `language`, replacing the release's earlier export."""
    released = open_term_reports(queue.store, OFFICE_VIEWER, release_id)
    counts = list(released.count_courses().values())
    size = min(max(math.ceil(len(counts) / PREFERRED_JOB_COUNT), MIN_TEACHERS_PER_JOB), MAX_TEACHERS_PER_JOB)
    parts = [
        ExportPart(
            language=language,
            start=start,
            stop=start + size,
            first_position=sum(counts[:start]) + 1,
            report_count=sum(counts[start : start + size]),
        )
        for start in range(0, len(counts), size)
    ]
    jobs = [
        Job(release_id=release_id, key=EXPORT_JOB, step=part.model_dump(), queue=EVALUATION_QUEUE) for part in parts
    ]
    with queue.store.transaction() as session:
        lock_row(session, Dataset, released.state.dataset_id)
        find_current_release(session, release_id)
        session.execute(delete(Job).filter_by(release_id=release_id))
        session.add_all(jobs)
    queue.broker.send_jobs(jobs)
    return get_export(queue.store, release_id)


def run_export_job(store: Store, job: Job, on_progress: ProgressCallback) -> None:
    part, released = ExportPart.model_validate(job.step), open_term_reports(store, OFFICE_VIEWER, job.release_id or "")
    labels = released.list_labels()[part.start : part.stop]
    pdfs = render_teacher_pdfs(released, labels, get_letterhead(store), part.language, part.first_position)
    # The attempt's directory is on the file system of the exports, and is removed after a crash.
    directory = store.directory.get_attempt_path(job)
    with guard_disk_space(store):
        directory.mkdir()
        with ZipFile(path := directory / "pdfs.zip", "w") as archive:
            for count, (name, pdf) in enumerate(pdfs, 1):
                archive.writestr(name, pdf)
                on_progress(count / part.report_count)
        sync_file(path)
    with store.transaction() as session:
        require_current_attempt(session, job)
        shutil.move(path, store.directory.get_export_path(job))


def find_export(store: Store, release_id: str) -> PdfExport | None:
    """Return the release's export, or None if it has none, or lacks its files as it does after a restore."""
    jobs = _list_jobs(store, release_id)
    done = [job for job in jobs if job.state == "done"]
    error = next(filter(None, ((job.outcome or {}).get("error") for job in done)), None)
    if not jobs or not (error or all(store.directory.get_export_path(job).exists() for job in done)):
        return None
    is_running, created_at = not error and len(done) < len(jobs), min(job.created_at for job in jobs)
    return PdfExport(
        state="running" if is_running else "failed" if error else "finished",
        progress=sum(1 if job.state == "done" else job.fraction for job in jobs) / len(jobs),
        report_count=sum(job.step["report_count"] for job in jobs),
        language=jobs[0].step["language"],
        error=error and _(error),
        workers=get_worker_status(store, [EVALUATION_QUEUE]) if is_running else None,
        created_at=created_at,
        expires_at=created_at + EXPORT_LIFETIME,
    )


def get_export(store: Store, release_id: str) -> PdfExport:
    if export := find_export(store, release_id):
        return export
    raise NotFoundError(_("The PDFs of this release have not been prepared, or have expired."))


def read_export(store: Store, release_id: str) -> Iterator[tuple[str, bytes]]:
    """Return an iterator over the names and contents of the PDFs. Raise ConflictError unless all are rendered."""
    if get_export(store, release_id).state != "finished":
        raise ConflictError(_("The PDFs of this release are not ready."))
    return _read_archives([store.directory.get_export_path(job) for job in _list_jobs(store, release_id)])


def _read_archives(paths: list[Path]) -> Iterator[tuple[str, bytes]]:
    for path in paths:
        with ZipFile(path) as archive:
            yield from ((name, archive.read(name)) for name in archive.namelist())


def _list_jobs(store: Store, release_id: str) -> list[Job]:
    with store.transaction() as session:
        return sorted(session.scalars(select(Job).filter_by(release_id=release_id)), key=lambda job: job.step["start"])
