"""Preview of a ratings file, with a proposed mapping."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from raterlens.data.layout.column_groups import find_grouping
from raterlens.data.mapping.ratings_mapping import Mapping, Separator
from raterlens.data.problems import build_import_error
from raterlens.data.proposal.column_profiles import ColumnProfile
from raterlens.data.proposal.mapping_proposal import propose_mapping
from raterlens.data.proposal.scale_proposal import propose_scales
from raterlens.data.readers.files import open_file
from raterlens.data.readers.head import TableHead
from raterlens.data.readers.header import find_header, parse_header
from raterlens.data.table import Column, Table
from raterlens.language import _

PREVIEW_ROW_COUNT = 10


class TablePreview(BaseModel):
    sheets: list[str]  # empty unless the file is a workbook
    sheet: str | None
    header_row: int  # 1-based, as in a spreadsheet
    columns: list[str]
    descriptions: dict[str, str]  # question text by column, if the file has it
    rows: list[list[str]]
    proposal: dict[str, Any]  # the mapping fields that could be proposed


class RatingsPreview(TablePreview):
    export: str | None  # the detected survey tool
    mapping: Mapping | None  # the proposal, if it has both a target and items
    notes: list[str]
    left_out: dict[str, str] = {}  # by candidate column, the reason why it is not proposed as an item
    column_groups: dict[str, list[str]] = {}  # member columns by the group name that a mapping uses
    further_targets: str | None = None  # the column that lists the teachers of all blocks after the first
    # For the recognition of questionnaires; not serialized.
    profiles: list[ColumnProfile] = Field([], exclude=True)
    course_types: list[str] = Field([], exclude=True)  # the values of the course type column, most frequent first
    has_teacher_blocks: bool = Field(False, exclude=True)

    @property
    def mapping_with_scales(self) -> Mapping | None:
        """`mapping`, with a scale per question group if the file has several. The other items are single ratings.

        `mapping` itself has no scales, because a client that imports it need not name a scale to start an analysis.
        """
        items = [profile for profile in self.profiles if profile.kind == "scale_item"]
        scales = propose_scales(items)
        # The leading rows of a long-format file may not have all of its items.
        if self.mapping is None or len(scales) < 2 or not self.mapping.items:
            return self.mapping
        grouped = {item for scale in scales for item in scale.items}
        questions = {item.name: {"kind": "single_rating"} for item in items if item.name not in grouped}
        return self.mapping.changed({"scales": {scale.name: scale.items for scale in scales}, "questions": questions})


def preview(
    path: Path | str,
    sheet: str | None = None,
    *,
    header_row: int | None = None,
    encoding: str | None = None,
    separator: Separator | None = None,
) -> RatingsPreview:
    """Read the leading rows of a ratings file and propose a mapping.

    Parameters
    ----------
    path
        A CSV, TSV, workbook or SPSS file.
    sheet
        The worksheet to read. By default, the one with the most filled cells in its leading rows.
    header_row
        The 1-based row number of the header; detected by default.
    encoding, separator
        The encoding and the column separator of a text file; detected by default.

    Returns
    -------
    RatingsPreview
        The sheets, columns, first rows, detected survey tool and proposal. Its `mapping` is None unless both a
        target and answer columns were found.

    Raises
    ------
    ImportFailed
        If the file cannot be read, or `sheet` or `header_row` does not exist.
    """
    table_preview, head = read_table_preview(Path(path), sheet, header_row, encoding, separator)
    grouping = find_grouping(head)
    proposal = propose_mapping(head, grouping)
    fields = proposal.fields | table_preview.proposal
    is_complete = "target" in fields and not fields.keys().isdisjoint(("items", "score_column", "rater_columns"))
    return RatingsPreview(
        **dict(table_preview) | {"proposal": fields},
        export=head.export_format.name if head.export_format else None,
        mapping=Mapping.parse(fields) if is_complete else None,
        notes=proposal.notes,
        left_out=proposal.excluded_columns | {p.name: p.describe_exclusion() for p in proposal.profiles if p.exclusion},
        profiles=proposal.profiles,
        course_types=_list_values(head.columns.get(fields.get("course_type", ""))),
        has_teacher_blocks=grouping.block_role == "target",
        column_groups=grouping.readable_groups,
        further_targets=grouping.further_targets,
    )


def read_table_preview(
    path: Path, sheet: str | None, header_row: int | None, encoding: str | None, separator: Separator | None
) -> tuple[TablePreview, TableHead]:
    """Return the preview and the leading rows of a table. If `sheet` is None, use the sheet with the most cells."""
    file = open_file(path, encoding, separator)
    sheet, table = max(file.iterate_tables(sheet), key=lambda entry: _count_filled_cells(entry[1]))
    if header_row is not None and not 1 <= header_row <= len(table.head):
        remedy = _("Choose a row from 1 to {last}.").format(last=len(table.head))
        raise build_import_error(_("Row {row} cannot be the header").format(row=header_row), remedy)
    header = find_header(table.head) if header_row is None else parse_header(table.head, header_row - 1)
    head = TableHead(table, header)
    columns = list(head.columns.values())
    reader_options = {"sheet": sheet if len(file.sheets) > 1 else None, "encoding": encoding, "separator": separator}
    table_preview = TablePreview(
        sheets=file.sheets,
        sheet=sheet,
        header_row=header.row + 1,
        columns=header.names,
        descriptions=head.descriptions,
        rows=[
            [column.get_text(row) for column in columns] for row in range(min(PREVIEW_ROW_COUNT, len(columns[0].codes)))
        ],
        proposal={name: value for name, value in reader_options.items() if value},
    )
    return table_preview, head


def _list_values(column: Column | None) -> list[str]:
    """Return the non-blank values of `column`, most frequent first; [] for None."""
    counts = Counter(dict(zip(column.values, column.counts.tolist(), strict=True)) if column else {})
    return [value for value, count in counts.most_common() if value and count]


def _count_filled_cells(table: Table) -> int:
    return sum(len(row) - row.count("") for row in table.head)
