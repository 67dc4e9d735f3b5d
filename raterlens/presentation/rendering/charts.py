"""Renderer-independent chart descriptions in data units, and their layout as document blocks.

`figures.renderer` renders the same descriptions with Plotly.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from raterlens.estimates import Estimate
from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.rendering.blocks import (
    Bar,
    ChartPoint,
    ColumnSpec,
    IntervalMark,
    Label,
    LineChart,
    TableBlock,
    TableRow,
    Tick,
)
from raterlens.presentation.wording.words import format_span

MAX_TICK_COUNT = 7
RingValue = float | tuple[float, float] | None  # a value, or its lower and upper bound
NumberFormatter = Callable[[float, int], str]


class IntervalLike(Protocol):
    """A point estimate with the bounds of its interval."""

    @property
    def value(self) -> float: ...
    @property
    def lower(self) -> float: ...
    @property
    def upper(self) -> float: ...


class IntervalEstimate(NamedTuple):
    value: float
    lower: float
    upper: float


def get_median_interval(estimate: Estimate) -> IntervalEstimate:
    """Return the posterior median with the interval bounds."""
    return IntervalEstimate(estimate.median, estimate.lower, estimate.upper)


def get_mean_interval(estimate: Estimate) -> IntervalEstimate:
    """Return the posterior mean with the interval bounds, for shares and weights, whose means sum to 1."""
    return IntervalEstimate(estimate.mean, estimate.lower, estimate.upper)


@dataclass(frozen=True)
class ChartAxis:
    """A linear axis from `low` to `high`, with a tick at every `step`."""

    low: float
    high: float
    step: float
    # 1 where a higher value is better, -1 where a lower one is, and 0 where neither is.
    # Better is always drawn to the right, or up.
    direction: int = 0
    is_share: bool = False  # the ticks are percentages

    @classmethod
    def from_scale(cls, scores: Iterable[float], direction: int) -> "ChartAxis":
        """Return the axis from the lowest to the highest of the questionnaire's integer `scores`, without padding."""
        low, *_inner, high = sorted(scores)
        length = round(high - low)
        step = next(step for step in range(1, length + 1) if not length % step and length / step < MAX_TICK_COUNT)
        return cls(low, high, step, direction)

    @classmethod
    def from_values(cls, values: Iterable[float], min_step: float = 0, direction: int = 0) -> "ChartAxis":
        """Return an axis that covers `values`, with a step of 1, 2 or 5 times a power of ten, at least `min_step`."""
        low, *_inner, high = sorted([*values] * 2)
        raw_step = max((high - low or 1) / (MAX_TICK_COUNT - 1), min_step)
        power = 10.0 ** math.floor(math.log10(raw_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= raw_step)
        low = math.floor(low / step) * step
        return cls(low, max(math.ceil(high / step) * step, low + step), step, direction)

    def get_position(self, value: float | None) -> float | None:
        """Return `value` as a fraction of the axis, from its left or bottom end; None for None."""
        if value is None:
            return None
        distance = self.high - value if self.direction < 0 else value - self.low
        return round(distance / (self.high - self.low), 4)

    def build_ticks(self) -> list[Tick]:
        count, digits = round((self.high - self.low) / self.step), max(-math.floor(math.log10(self.step)), 0)
        start, step = (self.high, -self.step) if self.direction < 0 else (self.low, self.step)
        values = [start + index * step for index in range(count + 1)]
        texts = [format_percent(value) if self.is_share else format_number(value, digits) for value in values]
        return [Tick(index / count, text) for index, text in enumerate(texts)]

    def get_end_labels(self) -> tuple[str, str]:
        """Return the labels of the left (or bottom) and the right (or top) end; both are empty if `direction` is 0."""
        return (_("worse"), _("better")) if self.direction else ("", "")

    def build_column(self) -> ColumnSpec:
        """Return the header of a table column whose cells are marks on this axis."""
        return ColumnSpec("", "chart", self.build_ticks(), *self.get_end_labels())

    def build_mark(
        self, estimate: IntervalLike | None, ring: RingValue = None, rule: float | None = None
    ) -> IntervalMark:
        """Convert data values to a mark. `ring` is a value or its (lower, upper) bounds, `rule` a reference value."""
        dot, rule_position = self.get_position(estimate.value if estimate else None), self.get_position(rule)
        start, end = self._get_bound_positions((estimate.lower, estimate.upper)) if estimate else (None, None)
        ring_start, ring_end = (
            self._get_bound_positions(ring) if isinstance(ring, tuple) else (self.get_position(ring), None)
        )
        return IntervalMark(dot, start, end, ring_start, rule_position, ring_end)

    def _get_bound_positions(self, bounds: tuple[float, float]) -> list[float | None]:
        """Return the positions of `bounds` in ascending order, whatever the direction of the axis."""
        return list(map(self.get_position, sorted(bounds, reverse=self.direction < 0)))


SHARE_AXIS = ChartAxis(0, 1, 0.5, is_share=True)


def build_histogram_columns(titles: Sequence[str], left_label: str, right_label: str) -> list[ColumnSpec]:
    """Return a histogram column for each of `titles`, with the labels above the first and the last."""
    last_index = len(titles) - 1
    return [
        ColumnSpec(title, "histogram", [], left_label if index == 0 else "", right_label if index == last_index else "")
        for index, title in enumerate(titles)
    ]


def build_interval_label(
    estimate: IntervalLike | None, format_value: NumberFormatter = format_number, digits: int = 2
) -> Label:
    """Return the cell "value (lower to upper)" with `digits` decimals, or a dash for None."""
    if estimate is None:
        return Label(format_number(None))
    bounds = format_span(format_value(estimate.lower, digits), format_value(estimate.upper, digits))
    return Label(format_value(estimate.value, digits), f"({bounds})", is_strong=True)


def build_median_label(estimate: Estimate | None, digits: int = 2) -> Label:
    """Return the cell "median (lower to upper)", or a dash for None."""
    return build_interval_label(get_median_interval(estimate) if estimate else None, digits=digits)


@dataclass(frozen=True)
class IntervalChart:
    """Point estimates with intervals: one row per label, and one estimate per row in each of `series`.

    A series is keyed by its legend name and column title.
    """

    label_title: str
    axis_title: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[IntervalLike]]
    is_share: bool = False  # the values are in [0, 1] and are formatted as percentages
    digits: int = 2
    has_zero_line: bool = False
    has_row_colours: bool = False  # colours identify the rows, as in other charts on the page, and not the series

    def build_table(self, extra_columns: Mapping[str, TableRow] | None = None, has_marks: bool = False) -> TableBlock:
        """Return the estimates as a table, followed by `extra_columns`. `has_marks` draws each series in a column."""
        style = (format_percent, 0) if self.is_share else (format_number, self.digits)
        columns: list[tuple[ColumnSpec | str, TableRow]] = [(self.label_title, self.labels)]
        for title, estimates in self.series.items():
            columns.append((title, [build_interval_label(estimate, *style) for estimate in estimates]))
            if has_marks:
                bounds = [bound for estimate in estimates for bound in (estimate.lower, estimate.upper)]
                axis = SHARE_AXIS if self.is_share else ChartAxis.from_values(bounds)
                marks = [axis.build_mark(estimate, rule=0 if self.has_zero_line else None) for estimate in estimates]
                columns.append((axis.build_column(), marks))
        columns += (extra_columns or {}).items()
        return TableBlock([title for title, _cells in columns], zip(*(cells for _title, cells in columns), strict=True))


@dataclass(frozen=True)
class StackedBarChart:
    """Shares that sum to 1 in each bar. `bars` maps a bar's label to its shares by segment name."""

    label_title: str
    axis_title: str
    bars: Mapping[str, Mapping[str, float]]

    @property
    def segments(self) -> list[str]:
        """The sorted names of the segments of all bars."""
        return sorted({name for shares in self.bars.values() for name in shares})

    def build_table(self) -> TableBlock:
        """Return a table with one row per bar and one column per segment."""
        rows = [
            [label, *(format_percent(shares.get(name), 1) for name in self.segments)]
            for label, shares in self.bars.items()
        ]
        return TableBlock([self.label_title, *self.segments], rows)

    def build_bar_tables(self) -> list[TableBlock]:
        """Return one table per bar, with a drawn row per segment, which fits a page at any segment count."""
        return [
            TableBlock(
                [label, self.axis_title, ColumnSpec(content_type="chart")],
                [[name, format_percent(share, 1), Bar(share)] for name, share in shares.items()],
            )
            for label, shares in self.bars.items()
        ]


@dataclass(frozen=True)
class TrendChart:
    """Adjusted scores and raw means at equally spaced, labelled x positions. None marks a missing value."""

    axis: ChartAxis
    labels: Sequence[str]
    adjusted: Sequence[IntervalLike | None]
    raw_means: Sequence[RingValue]

    def build_block(self, description: str, title: str = "") -> LineChart:
        """Return the chart in document coordinates. `description` is its text for screen readers."""
        count = len(self.labels)
        positions = [(index + 0.5) / count for index in range(count)]
        ticks = list(map(Tick, positions, self.labels))[:: math.ceil(count / MAX_TICK_COUNT)]
        points = list(map(ChartPoint, positions, map(self.axis.build_mark, self.adjusted, self.raw_means)))
        return LineChart(description, ticks, self.axis.build_ticks(), points, *self.axis.get_end_labels(), title)
