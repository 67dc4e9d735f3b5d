"""Tables and trend charts of adjusted scores, before any withholding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from raterlens.data.ratings import Ratings
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import NO_VALUE, format_number, format_probability
from raterlens.presentation.rendering.blocks import Badge, ColumnSpec, IntervalMark, Label, TableBlock, TableRow
from raterlens.presentation.rendering.charts import ChartAxis, IntervalEstimate, TrendChart, build_interval_label
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.scope import describe_term_subset
from raterlens.presentation.wording.words import Words
from raterlens.results.summary import Summary

ScoreRow = Mapping[Any, Any]  # a row of the stored table of targets, departments, courses or terms
LinkBuilder = Callable[[str], str]


def get_standing_badges() -> dict[str, Badge]:
    """Return the badge of each standing, from best to worst."""
    return {
        "above": Badge(_("Rated better"), "info"),
        "unclear": Badge(_("Not distinguishable")),
        "below": Badge(_("Rated worse"), "warn"),
    }


@dataclass(frozen=True)
class ScoreTables:
    """Builder of one model's score tables, which share the questionnaire's axis and the mean of all targets."""

    summary: Summary
    words: Words
    axis: ChartAxis
    average: float

    @classmethod
    def from_targets(cls, targets: pd.DataFrame, ratings: Ratings, summary: Summary, words: Words) -> "ScoreTables":
        """Take the axis from the items of `ratings`, and the average from the complete table of `targets`."""
        axis = ChartAxis.from_scale([score for item in ratings.items for score in item.scores], summary.direction)
        return cls(summary, words, axis, float(targets["adjusted_mean"].mean()))

    def build_target_table(
        self,
        rows: Sequence[ScoreRow],
        build_link: LinkBuilder = lambda target: "",
        has_departments: bool = False,
        references: Mapping[str, str] | None = None,
    ) -> TableBlock:
        """Return the scores of targets with their standings.

        Parameters
        ----------
        rows
            Rows of the targets table, with a `withheld` column, in display order.
        build_link
            Maps a target id to the URL of its page.
        has_departments
            Whether to add each target's department and its standing there.
        references
            Maps each column of probabilities in `rows` to the name of the score that it compares with.

        Returns
        -------
        TableBlock
            One row per target.
        """
        standings = {"standing": _("Against the average")}
        if has_departments:
            standings["department_standing"] = _("Against the department")
        references = references or {}

        def build_row(row: ScoreRow) -> TableRow:
            department = row["department"] if has_departments else ""
            return [
                self._build_label(row, row["name"], row["withheld"], department, build_link(row["target"])),
                *self._build_cells(row),
                *(_build_standing_label(row[column]) for column in standings),
                *(format_probability(row[column]) for column in references),
            ]

        columns = self._build_columns(capitalize_first_letter(self.words.target))
        columns += [ColumnSpec(title, "phrase") for title in standings.values()]
        columns += [_("Better than %(other)s") % {"other": name} for name in references.values()]
        return TableBlock(columns, map(build_row, rows))

    def build_department_table(
        self, rows: Iterable[ScoreRow], build_link: LinkBuilder = lambda department: ""
    ) -> TableBlock:
        """Return the scores, standings and differences of departments, from rows with a `withheld_targets` count."""

        def build_row(row: ScoreRow) -> TableRow:
            name, count = row["department"], self.words.format_count(row["targets"], "target")
            label = self._build_label(row, name, row["withheld_targets"] == row["targets"], count, build_link(name))
            value, lower, upper = (row.get(f"average_difference{suffix}", 0) for suffix in ("", "_lower", "_upper"))
            comparison = _build_standing_label(row["standing"])
            if comparison.badges:  # the difference is secondary, because its interval may include zero
                interval = format_difference_interval(lower, upper, self.axis.direction)
                comparison = replace(comparison, aside=f"{format_difference(value, self.axis.direction)} ({interval})")
            return [label, *self._build_cells(row), comparison]

        columns = [*self._build_columns(_("Department")), ColumnSpec(_("Against the average"), "phrase")]
        return TableBlock(columns, map(build_row, rows))

    def build_breakdown_table(
        self, title: str, rows: Iterable[ScoreRow], name_column: str, has_marks: bool = True
    ) -> TableBlock:
        """Return one target's scores by `name_column`. A row's optional `note` is shown below its name."""
        end = None if has_marks else -1
        cells = [
            [self._build_label(row, row[name_column], row.get("withheld"), row.get("note")), *self._build_cells(row)]
            for row in rows
        ]
        return TableBlock(self._build_columns(title)[:end], [row[:end] for row in cells])

    def build_trend_chart(self, labels: Sequence[str], rows: Sequence[ScoreRow]) -> TrendChart:
        """Return the chart of `rows` in the given order, on the full scale range so as not to exaggerate changes."""
        return TrendChart(self.axis, labels, list(map(get_adjusted_score, rows)), [row["raw_mean"] for row in rows])

    def build_mark(self, row: ScoreRow) -> IntervalMark:
        """Return the mark of the adjusted score, with the raw mean as `ring` and the average as `rule`."""
        return self.axis.build_mark(get_adjusted_score(row), row["raw_mean"], self.average)

    def _build_columns(self, title: str) -> list[ColumnSpec | str]:
        return [title, _("Ratings"), _("Raw mean"), _("Adjusted score"), self.axis.build_column()]

    def _build_cells(self, row: ScoreRow) -> TableRow:
        adjusted = build_interval_label(get_adjusted_score(row))
        return [format_number(row["ratings"]), format_number(row["raw_mean"], 2), adjusted, self.build_mark(row)]

    def _build_label(self, row: ScoreRow, name: str, withheld: object, note: str | None, link: str = "") -> Label:
        aside = " · ".join(filter(None, [note, describe_term_subset(row, self.summary)]))
        return Label(name, aside, link=link, badges=[Badge(_("Withheld"), "outline")] if withheld else [])


def get_adjusted_score(row: ScoreRow) -> IntervalEstimate | None:
    """Return the adjusted score of `row`, or None if the model has no effect for its course or term."""
    estimate = IntervalEstimate(row["adjusted_mean"], row["adjusted_lower"], row["adjusted_upper"])
    return None if pd.isna(estimate.value) else estimate


def _build_standing_label(standing: str | None) -> Label:
    badge = get_standing_badges().get(standing or "")
    return Label("", badges=[badge]) if badge else Label(NO_VALUE)
