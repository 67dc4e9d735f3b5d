"""The header vocabulary of staff, course and invitation lists, and the reading of their rows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from raterlens.data.cells import normalize_name
from raterlens.data.problems import build_import_error
from raterlens.data.readers.files import open_file
from raterlens.data.readers.header import MAX_TITLE_ROWS, build_column_names
from raterlens.language import _
from raterlens.number_formats import format_number

MAX_LIST_ROWS = 100_000
MAX_LIST_COLUMNS = 50

# Space-separated aliases by field, in lower case and with letters only. An earlier alias takes precedence.
Vocabulary = dict[str, str]
_DEPARTMENT_ALIASES = (
    "department departments dept unit units teilbereich institut institute abteilung fachbereich fachbereiche"
    " organisationseinheit einheit"
)
_FACULTY_ALIASES = "faculty school college fakultät fakultaet"
STAFF_HEADERS: Vocabulary = {
    "staff_id": "staffid staffnumber staffno employeeid employeenumber employeeno personnelnumber personid"
    " personalnummer personalnr persnr mitarbeiternummer mitarbeiternr mitarbeiterid teacherid instructorid"
    " lecturerid lehrpersonid dozentid dozentenid id kennung",
    "email": "email mail emailaddress emailadresse mailadresse",
    "name": "name fullname displayname anzeigename vollständigername teachername instructorname",
    "first_name": "firstname givenname forename vorname",
    "last_name": "lastname surname familyname nachname familienname",
    "teacher": "teacher target instructor lecturer lehrperson dozent dozentin",
    "role": "role rolle",
    "departments": _DEPARTMENT_ALIASES,
    "faculty": _FACULTY_ALIASES,
}
COURSE_HEADERS: Vocabulary = {
    "code": "coursecode courseid coursenumber courseno modulecode code lvnr lvnummer lvkennung veranstaltungsnummer"
    " veranstaltungsnr kursnummer kursnr kurscode kennung nummer",
    "title": "coursetitle coursename lvtitel veranstaltungstitel kurstitel kursname lehrveranstaltung veranstaltung"
    " bezeichnung title titel course kurs name",
    "term": "term semester period periode",
    "course_type": "coursetype type format lehrveranstaltungsart veranstaltungsart lvart kursart art typ",
    "programmes": "programmes programme programs program degreeprogramme degreeprogram studiengang studiengänge",
    "department": f"{_DEPARTMENT_ALIASES} {_FACULTY_ALIASES}",
    "enrolment": "enrolment enrollment enrolled students participants teilnehmer teilnehmende teilnehmerzahl"
    " teilnehmendenzahl anmeldungen",
    "teachers": "staffids staffid teacherids teacherid personalnummer personalnummern teachers teacher instructors"
    " instructor lecturers lecturer lehrende lehrperson lehrpersonen dozierende dozenten dozent dozentin dozentinnen",
}


@dataclass(frozen=True)
class ListRow:
    number: int  # 1-based, as in a spreadsheet
    cells: dict[str, str]  # by field, for the fields that the file has
    other_cells: dict[str, str]  # by column name, for the remaining named columns


def resolve_alias(text: str, vocabulary: Vocabulary) -> str | None:
    """Return the field of `vocabulary` that has the letters of `text` as an alias, or None."""
    letters = _get_letters(text)
    return next((field for field, aliases in vocabulary.items() if letters in aliases.split()), None)


def match_headers(headers: Collection[str], vocabulary: Vocabulary) -> dict[str, int]:
    """Return the index in `headers` of each field of `vocabulary` that occurs."""
    indices = {letters: index for index, letters in reversed(list(enumerate(map(_get_letters, headers))))}
    matches = {field: [indices[a] for a in aliases.split() if a in indices] for field, aliases in vocabulary.items()}
    return {field: columns[0] for field, columns in matches.items() if columns}


def read_list_rows(
    path: Path, vocabulary: Vocabulary, is_header: Callable[[set[str]], bool], max_row_count: int = MAX_LIST_ROWS
) -> list[ListRow] | None:
    """Read the non-empty rows of a list in a CSV file or workbook.

    Parameters
    ----------
    path
        The file. Its format is detected from its content.
    vocabulary
        The header aliases of each field.
    is_header
        Called with the fields that a leading row names. The first row of any sheet that it accepts is the header.
    max_row_count
        The limit on the number of rows.

    Returns
    -------
    list of ListRow or None
        None if no row is accepted as the header.

    Raises
    ------
    ImportFailed
        If the file cannot be read, or has more than `max_row_count` rows.
    """
    for _sheet, table in open_file(path, None, None).iterate_tables(None):
        for header_index, headers in enumerate(table.head[:MAX_TITLE_ROWS]):
            indices = match_headers(headers, vocabulary)
            if not is_header(set(indices)):
                continue
            names = build_column_names(headers)[:MAX_LIST_COLUMNS]
            others = {name: i for i, name in enumerate(names) if headers[i].strip() and i not in indices.values()}
            body = table.read_body(header_index, header_index + 1, sorted([*indices.values(), *others.values()]), [])
            if body.is_filled.sum() > max_row_count:
                message = _("The list has more than the limit of {limit} rows")
                raise build_import_error(message.format(limit=format_number(max_row_count)), _("Split it into parts."))
            return [
                ListRow(
                    header_index + row + 2,
                    {field: body.columns[index].get_text(row) for field, index in indices.items()},
                    {name: body.columns[index].get_text(row) for name, index in others.items()},
                )
                for row in body.is_filled.nonzero()[0].tolist()
            ]
    return None


def _get_letters(text: str) -> str:
    return "".join(filter(str.isalpha, normalize_name(text)))
