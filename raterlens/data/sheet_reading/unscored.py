"""Parsing of the answers to bipolar, choice, number and background questions."""

from dataclasses import replace

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.answers.offsets import Range
from raterlens.data.cells import is_blank_answer, normalize_answer, normalize_name, parse_number
from raterlens.data.covariates.background import reduce_to_ratings
from raterlens.data.covariates.covariate_columns import BackgroundColumn
from raterlens.data.layout.item_cells import AnswerLayout, ItemCells
from raterlens.data.layout.rows import Rows
from raterlens.data.lexicon.answer_labels import is_no_answer_label, parse_coded_answer
from raterlens.data.limits import MAX_CATEGORIES, MAX_CATEGORY_NUMBER, MAX_LEVELS
from raterlens.data.mapping.question_mapping import QuestionOptions
from raterlens.data.mapping.ratings_mapping import ItemOptions, Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_entry_choice, build_question
from raterlens.data.ratings import Covariate
from raterlens.data.table import Column
from raterlens.language import _
from raterlens.number_formats import format_number

# A bipolar question without stated categories has the items' range if this share of its answers is within it.
MIN_SHARE_IN_ITEM_RANGE = 0.9
# Smaller answers to a number question, such as 9 hours, are not suspected of being no-answer codes.
MIN_SUSPECTED_NUMBER = 66
# Respondents type numbers in many invalid ways, which a single choice should be able to declare as no answer.
MAX_MISSING_TEXT_COUNT = 1_000


def read_unscored(layout: AnswerLayout, mapping: Mapping, item_range: Range | None, log: ImportLog) -> list[Covariate]:
    """Return the answers to each unscored question except comments, with one value per rating, and log bad cells.

    `item_range` spans the numbers of all items, or is None if that is unknown.
    """
    questions = []
    for cells in layout.unscored:
        options = mapping.questions[cells.name]
        if options.kind == "comment":
            continue
        rows = _build_question_rows(cells, options, mapping)
        if options.kind == "bipolar" or (options.categories and options.kind != "number"):
            question = _read_categories(cells.name, rows, options, item_range, log)
        else:
            question = _read_open_values(cells.name, rows, options, mapping, log)
        values = reduce_to_ratings(question, rows, cells.ratings, len(layout.first_row_indices), log)
        questions.append(replace(question, values=values))
    return questions


def _build_question_rows(cells: ItemCells, options: QuestionOptions, mapping: Mapping) -> Rows:
    """Return a table of the question's recoded cells, in which each cell without an answer is blank."""
    overrides = mapping.item_options.get(cells.name, ItemOptions())
    recode = {normalize_answer(text): answer for text, answer in overrides.recode.items()}
    own_codes = mapping.get_missing_codes(cells.name) | set(map(normalize_answer, overrides.missing))
    valid = mapping.get_confirmed_values(cells.name) | set(map(normalize_answer, options.labels)) - {""}
    valid |= set(map(str, options.categories))
    # A code of the whole file, such as 0, may be a valid number. `BackgroundColumn` decides that.
    file_codes = set() if options.kind == "number" else set(map(normalize_answer, mapping.missing))
    column = cells.column

    def clean_text(text: str) -> str:
        text = recode.get(normalize_answer(text), text)
        label, coded = column.value_labels.get(text) or text, parse_coded_answer(text)
        keys = set(map(normalize_answer, (text, label, *([str(coded.number), coded.label or text] if coded else []))))
        is_missing = text in column.declared_missing or keys & file_codes or any(map(is_no_answer_label, keys))
        return "" if keys & own_codes or (is_missing and not keys & valid) else text

    cleaned = Column.from_codes(column.codes, list(map(clean_text, column.values)))
    origins = cells.origins or Column(np.zeros(len(column.codes), np.int8), [cells.column_name])
    cleaned = replace(cleaned, value_labels=column.value_labels)
    return Rows({cells.name: cleaned}, cells.row_numbers, origins={cells.name: origins})


def _read_open_values(name: str, rows: Rows, options: QuestionOptions, mapping: Mapping, log: ImportLog) -> Covariate:
    """Parse a question without stated categories as numbers, or as the categories that occur."""
    change: dict[str, object] = {"categorical": [name]} if options.kind == "choice" else {}
    if options.kind == "number":
        codes = [code for code in mapping.missing if normalize_answer(code) != "0"]
        usual = set(map(str, range(MIN_SUSPECTED_NUMBER))).difference(map(normalize_answer, codes))
        change = {"missing": codes, "column_values": {name: [*usual, *mapping.get_confirmed_values(name)]}}
    column = BackgroundColumn(name, rows, mapping.model_copy(update=change), log, MAX_MISSING_TEXT_COUNT)
    if options.kind == "number":
        return Covariate(name, column.read_numeric_values())
    if options.kind == "choice" and len(set(map(normalize_name, column.counts))) > MAX_LEVELS:
        # No cell is quoted, because such a column may contain comments.
        message = _("The question {name} has {count} different answers, but a choice has at most {limit}")
        message = message.format(name=quote_text(name), count=format_number(len(column.counts)), limit=MAX_LEVELS)
        log.problems.append(ImportProblem(message=message, remedy=_("Read it as comments, or leave it out.")))
        return Covariate(name, np.full(len(rows.numbers), np.nan))
    return column.read_covariate()


def _read_categories(
    name: str, rows: Rows, options: QuestionOptions, item_range: Range | None, log: ImportLog
) -> Covariate:
    """Parse a question whose answers are numbered categories, given as numbers or labels."""
    column = rows.columns[name]
    by_label = {normalize_answer(label): number for number, label in options.categories.items() if label}
    numbers = np.array([_parse_category(text, column, by_label) for text in column.values], dtype=float)
    categories = list(options.categories) or _infer_categories(numbers[column.codes], item_range)
    is_valid = np.isin(numbers, categories)
    if invalid_codes := [code for code in np.flatnonzero(~is_valid & (column.counts > 0)) if column.values[code]]:
        texts = [column.values[code] for code in invalid_codes]
        problem = _build_invalid_answer_problem(name, texts, [*categories, *numbers[invalid_codes]], options)
        log.problems.append(problem.with_cells(rows.get_cells(name, np.isin(column.codes, invalid_codes))))
    values = np.where(is_valid, numbers, np.nan)[column.codes]
    if options.kind != "choice":
        return Covariate(name, values)
    levels = tuple(label or str(number) for number, label in options.categories.items())
    return Covariate(name, values - categories[0], levels)


def _parse_category(text: str, column: Column, by_label: dict[str, int]) -> float | None:
    coded = parse_coded_answer(text)
    for label in (text, column.value_labels.get(text, ""), coded.label if coded else ""):
        if (number := by_label.get(normalize_answer(label))) is not None:
            return number
    return None if is_blank_answer(text) else coded.number if coded else parse_number(text)


def _infer_categories(numbers: Floats, item_range: Range | None) -> list[int]:
    """Return the items' categories if they cover most of `numbers`, and else the consecutive ones around the median."""
    integers = numbers[(numbers % 1 == 0) & (abs(numbers) <= MAX_CATEGORY_NUMBER)].astype(np.int64)
    if not len(integers):
        return []
    low, high = item_range or (1, 0)
    if np.mean((low <= integers) & (integers <= high)) >= MIN_SHARE_IN_ITEM_RANGE:
        return list(range(low, high + 1))
    distinct = np.unique(integers)
    # In a small file, one category between two others may be unobserved.
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > 2) + 1)
    longest = max(runs, key=lambda run: np.isin(integers, run).sum())
    return list(range(longest[0], longest[-1] + 1))[:MAX_CATEGORIES]


def _build_invalid_answer_problem(
    name: str, texts: list[str], numbers: list[float], options: QuestionOptions
) -> ImportProblem:
    """Return the problem for the invalid `texts`. `numbers` are the valid categories and those of `texts`, or NaN."""
    choices = []
    if len(texts) <= MAX_MISSING_TEXT_COUNT:
        label = _("Read {values} as missing").format(values=format_list(texts))
        choices.append(build_entry_choice(label, "column_missing", name, texts))
    if all(number % 1 == 0 for number in numbers):
        low, high = int(min(numbers)), int(max(numbers))
        if not options.labels and 0 < high - low < MAX_CATEGORIES and max(-low, high) <= MAX_CATEGORY_NUMBER:
            label = _("The answers run from {low} to {high}").format(low=low, high=high)
            option = format_option("question-range", [f"{low}..{high}"], name)
            choices.append(
                Choice(label=label, change={"questions": {name: {"scale_range": [low, high]}}}, option=option)
            )
    elif options.kind == "choice" and not options.scale_range and len(options.labels) + len(texts) <= MAX_LEVELS:
        labels = [*options.labels, *{normalize_answer(text): text for text in texts}.values()]
        change, option = {"questions": {name: {"labels": labels}}}, format_option("question-labels", labels, name)
        choices.append(Choice(label=_("They are further answers to choose from"), change=change, option=option))
    message = _("The question {name} has answers that are none of its categories: {values}")
    message = message.format(name=quote_text(name), values=format_list(texts))
    remedy = _("Correct the file, list the question's labels in order, or choose:")
    return build_question(message, remedy, _("How is the column to be read?"), choices)
