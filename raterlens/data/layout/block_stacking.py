"""Reshaping of repeated column blocks into one row per block."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from raterlens.arrays import Flags
from raterlens.data.cells import is_blank_answer, normalize_answer, normalize_name
from raterlens.data.layout.group_resolution import RATER_COLUMN
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.rows import Rows
from raterlens.data.layout.teams import build_block_target_columns
from raterlens.data.lexicon.answer_labels import is_empty_comment
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog
from raterlens.data.table import Column, combine_codes, concatenate_columns, find_blank_rows
from raterlens.language import _


def stack_blocks(rows: Rows, mapping: Mapping, grouping: ColumnGrouping, log: ImportLog) -> tuple[Rows, Mapping]:
    """Return one row per input row and block, and the adapted mapping. Columns outside the blocks are repeated."""
    groups = {name: group.columns for name, group in grouping.groups.items() if group.kind == "block"}
    indices = sorted({index for columns in groups.values() for index in columns})
    row_count = len(rows.numbers)
    blank = Column(np.zeros(row_count, np.int8), [""])
    blocks = {
        name: [rows.columns[columns[index]] if index in columns else blank for index in indices]
        for name, columns in groups.items()
    }
    if grouping.rater_names:
        blocks[RATER_COLUMN] = [Column(blank.codes, [grouping.rater_names[index]]) for index in indices]
    if grouping.further_targets:
        blocks |= build_block_target_columns(rows, mapping, grouping, indices, log)
        mapping = mapping.model_copy(update={"target": mapping.target[:1], "target_name": mapping.target_name[:1]})

    is_kept = np.zeros((len(indices), row_count), dtype=bool)
    block_items = [name for name in mapping.answer_columns if name in blocks]
    block_questions = [name for name in mapping.question_columns if name in blocks]
    codes = set(map(normalize_answer, mapping.missing))
    for name in (*block_items, *block_questions):
        is_empty = partial(is_empty_comment if name in mapping.comment_questions else _is_empty_answer, codes=codes)
        is_kept |= [~column.match_predicate(is_empty) for column in blocks[name]]
    # A named teacher receives the course-level answers, even if that teacher's block is empty.
    for name in filter(blocks.__contains__, mapping.target):
        is_kept |= [~column.is_blank for column in blocks[name]]
    is_kept[0] |= ~is_kept.any(axis=0)  # keep at least one block per row, so that the row counts sum to the total
    row_indices, block_indices = np.nonzero(is_kept.T)

    shared_names = [
        name for name in rows.columns if name in (*mapping.columns, *mapping.questions) and name not in blocks
    ]
    columns = {name: rows.columns[name].take_rows(row_indices) for name in shared_names}
    if grouping.block_role == "rater":
        # Each rater's block is a sheet, so a comment outside the blocks would be returned once per rater.
        is_repeated = np.diff(row_indices, prepend=-1) == 0
        for name in filter(shared_names.__contains__, mapping.comment_questions):
            comment_rows = np.where(is_repeated, row_count, row_indices)
            columns[name] = concatenate_columns([rows.columns[name], blank]).take_rows(comment_rows)
    for name, members in blocks.items():
        columns[name] = concatenate_columns(members).take_rows(block_indices * row_count + row_indices)
    origins = {name: column.take_rows(row_indices) for name, column in rows.origins.items()}
    for name, sources in groups.items():
        origins[name] = Column(block_indices, [sources.get(index, name) for index in indices])
    stacked = replace(rows, columns=columns, numbers=rows.numbers[row_indices], origins=origins, is_stacked=True)
    if grouping.block_role == "target":
        # Blocks about different courses or occasions are different sheets.
        roles = [names[0] for role, names in mapping.roles.items() if role not in ("target", "department")]
        stacked.sheet_codes = combine_codes([row_indices, *(columns[name].codes for name in roles)])
        stacked.course_questions = frozenset(map(normalize_name, shared_names))
    # A duplicate block would count the course-level answers twice, and without rater ids it would count as another
    # rater.
    if grouping.block_role == "target" and (not mapping.rater or block_items != mapping.answer_columns):
        _drop_repeated_targets(stacked, mapping, grouping, [*block_items, *block_questions], log)
    return stacked, mapping


def _is_empty_answer(text: str, codes: Collection[str]) -> bool:
    return is_blank_answer(text) or normalize_answer(text) in codes


def _drop_repeated_targets(
    rows: Rows, mapping: Mapping, grouping: ColumnGrouping, block_items: list[str], log: ImportLog
) -> None:
    """Drop all but the first answered block of a sheet that has several blocks for one target and course."""
    ids = combine_codes([rows.numbers, *(rows.columns[name].codes for name in mapping.id_columns)])
    is_answered = np.zeros(len(ids), dtype=bool)
    for name in block_items:
        is_answered |= grouping.find_filled_cells(rows.columns[name])
    order = np.argsort(~is_answered, kind="stable")
    is_repeated: Flags = np.zeros(len(ids), dtype=bool)
    is_repeated[order] = pd.Series(ids[order]).duplicated()
    is_repeated &= ~find_blank_rows(rows.columns[name] for name in mapping.target)
    rows.drop_rows(is_repeated, lambda: _("a second block about the same teacher"), log)
