"""The assignment of an evaluation's stored comments to course reports, for use without a server's review."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from raterlens.evaluation import Evaluation
from raterlens.presentation.term_reports.attachments import ReportComment
from raterlens.publication.terms.contents import CourseReport


def select_comments(
    evaluation: Evaluation, reports: Sequence[CourseReport], is_correction: bool
) -> dict[tuple[str, str], list[ReportComment]]:
    """Return the comments about each report's teacher in random order, by (offering id, teacher label).

    A report has no entry if it is withheld, or if its teacher has several offerings of the course, since a comment
    does not identify which. In a correction only new reports have one, or an added sheet's comments would stand out.
    """
    comments_by_key = defaultdict(list)
    for comment in evaluation.comments:
        question = evaluation.summary.questions.get(comment.question)
        entry = ReportComment(question.text if question else comment.question, comment.text)
        for target in comment.targets:
            comments_by_key[target, comment.course].append(entry)
    offering_counts = Counter((report.target, report.course) for report in reports)
    selected = {}
    for report in reports:
        key = (report.target, report.course)
        if not report.withheld and offering_counts[key] == 1 and (not is_correction or report.change == "new"):
            # A seeded order could be inverted to the order of the sheets.
            selected[report.id, report.target] = random.SystemRandom().sample(
                entries := comments_by_key[key], len(entries)
            )
    return selected
