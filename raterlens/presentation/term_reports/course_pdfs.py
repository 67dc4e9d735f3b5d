"""The PDFs of many course reports, with unique file names."""

from collections.abc import Callable, Iterable, Iterator

from raterlens.language import Language, speaking
from raterlens.presentation.archives import format_pdf_name
from raterlens.presentation.rendering.blocks import Letterhead
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.presentation.term_reports.attachments import Attachments
from raterlens.presentation.term_reports.course_report import build_course_document
from raterlens.publication.terms.contents import CourseReport, TermMetadata


def render_course_pdfs(
    about: TermMetadata,
    reports: Iterable[CourseReport],
    letterhead: Letterhead,
    language: Language,
    get_attachments: Callable[[CourseReport], Attachments] = lambda report: Attachments(),
    first_position: int = 1,
) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and the PDF of each of `reports`, rendered lazily in `language`.

    The file names are numbered from `first_position`, so that those of consecutive chunks stay unique.
    """
    for position, report in enumerate(reports, first_position):
        with speaking(language):  # per file, since a streaming response may resume in another thread
            pdf = render_pdf(build_course_document(about, report, get_attachments(report)), letterhead)
        yield format_course_pdf_name(position, report), pdf


def format_course_pdf_name(position: int, report: CourseReport) -> str:
    return format_pdf_name(position, report.display_name, *filter(None, [report.course]))
