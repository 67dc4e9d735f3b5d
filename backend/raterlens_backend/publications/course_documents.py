"""Turn course reports into documents and PDFs, with the same content on a page and in a file."""

from collections.abc import Iterator, Sequence

from raterlens.language import Language, _
from raterlens.presentation import Attachments, Letterhead, Reply, ReportComment, format_long_date, render_course_pdfs
from raterlens_backend.publications.corrections import get_course_key
from raterlens_backend.publications.term_reports import CourseReportView, TermReports

TEACHERS_PER_QUERY = 32


def build_attachments(view: CourseReportView) -> Attachments:
    """Return the reply, the comments, and the notice of an earlier correction. The document states the latest one."""
    notices = []
    if view.corrected_at and view.report.change != "changed":
        notices.append(_("This report was corrected on {day}.").format(day=format_long_date(view.corrected_at)))
    comments = None if view.comments is None else [ReportComment(**dict(comment)) for comment in view.comments]
    return Attachments(notices=notices, reply=Reply(**dict(view.reply)) if view.reply else None, comments=comments)


def render_teacher_pdfs(
    released: TermReports, labels: Sequence[str], letterhead: Letterhead, language: Language, first_position: int = 1
) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and PDF of each course report of the teachers `labels`, numbered from `first_position`."""
    for start in range(0, len(labels), TEACHERS_PER_QUERY):
        teachers = released.read_teachers(labels[start : start + TEACHERS_PER_QUERY])
        reports = [report for teacher in teachers for report in teacher.offerings]
        views = {get_course_key(view.report): view for view in released.build_course_views(reports)}
        yield from render_course_pdfs(
            released.about,
            reports,
            letterhead,
            language,
            lambda report, views=views: build_attachments(views[get_course_key(report)]),  # type: ignore[misc]
            first_position,
        )
        first_position += len(reports)
