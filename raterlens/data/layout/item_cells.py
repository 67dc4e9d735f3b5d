"""Location of each item's cells and of their ratings, in wide and long format."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.data.layout.rows import Rows
from raterlens.data.limits import MAX_CELLS, MAX_ITEMS, check_limit
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog, ImportProblem, quote_text
from raterlens.data.readers.header import find_name_indices
from raterlens.data.table import Column, combine_codes, find_first_rows
from raterlens.language import _


@dataclass(frozen=True)
class ItemCells:
    name: str
    column_name: str
    column: Column
    row_numbers: Ints
    ratings: Ints | slice  # the rating index of each cell
    origins: Column | None = None  # source column name per cell, if the item has several columns
    description: str = ""  # the question text, if the file has it separately from the column name


@dataclass(frozen=True)
class AnswerLayout:
    items: list[ItemCells]
    rating_indices: Ints
    first_row_indices: Ints  # per rating
    unscored: list[ItemCells]  # the other questions, including comments


def build_answer_layout(rows: Rows, mapping: Mapping, log: ImportLog) -> AnswerLayout:
    if mapping.item_column and mapping.score_column:
        return _build_long_layout(rows, mapping.item_column, mapping.score_column, mapping, log)
    items, unscored = (
        [_get_column_cells(rows, name, slice(None)) for name in names]
        for names in (mapping.items, mapping.unscored_questions)
    )
    row_indices = np.arange(len(rows.numbers))
    return AnswerLayout(items, row_indices, row_indices, unscored)


def _get_column_cells(rows: Rows, name: str, ratings: Ints | slice) -> ItemCells:
    column, description = rows.columns[name], rows.descriptions[name]
    return ItemCells(name, name, column, rows.numbers, ratings, rows.origins.get(name), description)


def _build_long_layout(
    rows: Rows, item_column: str, score_column: str, mapping: Mapping, log: ImportLog
) -> AnswerLayout:
    item_indices, names = _factorize_items(rows.columns[item_column])
    # An unscored question is a column of its own, or else a value of the item column.
    unscored_items = [name for name in mapping.unscored_questions if name not in rows.columns]
    if mapping.items or unscored_items:
        unscored_indices = find_name_indices(unscored_items, names, "item").values()
        chosen = mapping.items or [name for index, name in enumerate(names) if index not in unscored_indices]
        chosen = [*chosen, *unscored_items]
        index_map = np.full(len(names), -1)
        index_map[list(find_name_indices(chosen, names, "item").values())] = range(len(chosen))
        item_indices, names = index_map[item_indices], chosen
        rows.drop_rows(item_indices < 0, lambda: _("an item that was not chosen"))
        item_indices = item_indices[item_indices >= 0]
    item_count = len(names) - len(unscored_items)
    check_limit(item_count, MAX_ITEMS, "items")

    sheet_codes = combine_codes([rows.columns[name].codes for name in mapping.id_columns if name != item_column])
    rating_indices = _compute_rating_indices(sheet_codes, item_indices, names, rows, item_column, log)
    first_rows = find_first_rows(rating_indices)
    check_limit(len(first_rows) * len(names), MAX_CELLS, "cells")
    order = np.argsort(item_indices.astype(np.int16), kind="stable")
    by_item = np.split(order, np.cumsum(np.bincount(item_indices))[:-1])
    scores, origins = rows.columns[score_column], rows.origins.get(score_column)
    description = f"{score_column}; {rows.descriptions[score_column]}"
    items = []
    for name, indices in zip(names, by_item, strict=True):
        # The comments among the values would slow down the parsing of every item.
        column = scores.take_rows(indices).drop_unused() if unscored_items else scores.take_rows(indices)
        cells = (column, rows.numbers[indices], rating_indices[indices])
        items.append(ItemCells(name, score_column, *cells, origins and origins.take_rows(indices), description))
    columns = [
        _get_column_cells(rows, name, rating_indices) for name in mapping.unscored_questions if name in rows.columns
    ]
    return AnswerLayout(items[:item_count], rating_indices, first_rows, items[item_count:] + columns)


def get_item_names(column: Column) -> list[str]:
    """Return the distinct item names in the item column of a long-format file."""
    used_codes = np.flatnonzero(column.counts).tolist()
    names = [column.value_labels.get(column.values[code], column.values[code]) for code in used_codes]
    return list({normalize_name(name): name for name in names}.values())


def _factorize_items(column: Column) -> tuple[Ints, list[str]]:
    """Return each row's item index and the item names in order of first appearance, compared by `normalize_name`."""
    code_map, _ = pd.factorize(np.array([normalize_name(value) for value in column.values], dtype=object))
    item_indices = combine_codes([code_map[column.codes]])
    texts = map(column.get_text, find_first_rows(item_indices))
    return item_indices, [column.value_labels.get(text, text) for text in texts]


def _compute_rating_indices(
    sheet_codes: Ints, item_indices: Ints, names: list[str], rows: Rows, item_column: str, log: ImportLog
) -> Ints:
    """Return each row's rating index. Rows with equal ids form one rating, unless an item repeats among them."""
    cell_codes = sheet_codes * len(names) + item_indices
    if (np.diff(np.sort(cell_codes)) > 0).all():
        return sheet_codes
    by_cell = pd.Series(cell_codes).groupby(cell_codes)
    repeat_indices, repeat_counts = by_cell.cumcount().to_numpy(), by_cell.transform("size")
    # The nth answers to all items form the nth rating only if all items have the same number of answers.
    is_surplus = repeat_indices >= repeat_counts.groupby(sheet_codes).transform("min").to_numpy()
    if is_surplus.any():
        name = names[item_indices[is_surplus.argmax()]]
        message = _("The item {item} has more answers than others under the same ids").format(item=quote_text(name))
        remedy = _("Map the column that tells these ratings apart, or remove the extra rows.")
        problem = ImportProblem(message=message, remedy=remedy, option="--rater, --occasion, --course or --response-id")
        log.problems.append(problem.with_cells(rows.get_cells(item_column, is_surplus)))
    elif len(names) > 1:
        row_number = rows.numbers[(repeat_indices > 0).argmax()]
        log.add_warning(
            lambda: _(
                "Items recur under the same ids, first in row {row}. The answers "
                "were joined into ratings in the order of the file; map an occasion or a response "
                "id if that order means nothing."
            ).format(row=row_number)
        )
    return combine_codes([sheet_codes, repeat_indices.astype(np.int64)])
