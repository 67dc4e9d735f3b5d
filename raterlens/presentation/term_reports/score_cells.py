"""The table cells of an offering's result on one scale, and the table of offerings that consists of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from raterlens.language import _
from raterlens.number_formats import NO_VALUE, format_number, format_percent
from raterlens.presentation.released_reports.coverage import format_retained_note
from raterlens.presentation.released_reports.released_parts import build_mean_column, get_raw_mean_marker_value
from raterlens.presentation.released_reports.sentences import (
    describe_bounds,
    format_raw_mean,
    join_notes,
)
from raterlens.presentation.rendering.blocks import (
    Block,
    ColumnSpec,
    GroupHeader,
    Label,
    Paragraph,
    Remark,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import ChartAxis, build_interval_label
from raterlens.presentation.term_reports import phrases
from raterlens.presentation.wording.differences import format_difference
from raterlens.presentation.wording.evaluation_sentences import describe_score_marks
from raterlens.publication.contents import Bounds
from raterlens.publication.terms.contents import (
    OfferingOutline,
    ReleasedScale,
    ScaleResult,
    SimilarOfferings,
    TermMetadata,
)

Result = TypeVar("Result")
OfferingLinkBuilder = Callable[[TermMetadata, OfferingOutline], str]


class OfferingRow(NamedTuple):
    about: TermMetadata
    outline: OfferingOutline
    label: Label
    group: str = ""  # consecutive rows of a non-empty group get a common header


def build_no_link(about: TermMetadata, outline: OfferingOutline) -> str:
    return ""


def build_scale_axis(scale: ReleasedScale) -> ChartAxis:
    """Return the axis of the full range of `scale`, which does not exaggerate small differences."""
    return ChartAxis.from_scale((scale.worst, scale.best), scale.direction)


def get_lead_scale(about: TermMetadata) -> ReleasedScale:
    return about.scales_by_name[about.lead_scale]


def sort_lead_first(about: TermMetadata, results: Mapping[str, Result]) -> dict[str, Result]:
    """Return `results`, which are keyed by scale name, with the lead scale first."""
    return dict(sorted(results.items(), key=lambda entry: entry[0] != about.lead_scale))


def get_scale_results(about: TermMetadata, outline: OfferingOutline) -> dict[str, ScaleResult]:
    """Return the results of `outline` that are not withheld, by scale name, with the lead scale first."""
    results = sort_lead_first(about, outline.scales)
    return {name: result for name, result in results.items() if isinstance(result, ScaleResult)}


def find_headline_result(about: TermMetadata, outline: OfferingOutline) -> tuple[ReleasedScale, ScaleResult] | None:
    """Return the lead scale with its result, else the first scale that has one; None if `outline` has no result."""
    results = get_scale_results(about, outline)
    return next(((about.scales_by_name[name], result) for name, result in results.items()), None)


def get_similar_offerings(result: ScaleResult) -> SimilarOfferings | None:
    """Return the comparison of `result`, or None if it has none or it is withheld."""
    return result.similar if isinstance(result.similar, SimilarOfferings) else None


def format_gain(result: ScaleResult, reference: float, scale: ReleasedScale) -> str:
    """Return "better by ..." or "worse by ..." as the difference of the rounded figures that the reader sees."""
    assert result.adjusted
    return format_difference(result.adjusted.value - reference, scale.direction)


def build_score_columns(axis: ChartAxis, results: Iterable[ScaleResult]) -> list[ColumnSpec]:
    """Return the columns of `build_score_cells`."""
    return [
        build_mean_column(_("Raw mean"), (result.raw_mean for result in results), "count"),
        ColumnSpec(_("Adjusted score"), "estimate"),
        axis.build_column(),
        ColumnSpec(_("Against similar courses"), "phrase"),
    ]


def build_score_cells(axis: ChartAxis, scale: ReleasedScale, result: ScaleResult) -> TableRow:
    """Return the raw mean, the adjusted score, its mark and the comparison. A scale on another axis has no mark."""
    similar, comparison = get_similar_offerings(result), Label(NO_VALUE)
    if similar:
        is_clear, mean = similar.standing != "unclear", phrases.format_score(similar.mean)
        verdict = format_gain(result, similar.mean, scale) if is_clear else _("No clear difference")
        note = _("adjusted mean: {mean} ({count} other teachers)")
        comparison = Label(verdict, note.format(mean=mean, count=format_number(similar.teachers)), is_clear)
    elif result.similar:
        comparison = Label("", _("No comparison, to protect colleagues"))
    mark = axis.build_mark(
        result.adjusted, get_raw_mean_marker_value(result.raw_mean), similar.mean if similar else None
    )
    return [
        format_raw_mean(result.raw_mean),
        build_interval_label(result.adjusted),
        mark if axis == build_scale_axis(scale) else "",
        comparison,
    ]


def describe_marks(results: Sequence[ScaleResult]) -> list[str]:
    """Return the legend of the marks of `results`, and the explanation of bounds if a raw mean has them."""
    sentences = [describe_score_marks(any(map(get_similar_offerings, results)))]
    return sentences + [describe_bounds()] * any(isinstance(result.raw_mean, Bounds) for result in results)


def build_response_label(outline: OfferingOutline) -> Label:
    """Return the cell "23 of 67" with the response rate, or as much of it as is known."""
    if outline.response_rate is None:
        enrolment = _("{count} enrolled").format(count=format_number(outline.enrolment)) if outline.enrolment else ""
        return Label(format_number(outline.responses), enrolment)
    counts = _("{count} of {total}").format(
        count=format_number(outline.responses), total=format_number(outline.enrolment)
    )
    return Label(counts, f"({format_percent(outline.response_rate)})")


def describe_other_range(scale: ReleasedScale, lead: ReleasedScale) -> str:
    """Return the range of `scale` if it differs from that of `lead`, else ""."""
    return phrases.format_scale_range(scale) if (scale.worst, scale.best) != (lead.worst, lead.best) else ""


def describe_other_scale(about: TermMetadata, scale: ReleasedScale, lead: ReleasedScale) -> str:
    """Return a note with the title and range of `scale`, as far as they differ from those of `lead`."""
    title = phrases.quote_scale_title(about, scale.name) if scale.name != lead.name else None
    return join_notes([title, describe_other_range(scale, lead)])


def build_offering_blocks(about: TermMetadata, title: str, rows: Sequence[OfferingRow]) -> list[Block]:
    """Tabulate `rows` in their order, on the lead scale of `about`. `title` is the header of their labels."""
    lead = get_lead_scale(about)
    axis, headlines = build_scale_axis(lead), [find_headline_result(row.about, row.outline) for row in rows]
    results = [headline[1] for headline in headlines if headline]
    table_rows: list[TableRow] = []
    group = ""
    for row, headline in zip(rows, headlines, strict=True):
        if row.group != group:
            table_rows.append([GroupHeader(group := row.group)])
        if headline is None:
            remark = Remark(phrases.format_withholding(row.about, row.outline.withheld or "few_raters"))
            table_rows.append([row.label, build_response_label(row.outline), remark])
            continue
        scale, result = headline
        notes = [
            row.label.aside,
            describe_other_scale(row.about, scale, lead),
            _("result of the whole team") if result.is_team_result else None,
            format_retained_note(result.stands_since or row.outline.stands_since),
        ]
        label = Label(row.label.text, join_notes(notes), link=row.label.link, badges=row.label.badges)
        table_rows.append([label, build_response_label(row.outline), *build_score_cells(axis, scale, result)])
    caption = _("Scores for {scale}, from {range}.").format(
        scale=phrases.quote_scale_title(about, lead.name), range=phrases.format_scale_range(lead)
    )
    columns = [ColumnSpec(title, "text"), ColumnSpec(_("Responses"), "estimate"), *build_score_columns(axis, results)]
    legend = Paragraph(" ".join(describe_marks(results)), "hint")
    return [Paragraph(caption, "caption"), TableBlock(columns, table_rows), legend]
