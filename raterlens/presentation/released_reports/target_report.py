"""The report of one target, from a release."""

from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.released_reports import coverage, released_parts as parts
from raterlens.presentation.released_reports.adjustment import build_adjustment_section
from raterlens.presentation.released_reports.released_answers import build_answers_sections
from raterlens.presentation.released_reports.sentences import (
    describe_bounds,
    describe_scale,
    format_raw_mean,
    join_notes,
)
from raterlens.presentation.rendering.blocks import (
    Block,
    ColumnSpec,
    Document,
    Label,
    Paragraph,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import TrendChart, build_interval_label
from raterlens.publication.contents import (
    OfferingKey,
    PartResult,
    PartScore,
    ReleaseMetadata,
    Score,
    TargetReport,
    Withheld,
)

MAX_UNEXPLAINED_GAP = 0.035  # between the overall score and those of its courses or terms, in points of the scale


def build_target_document(metadata: ReleaseMetadata, target: TargetReport) -> Document:
    """Build the released report of one target, in the current language.

    Parameters
    ----------
    metadata
        The release's settings and item scales.
    target
        The target's figures, after the release gate.

    Returns
    -------
    Document
        The report. A withheld figure appears as its withholding reason.
    """
    score, terms = target.result, coverage.get_term_parts(metadata, target)
    sections = [_build_result_section(metadata, target)]
    if isinstance(score, Score):
        sections.append(build_adjustment_section(metadata, target, score))
        sections += build_answers_sections(metadata, score, target.items)
    if target.courses:
        sections.append(_build_courses_section(metadata, target))
    if len(terms) > 1:
        rows = [(term, "", coverage.get_term_exclusions(target, term)) for term in terms]
        table = _build_breakdown_blocks(metadata, _("Term"), rows)
        sections.append(Section(_("Over the terms"), [*_build_trend_blocks(metadata, terms), *table]))
    sections.append(parts.build_caveats_section(metadata))
    subtitle = join_notes([metadata.title, target.department])
    return Document(target.display_name, subtitle, sections, parts.format_footer(metadata))


def _build_result_section(metadata: ReleaseMetadata, target: TargetReport) -> Section:
    score, introduction = target.result, []
    if isinstance(score, Score):
        introduction = [*coverage.describe_target_coverage(metadata, target), *_describe_last_term(metadata, target)]
    if isinstance(score, Score) or target.courses or target.terms:
        introduction.insert(0, describe_scale(metadata))
    blocks = [*coverage.build_notices(metadata, target), *parts.build_result_blocks(metadata, score, introduction)]
    if parts.has_bounds(target):
        blocks.append(Paragraph(describe_bounds(), "hint"))
    if isinstance(score, Score) and any(
        _is_outside_breakdown_range(score, breakdown) for breakdown in (target.courses, target.terms)
    ):
        explanation = _(
            "The adjusted score differs from the scores of the courses or terms below. Those describe only "
            "the teaching that was rated. The adjusted score is for the long run, and allows for the fact "
            "that results vary from course to course and from term to term."
        )
        if score.which_courses is not None:
            rated_score = format_number(score.adjusted.value - score.which_courses, 2)
            explanation += " " + _("For the teaching that was rated, it would be {score}.").format(score=rated_score)
        blocks.append(Paragraph(explanation))
    return Section(_("Result"), blocks)


def _describe_last_term(metadata: ReleaseMetadata, target: TargetReport) -> list[str]:
    """Return a sentence with the last term's raw mean, so that the pooled mean is not mistaken for it.

    The list is empty if `target` has under two terms, or the last is withheld or is the only one in the raw mean.
    """
    if len(target.terms) < 2:
        return []
    last = coverage.get_term_parts(metadata, target)[-1]
    if isinstance(last.result, Withheld) or coverage.get_raw_mean_terms(metadata, target) == [last.name]:
        return []
    message = _("In {term} alone, the raw mean is {mean}.")
    return [message.format(term=last.name, mean=format_raw_mean(last.result.raw_mean))]


def _is_outside_breakdown_range(score: Score, breakdown: list[PartResult]) -> bool:
    """Return whether `score.adjusted` lies over MAX_UNEXPLAINED_GAP outside the range of those in `breakdown`.

    The result is False if `breakdown` is empty or any part lacks an adjusted score.
    """
    results = [part.result for part in breakdown]
    values = [result.adjusted.value for result in results if isinstance(result, PartScore) and result.adjusted]
    return 0 < len(values) == len(results) and not (
        min(values) - MAX_UNEXPLAINED_GAP <= score.adjusted.value <= max(values) + MAX_UNEXPLAINED_GAP
    )


def _build_courses_section(metadata: ReleaseMetadata, target: TargetReport) -> Section:
    has_several_terms = len(target.terms) > 1
    rows = [
        (
            course,
            coverage.format_terms(metadata, course.covered_terms) if has_several_terms else "",
            coverage.get_course_exclusions(target, course),
        )
        for course in target.courses
    ]
    blocks = _build_breakdown_blocks(metadata, _("Course"), rows)
    released = [course for course in target.courses if isinstance(course.result, PartScore)]
    if has_several_terms and not all(course.covered_terms for course in released):
        blocks.append(Paragraph(_("A course's figures pool all terms in which it was rated."), "hint"))
    return Section(_("Courses"), blocks)


def _build_breakdown_blocks(
    metadata: ReleaseMetadata, title: str, rows: list[tuple[PartResult, str, list[OfferingKey]]]
) -> list[Block]:
    """Tabulate courses or terms. Each of `rows` is (part, note on its terms, offerings excluded from raw figures)."""
    released = [part.result for part, _terms, _left_out in rows if isinstance(part.result, PartScore)]
    has_rates, axis = any(result.response_rate is not None for result in released), parts.build_score_axis(metadata)
    columns: list[ColumnSpec | str] = [title, _("Ratings"), *[_("Response rate")] * has_rates]
    columns.append(parts.build_mean_column(_("Raw mean"), (result.raw_mean for result in released)))
    columns += [_("Adjusted score"), axis.build_column()]

    def build_row(part: PartResult, terms: str, left_out: list[OfferingKey]) -> TableRow:
        if isinstance(result := part.result, Withheld):
            return [part.name, parts.build_withheld_remark(metadata, result)]
        notes = [terms, coverage.format_exclusion_note(left_out), coverage.format_retained_note(part.stands_since)]
        name = Label(part.name, join_notes(notes))
        counts = [format_number(result.ratings), *[format_percent(result.response_rate)] * has_rates]
        means: TableRow = [format_raw_mean(result.raw_mean), build_interval_label(result.adjusted)]
        return [name, *counts, *means, parts.build_score_mark(axis, result)]

    blocks: list[Block] = [TableBlock(columns, [build_row(*row) for row in rows])]
    if any(result.adjusted is None for result in released):
        hint = _(
            "A row has no adjusted score if the model cannot tell it from the others, or if its raw mean "
            "leaves out some ratings to protect a small group."
        )
        blocks.append(Paragraph(hint, "hint"))
    return blocks


def _build_trend_blocks(metadata: ReleaseMetadata, terms: list[PartResult]) -> list[Block]:
    """Return the line chart of `terms`, or no blocks if fewer than two have a `PartScore`."""
    scores = [term.result if isinstance(term.result, PartScore) else None for term in terms]
    if sum(score is not None for score in scores) < 2:
        return []
    adjusted = [score.adjusted if score else None for score in scores]
    raw_means = [parts.get_raw_mean_marker_value(score.raw_mean) if score else None for score in scores]
    chart = TrendChart(parts.build_score_axis(metadata), [term.name for term in terms], adjusted, raw_means)
    return [chart.build_block(_("The scores by term. The table below has the numbers."))]
