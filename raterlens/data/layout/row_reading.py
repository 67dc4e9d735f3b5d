"""Reading of a table's data rows, and exclusion of all other rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from raterlens.arrays import Flags
from raterlens.data.cells import is_blank_answer, normalize_answer, normalize_name, normalize_text
from raterlens.data.layout.rows import Rows, build_exclusion
from raterlens.data.lexicon.answer_labels import SUMMARY_WORDS, is_possible_answer
from raterlens.data.lexicon.number_parsing import parse_numbers
from raterlens.data.limits import MAX_ROWS, check_limit
from raterlens.data.mapping.table_mapping import TableMapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_question
from raterlens.data.readers.header import Header, find_header, find_name_indices
from raterlens.data.report import ExcludedRows
from raterlens.data.source_ids import find_blank_source_rows
from raterlens.data.table import Column, Table, find_blank_rows
from raterlens.language import _

MAX_EXTRA_HEADER_ROWS = 2
MAX_SUMMARY_ROWS = 5
# A larger share of rows without an id suggests names that are written once per block, or a wrong column.
MAX_UNIDENTIFIED_SHARE = 0.2


def read_rows(table: Table, mapping: TableMapping, log: ImportLog) -> Rows:
    rows = read_data_rows(table, find_header(table.head, mapping.columns), mapping, log)
    select_rows(rows, mapping, log)
    return rows


def read_data_rows(
    table: Table, header: Header, mapping: TableMapping, log: ImportLog, additional_columns: Sequence[str] = ()
) -> Rows:
    """Read the mapped columns and `additional_columns`, excluding empty, header and summary rows."""
    exclusive_columns = [*mapping.id_columns, *mapping.answer_columns, *mapping.exclude]
    repeatable_names = {*mapping.covariate_columns, *mapping.detail_columns, *mapping.question_columns}
    repeatable_names -= set(exclusive_columns)
    indices = find_name_indices(mapping.columns, header.names, repeatable_names=repeatable_names)
    additional_columns = [*additional_columns, *mapping.find_optional_columns(header.names)]
    indices |= {name: header.names.index(name) for name in additional_columns}
    body = table.read_body(header.row, header.end, list(dict.fromkeys(indices.values())), log.warnings)
    check_limit(int(body.is_filled.sum()), MAX_ROWS, "rows")
    columns = {name: body.columns[index] for name, index in indices.items()}
    rows = Rows(columns, np.arange(len(body.is_filled)) + header.end + 1, _list_header_exclusions(header), header.names)

    if body.is_encoding_guessed:
        _report_guessed_encoding(rows, mapping, log)
    rows.drop_rows(~body.is_filled, lambda: _("empty"))
    for header_cells in table.head[header.row : header.end]:
        cells = {name: header_cells[index] if index < len(header_cells) else "" for name, index in indices.items()}
        rows.drop_rows(_match_header_rows(rows, cells, mapping), lambda: _("repeats the header"))
    is_description = _find_extra_headers(rows, mapping)
    descriptions = dict(enumerate(table.descriptions or header.descriptions))
    for name, index in indices.items():
        texts = map(rows.columns[name].get_text, np.flatnonzero(is_description).tolist())
        rows.descriptions[name] = "; ".join([descriptions.get(index, ""), *texts])
    rows.drop_rows(is_description, lambda: _("describes the columns"), log)
    rows.drop_rows(_find_summary_rows(rows, mapping), lambda: _("a total or average"), log)
    return rows


def select_rows(rows: Rows, mapping: TableMapping, log: ImportLog) -> None:
    """Drop the rows that `mapping.exclude` matches, and those that lack a required id."""
    for name, values in mapping.exclude.items():
        _drop_excluded_rows(rows, name, values, mapping, log)
    for names in mapping.required_id_columns:
        _drop_unidentified_rows(rows, names, mapping, log)


def _list_header_exclusions(header: Header) -> list[ExcludedRows]:
    title_rows = build_exclusion(lambda: _("above the header"), np.arange(header.row) + 1)
    header_rows = build_exclusion(lambda: _("header"), np.arange(header.row, header.end) + 1)
    return [title_rows, header_rows] if title_rows.count else [header_rows]


def _is_confidential_column(column: str, mapping: TableMapping, log: ImportLog) -> bool:
    return log.confidential and normalize_name(column) in map(normalize_name, mapping.roles.get("rater", []))


def _report_guessed_encoding(rows: Rows, mapping: TableMapping, log: ImportLog) -> None:
    quotable_columns = [
        rows.columns[name]
        for name in mapping.columns
        if not _is_confidential_column(name, mapping, log) and name not in mapping.private_columns
    ]
    if example := next((value for column in quotable_columns for value in column.values if not value.isascii()), None):
        log.add_warning(
            lambda: _(
                "The file is not in Unicode and was read as Western European text. If {example} looks "
                "wrong, name the file's encoding."
            ).format(example=quote_text(example)),
            "--encoding cp1250",
        )


def _drop_excluded_rows(rows: Rows, name: str, values: list[str], mapping: TableMapping, log: ImportLog) -> None:
    def format_reason(value: str) -> str:
        if _is_confidential_column(name, mapping, log):
            return _("an excluded rater")
        return _("{column} is {value}").format(column=quote_text(name), value=quote_text(value))

    def format_warning() -> str:
        message = _("Not every id that was to be excluded occurs in {column}. Check their spelling.")
        return message.format(column=quote_text(name))

    is_id_column = normalize_name(name) in map(normalize_name, mapping.id_columns)
    for value in dict.fromkeys(values):
        column = rows.columns[name]
        is_match = _match_id(column, value) if is_id_column else _match_answer(column, value)
        rows.drop_rows(is_match, partial(format_reason, value))
        if is_id_column and not is_match.any():
            log.add_warning(format_warning)


def _match_id(column: Column, text: str) -> Flags:
    """Return a mask of the cells equal to the id `text`. Case is ignored only if there is no exact match.

    Ids are compared as text, so "007" does not match "7".
    """
    if normalize_text(text) in column.values:
        return column.match_text(normalize_text(text))
    key = normalize_name(text)
    return column.match_predicate(lambda value: normalize_name(value) == key)


def _match_answer(column: Column, text: str) -> Flags:
    key = normalize_answer(text)
    return column.match_predicate(lambda value: normalize_answer(value) == key)


def _match_header_rows(rows: Rows, cells: dict[str, str], mapping: TableMapping) -> Flags:
    is_match = np.ones(len(rows.numbers), dtype=bool)
    # Answer columns have few distinct values, so comparing them first ends the search earliest.
    for name in (*mapping.answer_columns, *mapping.id_columns):
        if is_match.any():
            is_match &= _match_answer(rows.columns[name], cells[name])
    return is_match


def _find_extra_headers(rows: Rows, mapping: TableMapping) -> Flags:
    """Return a mask of the rows of question texts or units below the header: unique texts that are not answers."""
    is_header = np.zeros(len(rows.numbers), dtype=bool)
    labels = set(map(normalize_answer, mapping.stated_answers))
    for row in range(min(MAX_EXTRA_HEADER_ROWS, len(is_header) - 1)):
        texts = [rows.columns[name].get_text(row) for name in mapping.answer_columns]
        if (
            not any(texts)
            or parse_numbers(texts, None).values
            or any(text and (is_possible_answer(text) or normalize_answer(text) in labels) for text in texts)
        ):
            break
        columns = [rows.columns[name] for name in (*mapping.answer_columns, mapping.target[0])]
        if not all(_is_cell_unique_or_blank(column, row) for column in columns):
            break
        is_header[row] = True
    return is_header


def _find_summary_rows(rows: Rows, mapping: TableMapping) -> Flags:
    is_summary = np.zeros(len(rows.numbers), dtype=bool)
    columns = [rows.columns[name] for names in mapping.roles.values() for name in names]
    for row in range(len(is_summary))[-MAX_SUMMARY_ROWS:]:
        filled_columns = [column for column in columns if column.get_text(row)]
        summary_columns = [
            column for column in filled_columns if normalize_name(column.get_text(row)).rstrip(":") in SUMMARY_WORDS
        ]
        # "Total" may also be a surname or a course name, in which case it repeats.
        is_summary[row] = any(_is_cell_unique_or_blank(column, row) for column in summary_columns)
    return is_summary


def _is_cell_unique_or_blank(column: Column, row: int) -> bool:
    return not column.get_text(row) or np.count_nonzero(column.codes == column.codes[row]) == 1


def _drop_unidentified_rows(rows: Rows, names: list[str], mapping: TableMapping, log: ImportLog) -> None:
    is_blank = find_blank_rows(rows.columns[name] for name in names)
    is_rater = names == mapping.roles.get("rater")
    if is_rater and "source" in mapping.roles:
        source = rows.columns[mapping.roles["source"][0]]
        is_blank &= source.is_blank | ~find_blank_source_rows(is_blank, source.codes)
    if not is_blank.any():
        return
    answers = [rows.columns[name] for name in (*mapping.answer_columns, *mapping.question_columns)]
    is_unanswered = np.all([column.match_predicate(is_blank_answer) for column in answers], 0)
    is_unidentified = is_blank & ~is_unanswered
    # Dropping the rows of a named teacher without an id would silently remove that teacher.
    name_columns = mapping.name_columns if names == mapping.target else []
    is_named = any((is_unidentified & ~rows.columns[name].is_blank).any() for name in name_columns)
    exceeds_limit = is_unidentified.sum() > max(1, MAX_UNIDENTIFIED_SHARE * len(is_unidentified))
    if (exceeds_limit or is_named) and not mapping.drop_unidentified:
        problem = _build_missing_id_problem(names, is_rater, name_columns if is_named else [])
        log.problems.append(problem.with_cells(rows.get_cells(names[0], is_unidentified)))
    is_empty = is_blank & is_unanswered
    rows.drop_rows(is_empty, lambda: _("neither an answer nor {columns}").format(columns=format_list(names)))
    rows.drop_rows(is_unidentified[~is_empty], lambda: _("{columns} is blank").format(columns=format_list(names)), log)


def _build_missing_id_problem(names: list[str], is_rater: bool, name_columns: list[str]) -> ImportProblem:
    choices = [
        Choice(label=_("Leave these rows out"), change={"drop_unidentified": True}, option="--drop-unidentified")
    ]
    if is_rater:
        choices.append(Choice(label=_("Treat all ratings as anonymous"), change={"rater": None}, option="omit --rater"))
    if name_columns:
        option = f"{format_option('target', ['+'.join(name_columns)])}, and omit --target-name"
        change = {"target": name_columns, "target_name": []}
        choices.insert(0, Choice(label=_("Tell teachers apart by their names"), change=change, option=option))
    question = _("What about the rows in which {columns} is blank?").format(columns=format_list(names))
    message = _("Rows have a name but no id") if name_columns else _("Many rows have answers but no id")
    return build_question(message, _("Fill in the column in every row, or choose:"), question, choices)
