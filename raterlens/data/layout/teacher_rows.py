"""Joining of rows into sheets in a file with a row per respondent and teacher, as Explorance Blue exports it.

The answers about the course are repeated in a sheet's rows, or given once, possibly in a row without a teacher.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_question
from raterlens.data.table import Column, combine_codes, find_blank_rows, find_first_rows
from raterlens.language import _


def join_teacher_rows(rows: Rows, mapping: Mapping, grouping: ColumnGrouping, log: ImportLog) -> Rows:
    """Return `rows` with sheet codes, and with the answers about the course repeated for each teacher of a sheet.

    Rows are one sheet if they agree in the response id or rater, and in all facets but the target and department.
    A rater's rows are joined only if the mapping has questions about the course and their answers agree.
    """
    course_questions = [name for name, options in mapping.questions.items() if options.about == "course"]
    id_column = mapping.response_id or mapping.rater
    is_stated = bool(mapping.response_id and not mapping.item_column)
    if not (id_column and mapping.course and (course_questions or is_stated) and len(rows.numbers)):
        return rows
    targets = combine_codes([rows.columns[name].codes for name in mapping.target])
    items = rows.columns[mapping.item_column] if mapping.item_column else Column(np.zeros_like(targets), [""])
    sheets = _compute_sheet_codes(rows, mapping, id_column, combine_codes([targets, items.codes]))
    if len(find_first_rows(combine_codes([sheets, targets]))) == sheets.max() + 1:
        return rows

    keys = set(map(normalize_name, course_questions))
    is_course_item = items.match_predicate(lambda text: normalize_name(text) in keys)
    # By column, the groups of rows that must have the same answer.
    groups = {name: sheets for name in rows.columns if normalize_name(name) in keys}
    if mapping.score_column:
        cells = combine_codes([sheets, items.codes])
        groups[mapping.score_column] = np.where(is_course_item, cells, len(cells) + np.arange(len(cells)))
    sources, problems = {}, []
    for name, group_codes in groups.items():
        sources[name], is_conflict = _find_source_rows(rows.columns[name], group_codes, grouping)
        if is_conflict.any():
            is_score = name == mapping.score_column
            questions = items.take_rows(is_conflict).drop_unused().values if is_score else [name]
            problems.append(_build_conflict_problem(rows, name, is_conflict, questions, mapping))
    if problems and not mapping.response_id:
        log.add_warning(
            lambda: _(
                "A rater's answers about the course differ between its teachers, first in row {row}, so each row was "
                "read as a sheet of its own."
            ).format(row=problems[0].row)
        )
        return rows
    log.problems += problems
    columns = rows.columns | {name: rows.columns[name].take_rows(indices) for name, indices in sources.items()}
    rows = replace(rows, columns=columns, sheet_codes=sheets, course_questions=frozenset(keys))
    if mapping.item_column:
        return _repeat_course_items(rows, sheets, targets, is_course_item, mapping.item_column, mapping)
    is_redundant = _find_redundant_rows(rows, sheets, mapping)
    for name in (*mapping.items, *mapping.question_columns):
        if name not in groups and is_redundant.any():
            is_redundant &= ~grouping.find_filled_cells(rows.columns[name])
    rows.drop_rows(is_redundant, lambda: _("answers about the course, which were added to the teachers' rows"))
    return rows


def _compute_sheet_codes(rows: Rows, mapping: Mapping, id_column: str, cell_codes: Ints) -> Ints:
    """Return each row's sheet. Rows with equal ids and equal `cell_codes` (target and item) are different sheets."""
    names = filter(None, [id_column, mapping.rater, mapping.course, mapping.term, mapping.occasion, mapping.source])
    is_blank = rows.columns[id_column].is_blank
    anonymous: Ints = np.cumsum(is_blank, dtype=np.int64) * is_blank
    sheets = combine_codes([anonymous, *(rows.columns[name].codes for name in names)])
    repeats = pd.Series(cell_codes).groupby(combine_codes([sheets, cell_codes])).cumcount()
    return combine_codes([sheets, np.asarray(repeats, dtype=np.int64)])


def _find_source_rows(column: Column, group_codes: Ints, grouping: ColumnGrouping) -> tuple[Ints, Flags]:
    """Return for each row the first row of its group that has an answer, and a mask of the rows that contradict it."""
    is_filled = grouping.find_filled_cells(column)
    filled_rows = np.flatnonzero(is_filled)[::-1]
    first_rows = np.full(int(group_codes.max()) + 1, -1)
    # A no-answer code is passed on too, because it may be a valid answer to a number question.
    for candidates in (np.flatnonzero(~column.is_blank)[::-1], filled_rows):
        first_rows[group_codes[candidates]] = candidates
    sources = np.where(first_rows[group_codes] < 0, np.arange(len(group_codes)), first_rows[group_codes])
    return sources, is_filled & (column.codes != column.codes[sources])


def _find_redundant_rows(rows: Rows, sheets: Ints, mapping: Mapping) -> Flags:
    """Return a mask of the rows without a teacher in sheets that also have a row with a teacher."""
    is_unnamed = find_blank_rows(rows.columns[name] for name in (*mapping.target, *mapping.target_name))
    return is_unnamed & (np.bincount(sheets, ~is_unnamed)[sheets] > 0)


def _repeat_course_items(
    rows: Rows, sheets: Ints, targets: Ints, is_course_item: Flags, item_column: str, mapping: Mapping
) -> Rows:
    """Return the rows of a long-format file with a row for each course item and each teacher of its sheet."""
    is_redundant = _find_redundant_rows(rows, sheets, mapping)
    cells = pd.DataFrame({"sheet": sheets, "target": targets, "item": rows.columns[item_column].codes}).reset_index()
    answers = cells[is_course_item].drop_duplicates(["sheet", "item"]).drop(columns="target")
    teachers = cells[~is_redundant].drop_duplicates(["sheet", "target"]).drop(columns="item")
    pairs = answers.merge(teachers, on="sheet", suffixes=("", "_of_teacher"))
    pairs = pairs.merge(cells.rename(columns={"index": "existing"}), how="left")
    pairs = pairs[pairs["existing"].isna()]
    indices, teacher_indices = (np.concatenate([cells["index"], pairs[name]]) for name in ("index", "index_of_teacher"))
    order = np.argsort(indices, kind="stable")
    indices, teacher_indices = indices[order], teacher_indices[order]
    answer_columns = (item_column, mapping.score_column)
    repeated = replace(
        rows,
        columns={
            name: column.take_rows(indices if name in answer_columns else teacher_indices)
            for name, column in rows.columns.items()
        },
        origins={name: column.take_rows(indices) for name, column in rows.origins.items()},
        numbers=rows.numbers[indices],
        sheet_codes=sheets[indices],
        is_stacked=True,
    )
    is_replaced = is_redundant[teacher_indices] & is_course_item[indices]
    repeated.drop_rows(is_replaced, lambda: _("answers about the course, which were added to the teachers' rows"))
    return repeated


def _build_conflict_problem(
    rows: Rows, name: str, is_conflict: Flags, questions: list[str], mapping: Mapping
) -> ImportProblem:
    keys = set(map(normalize_name, questions))
    names = [question for question in mapping.questions if normalize_name(question) in keys]
    change = {"questions": {question: {"about": "teacher"} for question in names}}
    option = format_option("teacher-questions", names)
    choice = Choice(label=_("It is answered for each teacher"), change=change, option=option)
    message = _("The question {names} is about the course, but the rows of one sheet answer it differently")
    prompt = _("What is {name} about?").format(name=quote_text(names[0]))
    problem = build_question(
        message.format(names=format_list(names)), _("Correct the file, or choose:"), prompt, [choice]
    )
    if name in mapping.private_columns:
        rows = replace(rows, columns={name: Column(np.zeros(len(is_conflict), np.int8), [_("(hidden)")])})
    return problem.with_cells(rows.get_cells(name, is_conflict))
