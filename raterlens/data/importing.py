"""The import pipeline from a file or data frame to `Ratings`. It stores nothing, so it also serves as a dry run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.answer_sheets import read_sheets
from raterlens.data.answers.answer_questions import find_answer_problems
from raterlens.data.answers.item_answers import NO_NUMBER, ItemAnswers, build_number_matrix, read_answers
from raterlens.data.answers.label_direction import ItemDirections, resolve_directions
from raterlens.data.answers.offsets import Range, compute_mean
from raterlens.data.answers.ranges import find_ranges
from raterlens.data.answers.reverse_coded_items import find_reversal_problems
from raterlens.data.cells import normalize_name
from raterlens.data.covariates.background import check_enrolment, read_covariates_and_enrolment
from raterlens.data.identifiers import get_id_warnings
from raterlens.data.identity.identities import identify_ratings
from raterlens.data.layout.item_cells import AnswerLayout, build_answer_layout
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportFailed, ImportLog, format_list, quote_text
from raterlens.data.ratings import MISSING, Covariate, Item, Ratings
from raterlens.data.readers.files import open_table
from raterlens.data.readers.frame import FrameTable
from raterlens.data.readers.header import find_name_indices
from raterlens.data.readers.header_names import add_teacher_columns
from raterlens.data.report import CovariateSummary, ImportedRatings, ImportReport, ItemImportSummary
from raterlens.data.sheet_reading.comment_cells import build_comments, read_comment_cells
from raterlens.data.sheet_reading.offering_details import read_offering_details
from raterlens.data.sheet_reading.unscored import read_unscored
from raterlens.data.sheets.distributions import compute_question_distributions
from raterlens.data.source_ids import assign_source_ids
from raterlens.data.table import Table, combine_codes, find_first_rows
from raterlens.language import _


def read_ratings(
    path: Path | str,
    mapping: Mapping,
    confidential: bool = False,
    known: Ratings | None = None,
    *,
    defer_identities: bool = False,
) -> ImportedRatings:
    """Import ratings from a CSV, TSV, workbook or SPSS file.

    Parameters
    ----------
    path
        The input file. Its format is detected from its content.
    mapping
        The roles of the columns and the coding of the answers.
    confidential
        Whether to omit rater ids from the report's warnings.
    known
        The ratings that the file will be appended to. The file's targets and terms are checked against them.
    defer_identities
        Whether to keep targets and terms as the file spells them, without questions, so that `raterlens.batches` can
        resolve them for many files at once.

    Returns
    -------
    ImportedRatings
        The ratings of all items, the import report, the item names of each scale, the comments, and the details of
        the offerings.

    Raises
    ------
    ImportFailed
        If the file is invalid or ambiguous. The exception lists all problems that were detected.
    """
    return _import_table(open_table(Path(path), mapping), mapping, ImportLog(confidential), known, defer_identities)


def ratings_from_frame(frame: pd.DataFrame, mapping: Mapping) -> ImportedRatings:
    """Import ratings from a data frame, with the same validation as `read_ratings`.

    Parameters
    ----------
    frame
        The input table. In messages, its column names are row 1 and its first row is row 2.
    mapping
        The roles of the columns and the coding of the answers.

    Returns
    -------
    ImportedRatings
        The ratings of all items, the import report, and the item names of each scale.

    Raises
    ------
    ImportFailed
        If the table is invalid or ambiguous. The exception lists all problems that were detected.
    """
    return _import_table(add_teacher_columns(FrameTable(frame)), mapping, ImportLog())


def _import_table(
    table: Table, mapping: Mapping, log: ImportLog, known: Ratings | None = None, defer_identities: bool = False
) -> ImportedRatings:
    rows, mapping = read_sheets(table, mapping, log)
    if not len(rows.numbers):
        raise _build_no_ratings_error(rows, log)
    layout = build_answer_layout(rows, mapping, log)
    mapping = _resolve_item_names(mapping, [cells.name for cells in layout.items])
    all_items = [read_answers(cells, mapping.get_item_options(cells.name)) for cells in layout.items]
    problem_count = len(log.problems)
    log.problems += find_answer_problems(all_items)
    items = [item for item in all_items if item.counts]
    numbers = build_number_matrix(items, len(layout.first_row_indices))
    targets = combine_codes([rows.columns[name].codes[layout.first_row_indices] for name in mapping.target])
    directions = resolve_directions(items, mapping, log)
    ranges = find_ranges(items, numbers, targets, directions.reversed_items, mapping, log)
    are_numbers_valid = len(log.problems) == problem_count
    ends = [end for endpoints in ranges.values() for end in endpoints]
    unscored = read_unscored(layout, mapping, (min(ends), max(ends)) if ends else None, log)
    comment_cells = read_comment_cells(layout, mapping, log)
    covariates, enrolment = read_covariates_and_enrolment(rows, layout, unscored, mapping, log)
    is_answered = (numbers != NO_NUMBER).any(axis=1)
    if is_answered.any():
        for question in unscored:
            is_answered |= ~np.isnan(question.values)
        for cells in comment_cells:
            is_answered[cells.rating_indices] = True
    first_rows = layout.first_row_indices[is_answered]
    identities = identify_ratings(rows, first_rows, mapping, log, known, defer_identities)
    if are_numbers_valid:
        log.problems += find_reversal_problems(items, numbers, directions, mapping)
    log.raise_for_problems()

    all_rows = replace(rows)  # `first_rows` indexes the rows before the next exclusion
    rows.drop_rows(~is_answered[layout.rating_indices], lambda: _("no answer to any item"))
    if not is_answered.any():
        raise _build_no_ratings_error(rows, log)
    scored_items = tuple(_build_item(item.name, ranges[item.name], directions) for item in items)
    answers = _compute_category_indices(numbers, scored_items, directions.low_is_best).compress(is_answered, axis=0)
    ratings = Ratings(
        answers.astype(np.int32),
        scored_items,
        identities.facets["target"],
        covariates=tuple(covariate.subset(is_answered) for covariate in covariates),
        enrolment=None if enrolment is None else enrolment[is_answered],
        term_order=identities.term_order,
        unscored=tuple(question.subset(is_answered) for question in unscored if not np.isnan(question.values).all()),
    )
    ratings = _assign_sheets(assign_source_ids(ratings.with_facets(identities.facets)), all_rows, first_rows, layout)
    comments = build_comments(comment_cells, is_answered, ratings)
    offerings = read_offering_details(all_rows, first_rows, ratings, mapping, log)

    _report_item_warnings(all_items, log)
    check_enrolment(ratings, log)
    for role, facet in ratings.facets.items():
        log.warnings += get_id_warnings(role, facet, should_hide_ids=log.confidential and role == "rater")
    scales = {scale: tuple(n for n in names if n in ranges) for scale, names in mapping.scales.items()}
    report = _build_report(ratings, items, directions, rows, log)
    if mapping.questions and report.sheets != ratings.size:
        # The rows of a sheet repeat its answers about the course. A mapping without questions reports means per rating.
        distributions = compute_question_distributions(ratings)
        report.item_means = {name: distributions[name].mean or 0.0 for name in report.item_means}
    report.comments = dict.fromkeys(mapping.comment_questions, 0) | Counter(comment.question for comment in comments)
    scales = {scale: names for scale, names in scales.items() if names}
    return ImportedRatings(ratings, report, scales, comments, offerings)


def _assign_sheets(ratings: Ratings, rows: Rows, first_rows: Ints, layout: AnswerLayout) -> Ratings:
    """Return `ratings` with sheet numbers from 1, and with the questions that its sheets answer per teacher."""
    if rows.sheet_codes is None:
        return replace(ratings, sheet_numbers=ratings.get_sheet_numbers())
    names = [cells.name for cells in (*layout.items, *layout.unscored)]
    return replace(
        ratings,
        sheet_numbers=combine_codes([rows.sheet_codes[first_rows]]) + 1,
        teacher_questions=tuple(name for name in names if normalize_name(name) not in rows.course_questions),
    )


def _resolve_item_names(mapping: Mapping, items: list[str]) -> Mapping:
    """Return `mapping` with its item references spelled as in `items`. Raise `ImportFailed` for an unknown item."""

    def resolve_names(names: Iterable[str], known: list[str] = items) -> list[str]:
        return [known[index] for index in find_name_indices(list(names), known, "item").values()]

    option_names = resolve_names(mapping.item_options, [*items, *mapping.unscored_questions])

    # `keep_direction` only confirms items, so it may name an item that is no longer mapped.
    keep_direction_keys = set(map(normalize_name, mapping.keep_direction))
    return mapping.model_copy(
        update={
            "reverse": resolve_names(mapping.reverse),
            "keep_direction": [name for name in items if normalize_name(name) in keep_direction_keys],
            "scales": {scale: resolve_names(names) for scale, names in mapping.scales.items()},
            "item_options": dict(zip(option_names, mapping.item_options.values(), strict=True)),
        }
    )


def _build_item(name: str, scale_range: Range, directions: ItemDirections) -> Item:
    scores = tuple(map(float, range(scale_range[0], scale_range[1] + 1)))
    return Item(name, scores[::-1] if directions.low_is_best else scores, name in directions.reversed_items)


def _compute_category_indices(numbers: Ints, items: Sequence[Item], low_is_best: bool) -> Ints:
    answers = np.empty_like(numbers, dtype=np.int8)
    for item, item_numbers, categories in zip(items, numbers.T, answers.T, strict=True):
        is_descending = low_is_best != item.reversed
        categories[:] = int(max(item.scores)) - item_numbers if is_descending else item_numbers - int(min(item.scores))
        categories[item_numbers == NO_NUMBER] = MISSING
    return np.ascontiguousarray(answers)


def _report_item_warnings(items: Sequence[ItemAnswers], log: ImportLog) -> None:
    if names := [item.name for item in items if not item.counts]:
        log.add_warning(lambda: _("Left out the items that nobody answered: {items}.").format(items=format_list(names)))
    if example := next((item.coded_example for item in items if item.coded_example), None):
        log.add_warning(
            lambda: _(
                "Answers such as {example} were read by the number in them. If the numbers do not "
                "follow the order of the categories, list the answers from worst to best."
            ).format(example=quote_text(example)),
            "--labels",
        )


def _build_report(
    ratings: Ratings, items: Sequence[ItemAnswers], directions: ItemDirections, rows: Rows, log: ImportLog
) -> ImportReport:
    enrolment = None if ratings.enrolment is None else Covariate("", ratings.enrolment)
    sheet_rows = find_first_rows(ratings.get_sheet_numbers() - 1)
    return ImportReport(
        ratings=ratings.size,
        targets=ratings.target.size,
        raters=ratings.rater.size if ratings.rater else None,
        answers=sum(item.counts.total() for item in items),
        item_means={item.name: compute_mean(item.counts) for item in items},
        items={
            item.name: ItemImportSummary(
                lowest=int(min(item.scores)),
                highest=int(max(item.scores)),
                reversed=item.reversed,
                missing=ratings.size - item_answers.counts.total(),
            )
            for item, item_answers in zip(ratings.items, items, strict=True)
        },
        labelled_best=directions.labelled_best,
        no_answer_codes=dict(sorted(sum((item.no_answer_counts for item in items), Counter[str]()).items())),
        covariates={covariate.name: CovariateSummary.from_covariate(covariate) for covariate in ratings.covariates},
        enrolment=enrolment and CovariateSummary.from_covariate(enrolment),
        sheets=len(sheet_rows),
        unscored={
            question.name: CovariateSummary.from_covariate(
                question if question.name in ratings.teacher_questions else question.subset(sheet_rows)
            )
            for question in ratings.unscored
        },
        teacher_questions=list(ratings.teacher_questions),
        columns=rows.file_columns,
        rows=rows.count_rows(),
        warnings=list(dict.fromkeys(log.warnings)),
    )


def _build_no_ratings_error(rows: Rows, log: ImportLog) -> ImportFailed:
    return rows.build_empty_table_error(_("The file has no ratings. Its rows are: {reasons}"), log)
