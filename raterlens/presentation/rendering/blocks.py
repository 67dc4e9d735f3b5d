"""A document as data, which renders to a PDF, a standalone HTML file or a part of a server page.

All text is plain text, never markup. Marks are table cells next to their numbers; `charts` computes them.
Positions are fractions of the axis, from 0 to 1. Each `kind` field selects the template that renders the class.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "lead", "hint", "notice", "caption"]  # a caption introduces the table below it
# A "phrase" is a few words and a "range" two numbers in words. Both wrap in a narrow column. A "count" is a short
# number, and an "estimate" a number above its interval. Their fixed widths spare Typst from measuring every cell.
ContentType = Literal["text", "prose", "phrase", "number", "count", "estimate", "range", "chart", "histogram"]


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True)
class BulletList:
    entries: list[str]
    kind: Literal["bullets"] = "bullets"


@dataclass(frozen=True)
class Definition:
    name: str
    text: str


@dataclass(frozen=True)
class DefinitionList:
    entries: list[Definition]
    kind: Literal["definitions"] = "definitions"


@dataclass(frozen=True)
class KeyFigure:
    """A prominent value with its label. `is_text` selects a smaller font for a value in words."""

    label: str
    value: str
    note: str = ""
    is_text: bool = False


@dataclass(frozen=True)
class KeyFigures:
    figures: list[KeyFigure]
    kind: Literal["figures"] = "figures"


@dataclass(frozen=True)
class Badge:
    """A status word with a colour that depends on `tone`."""

    text: str
    tone: Literal["plain", "info", "good", "warn", "bad", "outline"] = "plain"


@dataclass(frozen=True)
class Label:
    """A text cell with secondary text `aside`. A plain string in a row is converted to one."""

    text: str
    aside: str = ""
    is_strong: bool = False
    link: str = ""  # rendered in HTML only, and set only for the server's pages
    badges: list[Badge] = field(default_factory=list)
    kind: Literal["label"] = "label"


@dataclass(frozen=True)
class Remark:
    """A cell that spans `column_count` columns, by default the rest of its row."""

    text: str
    column_count: int | None = None
    kind: Literal["remark"] = "remark"


@dataclass(frozen=True)
class GroupHeader:
    """The only cell of a row that introduces the rows below it."""

    text: str
    aside: str = ""
    kind: Literal["group"] = "group"


@dataclass(frozen=True)
class IntervalMark:
    """A point estimate `dot` with its interval, a comparison value `ring` and a reference line `rule`."""

    dot: float | None
    start: float | None
    end: float | None
    ring: float | None = None
    rule: float | None = None
    ring_end: float | None = None  # if set, the ring is drawn as a box from `ring` to this greater position
    kind: Literal["interval"] = "interval"


@dataclass(frozen=True)
class Bar:
    """A horizontal bar, or with kind "histogram" a vertical one behind `text`. `share` is its relative length."""

    share: float
    text: str = ""
    kind: Literal["bar", "histogram"] = "bar"


@dataclass(frozen=True)
class Tick:
    position: float
    text: str


@dataclass(frozen=True)
class ColumnSpec:
    """A column's header, and the content type that determines its width and alignment."""

    title: str = ""
    content_type: ContentType = "number"
    ticks: list[Tick] = field(default_factory=list)
    # The labels above the ends of a chart's axis. A histogram has them on its first and last column.
    left_label: str = ""
    right_label: str = ""


TableCell = Label | Remark | GroupHeader | IntervalMark | Bar
TableRow = Sequence[TableCell | str]


class TableBlock:
    """A table whose first column holds the row headers.

    A string in `columns` is the title of a numeric column, or of a text column at index 0. A string in `rows` is a
    `Label`.
    """

    def __init__(self, columns: Iterable[ColumnSpec | str], rows: Iterable[TableRow]) -> None:
        self.kind = "table"
        self.columns = [
            ColumnSpec(column, "number" if index else "text") if isinstance(column, str) else column
            for index, column in enumerate(columns)
        ]
        self.rows = [[Label(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]


@dataclass(frozen=True)
class ChartPoint:
    x: float
    mark: IntervalMark


@dataclass(frozen=True)
class LineChart:
    """Marks at x positions, with a vertical value axis. `description` is the text for screen readers."""

    description: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[ChartPoint]  # adjacent points that both have a dot are connected
    bottom_label: str = ""
    top_label: str = ""
    title: str = ""
    kind: Literal["line"] = "line"


@dataclass(frozen=True)
class ChartGrid:
    """Small multiples, with up to two charts in a row."""

    charts: list[LineChart]
    kind: Literal["charts"] = "charts"


Block = Paragraph | BulletList | DefinitionList | KeyFigures | TableBlock | LineChart | ChartGrid


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: list[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: list[Section]
    footer: str


@dataclass(frozen=True)
class Letterhead:
    name: str = ""
    logo: bytes | None = None  # a PNG from `pdf.convert_logo`
