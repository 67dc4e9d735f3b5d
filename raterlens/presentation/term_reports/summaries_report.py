"""Summaries by term, course type and programme, without names, as for an accreditation."""

from collections.abc import Sequence

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.released_reports.coverage import format_retained_note
from raterlens.presentation.released_reports.released_parts import build_mean_column, get_raw_mean_marker_value
from raterlens.presentation.released_reports.sentences import describe_bounds, format_raw_mean, join_notes
from raterlens.presentation.rendering.blocks import (
    Block,
    BulletList,
    ColumnSpec,
    Document,
    GroupHeader,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import IntervalEstimate
from raterlens.presentation.term_reports import phrases
from raterlens.presentation.term_reports.score_cells import (
    build_scale_axis,
    describe_other_range,
    get_lead_scale,
    sort_lead_first,
)
from raterlens.presentation.wording.evaluation_sentences import merge_sentences
from raterlens.presentation.wording.words import join_phrases
from raterlens.publication.contents import Bounds, Withheld
from raterlens.publication.groups import MIN_TARGET_COUNT
from raterlens.publication.terms.contents import GroupSummary, ReleasedScale, SummaryKind, SummaryScore, TermMetadata

TermSummaries = Sequence[tuple[TermMetadata, Sequence[GroupSummary]]]  # by term, earliest first


def build_summaries_document(terms: TermSummaries, notices: Sequence[str] = ()) -> Document:
    """Build the summaries of one or more terms, in the current language.

    Parameters
    ----------
    terms
        The metadata and the summaries of each term's release, earliest first. It must not be empty.
    notices
        Sentences for the top of the report.

    Returns
    -------
    Document
        A section each for all courses, the course types and the programmes, as far as there are any.
    """
    newest = terms[-1][0]
    texts = phrases.list_notices((about for about, _summaries in terms), notices)
    blocks: list[Block] = [Paragraph(text, "notice") for text in texts]
    sections = []
    for kind, heading in get_summary_headings().items():
        if groups := list_groups(terms, kind):
            sections.append(Section(heading, [*blocks, *_build_summary_blocks(newest, groups)]))
            blocks = []
    sections.append(Section(_("What to keep in mind"), [*blocks, BulletList(list_summary_notes(terms))]))
    subtitle = join_phrases([phrases.format_term_name(about) for about, _summaries in terms])
    return Document(_("Summaries of course ratings"), subtitle, sections, phrases.format_term_footer(newest))


def get_summary_headings() -> dict[SummaryKind, str]:
    return {"term": _("All courses"), "course_type": _("By course type"), "programme": _("By programme")}


def list_groups(terms: TermSummaries, kind: SummaryKind) -> list[tuple[TermMetadata, GroupSummary]]:
    """Return the summaries of `kind`, sorted by name and then by term."""
    groups = [(about, summary) for about, summaries in terms for summary in summaries if summary.kind == kind]
    return sorted(groups, key=lambda group: get_natural_sort_key(group[1].name))


def list_summary_notes(terms: TermSummaries) -> list[str]:
    circumstances = [
        (phrases.format_term_name(about), " ".join(phrases.describe_removed_circumstances(about, about.scales_by_name)))
        for about, _summaries in terms
    ]
    coverage = _(
        "Each figure is a mean over the courses with results in the term named, and each course counts once. A course "
        "can belong to several programmes. Adjusted scores also draw on earlier terms' ratings, where there are any."
    )
    protection = _(
        "A figure is withheld if it, or its difference from another, would cover fewer than {count} teachers."
    ).format(count=MIN_TARGET_COUNT)
    precision = _("These means have no intervals. A small difference between groups or terms may be chance.")
    circumstance_notes = merge_sentences(circumstances)
    return [coverage, *circumstance_notes, precision, protection, phrases.describe_rating_limits()]


def _build_summary_blocks(newest: TermMetadata, groups: Sequence[tuple[TermMetadata, GroupSummary]]) -> list[Block]:
    lead = get_lead_scale(newest)
    rows: list[TableRow] = []
    for about, summary in groups:
        counts = [_("courses taught: {count}").format(count=format_number(summary.offerings))]
        if summary.response_rate is not None:
            counts.append(
                _("mean response rate of the courses with results: {rate}").format(
                    rate=format_percent(summary.response_rate)
                )
            )
        rows.append([GroupHeader(join_notes([summary.name, phrases.format_term_name(about)]), join_notes(counts))])
        scores = sort_lead_first(about, summary.scales).items()
        rows += (_build_score_row(about, about.scales_by_name[name], score, lead) for name, score in scores)
    raw_means = [
        score.raw_mean for _about, group in groups for score in group.scales.values() if isinstance(score, SummaryScore)
    ]
    columns: list[ColumnSpec | str] = [
        _("Scale, from {range}").format(range=phrases.format_scale_range(lead)),
        ColumnSpec(_("Courses with results"), "estimate"),
        capitalize_first_letter(newest.words.targets),
        build_mean_column(_("Raw mean"), raw_means),
        _("Adjusted score"),
        build_scale_axis(lead).build_column(),
    ]
    hints = [_("The dot is the adjusted score, and the ring the raw mean.")]
    hints += [describe_bounds()] * any(isinstance(mean, Bounds) for mean in raw_means)
    return [TableBlock(columns, rows), Paragraph(" ".join(hints), "hint")]


def _build_score_row(
    about: TermMetadata, scale: ReleasedScale, score: SummaryScore | Withheld, lead: ReleasedScale
) -> TableRow:
    title, other_range = phrases.format_scale_title(about, scale.name), describe_other_range(scale, lead)
    if isinstance(score, Withheld):
        return [title, Remark(phrases.format_withholding(about, score.withheld))]
    mean = score.adjusted_mean
    estimate = None if mean is None else IntervalEstimate(mean, mean, mean)
    return [
        Label(title, join_notes([other_range, format_retained_note(score.stands_since)])),
        format_number(score.offerings),
        format_number(score.teachers),
        format_raw_mean(score.raw_mean),
        Label(phrases.format_score(mean), is_strong=True),
        "" if other_range else build_scale_axis(lead).build_mark(estimate, get_raw_mean_marker_value(score.raw_mean)),
    ]
