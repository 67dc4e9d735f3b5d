"""Classification of a file as an export, a staff list or a course list."""

import re
from pathlib import Path

from raterlens.batches.files import BatchFile
from raterlens.batches.list_tables import COURSE_HEADERS, STAFF_HEADERS, match_headers, read_list_rows, resolve_alias
from raterlens.batches.lists import is_course_header, is_staff_header
from raterlens.batches.review_types import FileKind
from raterlens.data.problems import ImportFailed
from raterlens.data.proposal.file_preview import RatingsPreview

MIN_EXPORT_ITEM_COUNT = 3  # a list may have fewer columns that resemble items, such as credits
MAX_LIST_ITEM_SHARE = 0.5  # of its columns
MIN_DISTINCT_ROW_SHARE = 0.8  # an export repeats a teacher and a course in many rows, and a list does not
_UNSUPPORTED_NAME = re.compile(r"\.(pdf|docx?|odt|rtf|pptx?|png|jpe?g|gif|html?|md|json|sps|lnk|url)$", re.IGNORECASE)
# Headers of `COURSE_HEADERS` that a staff list may have too.
_AMBIGUOUS_HEADERS = {"ambiguous": "name title titel code kennung nummer bezeichnung"}


def is_unsupported(file: BatchFile) -> bool:
    """Return whether the name of `file` marks it as a document or an image, such as a report beside the exports."""
    return _UNSUPPORTED_NAME.search(file.name) is not None


def classify_file(path: Path, preview: RatingsPreview) -> FileKind:
    """Return the kind of the file at `path`. Whatever is not clearly a list is an export."""
    proposal = preview.proposal
    item_count = len(proposal.get("items") or proposal.get("rater_columns") or ())
    has_items = item_count >= min(MIN_EXPORT_ITEM_COUNT, MAX_LIST_ITEM_SHARE * len(preview.columns))
    # A staff list may have the columns by which evasys is recognised.
    if has_items or "score_column" in proposal or preview.export not in (None, "evasys"):
        return "export"
    staff_fields = set(match_headers(preview.columns, STAFF_HEADERS))
    course_fields = set(match_headers(preview.columns, COURSE_HEADERS))
    specific_headers = [name for name in preview.columns if not resolve_alias(name, _AMBIGUOUS_HEADERS)]
    names_course = not {"code", "title"}.isdisjoint(match_headers(specific_headers, COURSE_HEADERS))
    names_person = not staff_fields.isdisjoint(("first_name", "last_name", "email")) or "code" not in course_fields
    kind: FileKind
    if is_staff_header(staff_fields) and names_person and not names_course:
        kind, vocabulary, is_header = "staff_list", STAFF_HEADERS, is_staff_header
    elif is_course_header(course_fields):
        kind, vocabulary, is_header = "course_list", COURSE_HEADERS, is_course_header
    else:
        return "export"
    try:
        rows = read_list_rows(path, vocabulary, is_header) or []
    except ImportFailed:
        return "export" if item_count else kind
    distinct_count = len({tuple(row.cells.values()) for row in rows})
    return kind if distinct_count + 1 >= MIN_DISTINCT_ROW_SHARE * len(rows) else "export"
