"""All documents of a term, released through the gate and written to a directory."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import get_args

from raterlens.data.facet_nouns import FacetNouns
from raterlens.data.terms.term_order import sort_terms
from raterlens.evaluation import Evaluation
from raterlens.language import Language, _, speaking
from raterlens.presentation.archives import format_pdf_name
from raterlens.presentation.files import (
    RELEASE_FILE_NAME,
    TablesFile,
    read_earlier_release,
    render_tables_file,
    require_empty_directory,
    write_file,
)
from raterlens.presentation.rendering.blocks import Document, Letterhead
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.presentation.term_reports.attachments import Attachments
from raterlens.presentation.term_reports.course_pdfs import format_course_pdf_name
from raterlens.presentation.term_reports.course_report import build_course_document
from raterlens.presentation.term_reports.course_scores import build_course_scores
from raterlens.presentation.term_reports.department_report import build_department_document
from raterlens.presentation.term_reports.dossier_report import build_dossier_document
from raterlens.presentation.term_reports.spreadsheets import Tables, build_department_tables, build_summary_tables
from raterlens.presentation.term_reports.summaries_report import TermSummaries, build_summaries_document
from raterlens.presentation.term_reports.unreviewed_comments import select_comments
from raterlens.publication import (
    FollowUpRule,
    ReleaseSource,
    TeacherReport,
    TermGate,
    TermPreview,
    TermReleaseFile,
    build_dossier,
    build_term_release_file,
    find_revealing_groups,
    open_release,
    remove_comparisons,
)
from raterlens.tables import encode_csv

FileJob = tuple[str, Callable[[], Document | Tables]]  # a path within released/, and the builder of its content


def write_term_documents(
    evaluation: Evaluation,
    output_directory: Path | str,
    *,
    earlier: Sequence[Path | str] = (),
    language: Language = "en",
    title: str | None = None,
    target_word: str = "teacher",
    letterhead: Letterhead | None = None,
    follow_up: FollowUpRule | None = None,
    includes_comments: bool = False,
    cores: int | None = None,
) -> TermPreview:
    """Release an evaluation through the gate, and write all its reports.

    `released/` gets course_scores.csv, the summaries, and the directories courses, teachers and departments.
    `office/` gets release.zip, for `earlier` in later calls.

    Parameters
    ----------
    evaluation
        The result of `evaluate` or `open_evaluation`.
    output_directory
        A new or empty directory.
    earlier
        The release.zip of each earlier release about these people. The gate treats its reports as opened, and the
        dossiers and summaries quote those of other terms.
    language
        The language of the reports, and of the tables other than course_scores.csv.
    title
        The release's title; by default the term.
    target_word
        The noun for those who were rated, in table headers.
    letterhead
        The institution's name and logo.
    follow_up
        The thresholds of the follow-up list.
    includes_comments
        Whether the course reports have the comments, which nobody has reviewed.
    cores
        The number of threads that render files; by default one per core.

    Returns
    -------
    TermPreview
        The counts of the reports, and everything that the gate withheld.

    Raises
    ------
    InputError
        If `output_directory` is not empty, a file in `earlier` is not a release, or `follow_up` does not fit the scale.
    """
    output_directory = Path(output_directory)
    require_empty_directory(output_directory)
    earlier_files = [open_release(Path(path)) for path in earlier]
    with speaking(language):
        releases = [read_earlier_release(Path(path), evaluation.ratings) for path in earlier]
        gate = TermGate(evaluation, earlier=releases, follow_up=follow_up or FollowUpRule())
        words = FacetNouns(target_word, "observer" if evaluation.summary.options.named_raters else "rater")
        origin = ReleaseSource(title or evaluation.summary.term or _("Course ratings"), words)
        write_file(output_directory / RELEASE_FILE_NAME, build_term_release_file(gate, origin))
    file = TermReleaseFile(output_directory / RELEASE_FILE_NAME)
    teachers = list(file.read_targets(file.target_departments))
    reports = [report for teacher in teachers for report in teacher.offerings]
    course_scores = build_course_scores(file.about, reports, evaluation.offering_scores)
    write_file(output_directory / "released/course_scores.csv", encode_csv(course_scores))
    comments = select_comments(evaluation, reports, file.about.is_correction) if includes_comments else {}
    term_files = [*(other for other in earlier_files if isinstance(other, TermReleaseFile)), file]

    def run_job(job: FileJob) -> None:
        name, build_content = job
        with speaking(language):
            content = build_content()
            if isinstance(content, Document):
                write_file(output_directory / "released" / name, render_pdf(content, letterhead or Letterhead()))
                return
            for file_name in get_args(TablesFile):
                path = output_directory / "released" / f"{name}{Path(file_name).suffix}"
                write_file(path, render_tables_file(file_name, content))

    jobs = [
        *_list_department_jobs(file, teachers, language),
        *_list_summary_jobs(term_files),
        *_list_dossier_jobs(term_files, teachers),
    ]
    for position, report in enumerate(reports, 1):
        attachments = Attachments(comments=comments.get((report.id, report.target)))
        build_document = partial(build_course_document, file.about, report, attachments)
        jobs.append((f"courses/{format_course_pdf_name(position, report)}", build_document))
    # Typst releases the GIL, so threads use all cores. A process that is forked after Typst has run can deadlock.
    with ThreadPoolExecutor(cores or os.cpu_count()) as executor:
        list(executor.map(run_job, jobs))
    return gate.build_preview()


def _list_department_jobs(
    file: TermReleaseFile, teachers: Iterable[TeacherReport], language: Language
) -> Iterator[FileJob]:
    """Yield the PDF and the tables of each department, without the comparisons that its dean may not read."""
    members_by_department = defaultdict(list)
    for teacher in teachers:
        members_by_department[teacher.department].append(teacher)
    with speaking(language):
        fallback_name = _("No department") if len(members_by_department) > 1 else _("Whole institution")
    departments = sorted(members_by_department.items(), key=lambda entry: entry[0] or "")
    for position, (department, members) in enumerate(departments, 1):
        hidden = find_revealing_groups(file, frozenset(teacher.name for teacher in members))
        outlines = [remove_comparisons(report, hidden) for teacher in members for report in teacher.offerings]
        name = f"departments/{format_pdf_name(position, department or fallback_name)}"
        yield name, partial(build_department_document, file.about, department or fallback_name, outlines)
        yield name.removesuffix(".pdf"), partial(build_department_tables, file.about, outlines)


def _list_summary_jobs(files: Sequence[TermReleaseFile]) -> list[FileJob]:
    """Return the PDF and the tables of the summaries, from the latest release of each term in `files`."""
    latest = {file.about.term or "": file for file in sorted(files, key=lambda file: file.about.released_at)}
    order = sort_terms(list(latest), tuple(files[-1].about.terms))
    terms: TermSummaries = [(latest[term].about, latest[term].summaries) for term in order]
    return [
        ("summaries.pdf", partial(build_summaries_document, terms)),
        ("summaries", partial(build_summary_tables, terms)),
    ]


def _list_dossier_jobs(files: Sequence[TermReleaseFile], teachers: Sequence[TeacherReport]) -> Iterator[FileJob]:
    """Yield the dossier of each of `teachers`, who are those of the last of `files`."""
    releases = {teacher.name: [(files[-1].about, teacher)] for teacher in teachers}
    for file in files[:-1]:
        for report in file.read_targets(name for name in releases if name in file.target_departments):
            releases[report.name].append((file.about, report))
    for position, teacher in enumerate(teachers, 1):
        name = f"teachers/{format_pdf_name(position, teacher.display_name)}"
        yield name, partial(build_dossier_document, build_dossier(releases[teacher.name]))
