"""Readers of staff lists and course lists."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from raterlens.batches.list_tables import COURSE_HEADERS, STAFF_HEADERS, ListRow, read_list_rows, resolve_alias
from raterlens.batches.records import CourseEntry, StaffEntry
from raterlens.data.cells import is_blank_answer, normalize_name
from raterlens.data.identity.person_names import is_person_name
from raterlens.data.layout.teams import split_names
from raterlens.data.problems import ImportFailed, ImportProblem, build_import_error, quote_text
from raterlens.language import _

MAX_CELL_LENGTH = 200  # of one id, name, title or attribute
MAX_PROBLEM_COUNT = 100

_EMAIL = re.compile(r"[^@\s,;<>]+@[^@\s,;<>]+\.[^@\s,;<>]+")
_COUNT = re.compile(r"(\d{1,6})(?:[.,]0{1,2})?|(\d{1,3}[., ]\d{3})")
Entry = TypeVar("Entry", StaffEntry, CourseEntry)


def is_staff_header(fields: set[str]) -> bool:
    """Return whether the `fields` of `STAFF_HEADERS` name a person."""
    return not fields.isdisjoint(("name", "last_name", "teacher"))


def is_course_header(fields: set[str]) -> bool:
    """Return whether the `fields` of `COURSE_HEADERS` identify a course and say something about it."""
    return len(fields) > 1 and not fields.isdisjoint(("code", "title"))


def read_staff_list(path: Path | str) -> list[StaffEntry]:
    """Read a staff list with English or German headers from a CSV file or workbook.

    Parameters
    ----------
    path
        The file. It needs a column of names; staff id, e-mail, departments and faculty are optional.

    Returns
    -------
    list of StaffEntry
        One entry per person. Rows with the same staff id, or without one the same e-mail address, are merged.

    Raises
    ------
    ImportFailed
        If the file has no column of names or no rows, or rows are invalid or contradict each other.
    """
    rows = read_list_rows(Path(path), STAFF_HEADERS, is_staff_header)
    if rows is None:
        remedy = _("Head the columns with staff id, first name, last name, email, department and faculty.")
        raise build_import_error(_("The staff list has no column of names"), remedy)
    return _parse_rows(rows, _parse_staff_row, merge_staff_entries)


def read_course_list(path: Path | str) -> list[CourseEntry]:
    """Read a course list with English or German headers from a CSV file or workbook.

    Parameters
    ----------
    path
        The file. It needs a column of course codes or titles. Columns that are not recognised become attributes.

    Returns
    -------
    list of CourseEntry
        One entry per course code and term. The teachers and programmes of its rows are merged.

    Raises
    ------
    ImportFailed
        If the file has no column of courses or no rows, or rows are invalid.
    """
    rows = read_list_rows(Path(path), COURSE_HEADERS, is_course_header)
    if rows is None:
        remedy = _("Head the columns with code, title, term, type, programmes, department, enrolment and teachers.")
        raise build_import_error(_("The course list has no column of course codes"), remedy)
    # Columns about a person are no attributes of the course, where erasing the person would miss them.
    vocabulary = STAFF_HEADERS | {"teachers": COURSE_HEADERS["teachers"]}
    columns = rows[0].other_cells if rows else {}
    person_fields = {column: field for column in columns if (field := resolve_alias(column, vocabulary))}
    return _parse_rows(rows, lambda row: _parse_course_row(row, person_fields), merge_course_entries)


def merge_staff_entries(first: StaffEntry, second: StaffEntry) -> StaffEntry:
    """Merge two entries with the same key. Raise `ImportFailed` if their names differ."""
    if normalize_name(first.name) != normalize_name(second.name):
        message = _("{id} is listed as {first} and as {second}").format(
            id=quote_text(first.staff_id or first.email), first=quote_text(first.name), second=quote_text(second.name)
        )
        raise build_import_error(message, _("Give each person one name and an id of their own."))
    update = {
        "email": first.email or second.email,
        "departments": _join_values(first.departments, second.departments),
        "faculties": second.faculties | first.faculties,
    }
    return first.model_copy(update=update)


def merge_course_entries(first: CourseEntry, second: CourseEntry) -> CourseEntry:
    """Merge two entries with the same key. An enrolment on which they differ, as for parallel groups, is dropped."""
    enrolments = {first.enrolment, second.enrolment} - {None}
    update = {name: getattr(first, name) or getattr(second, name) for name in ("title", "course_type", "department")}
    update |= {
        "programmes": _join_values(first.programmes, second.programmes),
        "teachers": _join_values(first.teachers, second.teachers),
        "attributes": second.attributes | first.attributes,
        "enrolment": enrolments.pop() if len(enrolments) == 1 and not first.has_several_enrolments else None,
    }
    return first.model_copy(
        update=update | {"has_several_enrolments": first.has_several_enrolments or bool(enrolments)}
    )


def _parse_rows(
    rows: list[ListRow], parse_row: Callable[[ListRow], Entry], merge: Callable[[Entry, Entry], Entry]
) -> list[Entry]:
    entries: dict[tuple[str, ...], Entry] = {}
    problems: list[ImportProblem] = []
    for row in rows:
        try:
            entry = parse_row(row)
            entries[entry.key] = merge(entries[entry.key], entry) if entry.key in entries else entry
        except ImportFailed as error:
            problems += [problem.model_copy(update={"row": row.number}) for problem in error.problems]
            if len(problems) >= MAX_PROBLEM_COUNT:
                break
    if problems:
        raise ImportFailed(problems)
    if not entries:
        raise build_import_error(_("The list has no rows"), _("Export it again."))
    return list(entries.values())


def _parse_staff_row(row: ListRow) -> StaffEntry:
    cells = row.cells
    # In German files, a column "Name" next to "Vorname" holds the last name.
    first_name, last_name = cells.get("first_name", ""), cells.get("last_name") or cells.get("name", "")
    if first_name and not last_name.startswith(f"{first_name} "):
        name = f"{first_name} {last_name}".strip()
    else:
        name = cells.get("name") or last_name or cells.get("teacher", "")
    if not name:
        raise build_import_error(_("The row has no name"), _("Fill in the name, or delete the row."))
    # Outlook copies an address in the form `Name <address>`.
    email = _get_value(cells, "email").rpartition("<")[2].removesuffix(">").removeprefix("mailto:").lower()
    if email and not _EMAIL.fullmatch(email):
        message = _("{value} is not an e-mail address").format(value=quote_text(cells["email"]))
        raise build_import_error(message, _("Correct the cell."))
    faculty, staff_id = _get_value(cells, "faculty"), _get_value(cells, "staff_id")
    departments = _split_values(_get_value(cells, "departments")) or _split_values(faculty)
    faculties = {name: faculty for name in departments if faculty and name not in _split_values(faculty)}
    _check_lengths([name, email, faculty, staff_id, *departments])
    return StaffEntry(
        name=name, staff_id=staff_id or None, email=email or None, departments=departments, faculties=faculties
    )


def _parse_course_row(row: ListRow, person_fields: dict[str, str]) -> CourseEntry:
    cells = {field: _get_value(row.cells, field) for field in COURSE_HEADERS}
    if not (code := cells["code" if "code" in row.cells else "title"]):
        raise build_import_error(_("The row has no course code"), _("Fill in the code, or delete the row."))
    count = _COUNT.fullmatch(cells["enrolment"])
    if cells["enrolment"] and not count:
        message = _("{value} is not a number of students").format(value=quote_text(cells["enrolment"]))
        raise build_import_error(message, _("Correct the cell."))
    teachers = [name for part in _split_values(cells["teachers"]) for name in _split_teachers(part)]
    person = {field: row.other_cells[column] for column, field in person_fields.items()}
    name = " ".join(filter(None, [person.get("first_name"), person.get("last_name")]))
    teachers = teachers or _split_values(person.get("email") or name)
    others = {column: text for column, text in row.other_cells.items() if column not in person_fields}
    programmes = _split_values(cells["programmes"])
    texts = {field: cells[field] or None for field in ("title", "term", "course_type", "department")}
    _check_lengths([code, *filter(None, texts.values()), *teachers, *programmes])
    return CourseEntry(
        code=code,
        **texts,
        programmes=programmes,
        enrolment=int(re.sub(r"\D", "", count[1] or count[2])) or None if count else None,
        teachers=teachers,
        # A long text, such as a course description, is no attribute.
        attributes={name: text for name, text in others.items() if 0 < len(text) <= MAX_CELL_LENGTH},
    )


def _get_value(cells: dict[str, str], field: str) -> str:
    text = cells.get(field, "")
    return "" if text == "-" or is_blank_answer(text) else text


def _split_values(text: str) -> list[str]:
    return _join_values(part.strip() for part in re.split("[;|]", text) if part.strip())


def _split_teachers(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",") if part.strip()]
    return parts if parts and not any(map(is_person_name, parts)) else split_names(text)


def _join_values(*sequences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(value for sequence in sequences for value in sequence))


def _check_lengths(texts: list[str]) -> None:
    if len(longest := max(texts, key=len)) > MAX_CELL_LENGTH:
        message = _("{value} has more than the limit of {limit} characters")
        raise build_import_error(
            message.format(value=quote_text(longest), limit=MAX_CELL_LENGTH), _("Correct the cell.")
        )
