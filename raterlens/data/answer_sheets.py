"""Conversion of any supported layout to rows that a standard wide- or long-format mapping describes.

Logic that depends on the layout or the survey tool belongs here rather than in the proposal, so that the CLI, the
API and the web interface give the same result.
"""

from raterlens.data.cells import normalize_answer, normalize_name
from raterlens.data.layout.aggregates import find_aggregate
from raterlens.data.layout.block_stacking import stack_blocks
from raterlens.data.layout.column_groups import find_grouping
from raterlens.data.layout.duplicate_columns import merge_duplicate_columns
from raterlens.data.layout.group_resolution import RATER_COLUMN, rename_columns, resolve_groups
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.item_cells import get_item_names
from raterlens.data.layout.question_changes import (
    drop_absent_columns,
    find_absent_columns,
    find_new_columns,
    report_new_columns,
    report_unused_columns,
)
from raterlens.data.layout.row_reading import read_data_rows, select_rows
from raterlens.data.layout.rows import Rows
from raterlens.data.layout.teacher_rows import join_teacher_rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog
from raterlens.data.proposal.mapping_proposal import propose_mapping
from raterlens.data.readers.head import TableHead
from raterlens.data.readers.header import find_header
from raterlens.data.table import Table
from raterlens.language import _

# With fewer rows, a covariate or enrolment column can resemble a count column by chance.
MIN_ROWS_TO_OVERRIDE_MAPPING = 20


def read_sheets(table: Table, mapping: Mapping, log: ImportLog) -> tuple[Rows, Mapping]:
    """Return the data rows of `table` in wide or long format, and `mapping` adapted to their columns."""
    head = TableHead(table, find_header(table.head, mapping.columns))
    mapping = _apply_export_rules(mapping, head, log)
    grouping = find_grouping(head, mapping)
    file_columns = list(dict.fromkeys([*head.names, *grouping.groups]))
    if mapping.is_saved or mapping.known_columns or mapping.added_items:
        mapping = _adapt_mapping_to_columns(mapping, head, grouping, file_columns, log)
    _reject_aggregate(mapping, head)
    resolution = resolve_groups(mapping, grouping, head, log)
    mapping, grouping = resolution.mapping, resolution.grouping

    rows = _read_columns(head, mapping, grouping, log)
    first_columns = {name: next(iter(group.columns.values())) for name, group in grouping.groups.items()}
    rows.descriptions |= {name: rows.descriptions[column] for name, column in first_columns.items()}
    if mapping.item_column:
        for name in mapping.unscored_questions:
            for column in head.find_columns([name]):
                rows.columns[name], rows.descriptions[name] = rows.columns[column], rows.descriptions[column]
    merge_duplicate_columns(rows, grouping, mapping.private_columns, log)
    if grouping.block_role:
        rows, mapping = stack_blocks(rows, mapping, grouping, log)
    if grouping.block_role != "target":
        rows = join_teacher_rows(rows, mapping, grouping, log)
    select_rows(rows, mapping, log)
    rows.file_columns = file_columns
    if mapping.item_column:
        items = get_item_names(rows.columns[mapping.item_column])
        rows.file_columns += items
        mapping = _adapt_mapping_to_long_items(mapping, items, rows, log)
    return rows, mapping


def _apply_export_rules(mapping: Mapping, head: TableHead, log: ImportLog) -> Mapping:
    """Return `mapping` with the survey tool's no-answer codes and test-response filters, unless it overrides them."""
    if not (export := head.export_format):
        return mapping
    # The direction of a recognised questionnaire has been confirmed.
    if export.is_low_usually_best and not (mapping.low_is_best or mapping.labels or mapping.questionnaire):
        log.add_warning(
            lambda: _("The highest number was read as the best, but in {tool} that is often 1.").format(
                tool=export.name
            ),
            "--low-is-best",
        )
    categories: list[int | str] = [*mapping.not_missing]
    for options in mapping.all_item_options:
        low, high = options.scale_range or (1, 0)
        categories += [*range(low, high + 1), *options.labels]
    stated = {normalize_answer(str(category)) for category in categories}
    mapped = set(map(normalize_name, mapping.columns))
    test_filters = {name: values for name, values in export.exclude.items() if head.find_columns([name])}
    test_filters = {name: values for name, values in test_filters.items() if normalize_name(name) not in mapped}
    missing = [code for code in export.missing if code not in stated]
    return mapping.changed({"missing": missing, "exclude": test_filters | mapping.exclude})


def _adapt_mapping_to_columns(
    mapping: Mapping, head: TableHead, grouping: ColumnGrouping, file_columns: list[str], log: ImportLog
) -> Mapping:
    optional = [*mapping.covariate_columns, *filter(None, [mapping.enrolment]), *mapping.exclude]
    optional += [*mapping.detail_columns, *([] if mapping.rater_columns else mapping.question_columns)]
    answer_columns = [] if mapping.score_column else mapping.answer_columns
    expected = [name for name in optional if name not in mapping.id_columns] + answer_columns
    used_names = [*mapping.columns, *grouping.get_names(head.find_columns(mapping.columns))]
    new_names = find_new_columns(mapping, grouping.get_names(head.names), used_names)
    if new_names and answer_columns and (mapping.is_saved or mapping.known_columns):
        proposal = propose_mapping(head, grouping)
        proposed = [*proposal.fields.get("items", []), *proposal.fields.get("rater_columns", [])]
        absent_names = find_absent_columns(mapping, answer_columns, file_columns)
        report_new_columns(mapping, [name for name in new_names if name in proposed], absent_names, log)
        if mapping.known_columns:
            report_unused_columns([name for name in new_names if name in proposal.excluded_columns], log)
    return drop_absent_columns(mapping, expected, file_columns, log)


def _adapt_mapping_to_long_items(mapping: Mapping, items: list[str], rows: Rows, log: ImportLog) -> Mapping:
    questions = [name for name in mapping.unscored_questions if name not in rows.columns]
    scale_items = [item for names in mapping.scales.values() for item in names]
    if (mapping.is_saved or mapping.known_columns) and (used_names := mapping.items or scale_items):
        report_new_columns(mapping, find_new_columns(mapping, items, [*used_names, *questions]), [], log)
    expected = [*mapping.items, *scale_items, *mapping.reverse, *mapping.item_options, *questions]
    return drop_absent_columns(mapping, expected, [*items, *filter(rows.columns.__contains__, mapping.questions)], log)


def _reject_aggregate(mapping: Mapping, head: TableHead) -> None:
    if mapping.rater or mapping.rater_columns or mapping.response_id:
        return
    ids, answers = map(head.find_columns, (mapping.id_columns, mapping.answer_columns))
    aggregate = find_aggregate(head.columns, ids, answers)
    is_small = len(head.table.head) < MIN_ROWS_TO_OVERRIDE_MAPPING
    if aggregate and (aggregate.kind == "averages" or is_small):
        # Stated labels may be fractional, and a mapped enrolment column is not a response count.
        background = set(head.find_columns(mapping.background_columns)) - {*ids, *answers}
        columns = {name: column for name, column in head.columns.items() if name not in background}
        has_labels = mapping.labels or any(options.labels for options in mapping.item_options.values())
        aggregate = None if has_labels and aggregate.kind == "averages" else find_aggregate(columns, ids, answers)
    if aggregate:
        raise aggregate.to_import_error()


def _read_columns(head: TableHead, mapping: Mapping, grouping: ColumnGrouping, log: ImportLog) -> Rows:
    """Read the mapped columns and all group members. Each group's first column is used to detect non-data rows."""
    columns = {name: list(group.columns.values()) for name, group in grouping.groups.items()}
    replacements = {name: members[:1] for name, members in columns.items()}
    if grouping.rater_names:
        replacements[RATER_COLUMN] = []
    additional_columns = [name for members in columns.values() for name in members]
    additional_columns += filter(None, [grouping.block_role and grouping.further_targets])
    if mapping.item_column:
        additional_columns += head.find_columns(mapping.unscored_questions)
    return read_data_rows(head.table, head.header, rename_columns(mapping, replacements), log, additional_columns)
