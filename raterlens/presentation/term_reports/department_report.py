"""A dean's list of a department's offerings in one term, with the follow-up list."""

from collections.abc import Callable, Iterable, Sequence

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_compact, format_number, format_percent, format_probability
from raterlens.presentation.released_reports.sentences import format_long_date, join_notes
from raterlens.presentation.rendering.blocks import (
    Badge,
    Block,
    BulletList,
    ColumnSpec,
    Document,
    KeyFigure,
    KeyFigures,
    Label,
    Paragraph,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.term_reports import phrases, score_cells
from raterlens.presentation.term_reports.attachments import FollowUpStatus
from raterlens.presentation.term_reports.score_cells import OfferingLinkBuilder, OfferingRow, build_no_link
from raterlens.publication.terms.contents import OfferingOutline, TermMetadata

StatusGetter = Callable[[OfferingOutline], FollowUpStatus | None]
ReplyPredicate = Callable[[OfferingOutline], bool]


def get_no_status(outline: OfferingOutline) -> None:
    return None


def has_no_reply(outline: OfferingOutline) -> bool:
    return False


def build_department_document(
    about: TermMetadata,
    department: str | None,
    outlines: Iterable[OfferingOutline],
    get_status: StatusGetter = get_no_status,
    notices: Sequence[str] = (),
    has_reply: ReplyPredicate = has_no_reply,
) -> Document:
    """Build a dean's list, in the current language.

    Parameters
    ----------
    about
        The release's settings and scales.
    department
        The name of the department, or None for a list that is not limited to one.
    outlines
        The offerings, which are listed by the teacher's name and then by title.
    get_status
        Returns the status of an offering on the follow-up list, or None if it has none.
    notices
        Sentences for the top of the report.
    has_reply
        Returns whether the teacher has replied to an offering's report.

    Returns
    -------
    Document
        The overview, the follow-up list, the table of all offerings and the notes.
    """
    outlines = sort_offerings(outlines)
    sections = [
        build_department_overview(about, outlines, notices),
        build_follow_up_section(about, outlines, get_status=get_status, has_reply=has_reply),
        build_offerings_section(about, outlines, has_reply=has_reply),
        build_reading_notes(about),
    ]
    subtitle = join_notes([_("Courses and follow-up list"), about.term])
    return Document(department or _("Whole institution"), subtitle, sections, phrases.format_term_footer(about))


def sort_offerings(outlines: Iterable[OfferingOutline]) -> list[OfferingOutline]:
    """Return `outlines` sorted by the teacher's name, and then by title."""
    return sorted(
        outlines,
        key=lambda outline: (
            get_natural_sort_key(outline.display_name),
            outline.target,
            get_natural_sort_key(phrases.format_offering_title(outline)),
        ),
    )


def build_department_overview(
    about: TermMetadata, outlines: Sequence[OfferingOutline], notices: Sequence[str] = ()
) -> Section:
    """Return the counts of all `outlines` of a list. The offering of a team counts once."""
    offering_count = len({outline.id for outline in outlines})
    shown = {outline.id: outline for outline in outlines if not outline.withheld}
    note = _("{count} without results").format(count=format_number(offering_count - len(shown)))
    figures = [KeyFigure(_("Courses"), format_number(offering_count), note if offering_count > len(shown) else "")]
    if rated := [outline for outline in shown.values() if outline.response_rate is not None]:
        rate = sum(outline.responses or 0 for outline in rated) / sum(outline.enrolment or 0 for outline in rated)
        figures.append(KeyFigure(_("Response rate"), format_percent(rate), _("in the courses with results")))
    follow_up_count = len({outline.id for outline in outlines if outline.follow_up})
    figures.append(KeyFigure(_("Courses to follow up"), format_number(follow_up_count)))
    if about.is_correction and any(outline.change != "unchanged" for outline in outlines):
        message = _("Corrected on {day}. The list marks each report that has changed or is new.")
        notices = [message.format(day=format_long_date(about.released_at)), *notices]
    blocks: list[Block] = [Paragraph(text, "notice") for text in phrases.list_notices([about], notices)]
    return Section(_("At a glance"), [*blocks, KeyFigures(figures)])


def build_follow_up_section(
    about: TermMetadata,
    outlines: Iterable[OfferingOutline],
    build_link: OfferingLinkBuilder = build_no_link,
    get_status: StatusGetter = get_no_status,
    has_reply: ReplyPredicate = has_no_reply,
) -> Section:
    """Tabulate those of `outlines` that are on the follow-up list or have a status, with the reasons and the rule."""
    entries = [(outline, get_status(outline)) for outline in outlines if outline.follow_up or get_status(outline)]
    has_status = any(status for _outline, status in entries)
    rows: list[TableRow] = [
        [
            _build_offering_label(about, outline, build_link, has_reply),
            " ".join(describe_follow_up_reasons(about, outline)),
            *[_build_status_label(status) if status else ""] * has_status,
        ]
        for outline, status in entries
    ]
    columns = [ColumnSpec(_format_label_title(about), "text"), ColumnSpec(_("Why it is listed"), "prose")]
    table = TableBlock(columns + [ColumnSpec(_("Status"), "prose")] * has_status, rows)
    content = table if rows else Paragraph(_("No course is on the list."))
    return Section(_("Follow-up list"), [content, Paragraph(describe_follow_up_rule(about), "hint")])


def build_offerings_section(
    about: TermMetadata,
    outlines: Iterable[OfferingOutline],
    build_link: OfferingLinkBuilder = build_no_link,
    has_reply: ReplyPredicate = has_no_reply,
) -> Section:
    """Tabulate `outlines` in their order, with their response rates and their results on the lead scale."""
    rows = [
        OfferingRow(about, outline, _build_offering_label(about, outline, build_link, has_reply))
        for outline in outlines
    ]
    return Section(_("Courses"), score_cells.build_offering_blocks(about, _format_label_title(about), rows))


def build_reading_notes(about: TermMetadata) -> Section:
    """Return the terms, the removed circumstances and the limitations of a dean's list."""
    notes = [
        phrases.describe_covered_terms(about),
        *phrases.describe_removed_circumstances(about, about.scales_by_name),
        _(
            "An adjusted score can differ from the raw mean because of any removed circumstances, and because it leans "
            "towards what other courses or earlier terms suggest. Each course's report gives the main reason."
        ),
        describe_comparison_groups(),
        _(
            "In a long list, a few courses are rated better or worse by chance alone. Before you act on a result, look "
            "at its size, at other terms and at other evidence."
        ),
        *phrases.list_term_caveats(about),
    ]
    return Section(_("What to keep in mind"), [BulletList(list(filter(None, notes)))])


def describe_comparison_groups() -> str:
    return _(
        "Similar courses are those of the same type and department, taught by others. Where they are too few, the "
        "group is wider; each course's report says so."
    )


def describe_follow_up_rule(about: TermMetadata) -> str:
    rule = about.follow_up
    return _(
        "A course is listed if its adjusted score for {scale} is worse than {level} with a probability of at least "
        "{probability}, or if fewer than {rate} of the enrolled answered. That is a reason to talk, not a verdict."
    ).format(
        scale=phrases.quote_scale_title(about, about.lead_scale),
        level=format_compact(rule.level),
        probability=format_percent(rule.probability),
        rate=format_percent(rule.min_response_rate),
    )


def describe_follow_up_reasons(about: TermMetadata, outline: OfferingOutline) -> list[str]:
    """Return a sentence for each reason why `outline` is on the follow-up list, or one that it no longer is."""
    if not outline.follow_up:
        return [_("Since a correction, it no longer meets the rule of this list.")]
    reasons = []
    result = score_cells.get_scale_results(about, outline).get(about.lead_scale)
    if "low_score" in outline.follow_up and result and result.adjusted and result.probability_worse is not None:
        reasons.append(
            _("The score of {score} is probably worse than {level} ({probability}).").format(
                score=phrases.format_score(result.adjusted.value),
                level=format_compact(about.follow_up.level),
                probability=format_probability(result.probability_worse),
            )
        )
    if "low_response_rate" in outline.follow_up:
        rate, minimum = outline.response_rate, about.follow_up.min_response_rate
        message = _("Low response rate: under {minimum}.") if rate is None else _("Low response rate: {rate}.")
        reasons.append(message.format(rate=format_percent(rate), minimum=format_percent(minimum)))
    return reasons


def _format_label_title(about: TermMetadata) -> str:
    return _("{teacher} and course").format(teacher=capitalize_first_letter(about.words.target))


def _build_status_label(status: FollowUpStatus) -> Label:
    change = join_notes([status.changed_by, format_long_date(status.changed_at)]) if status.changed_at else ""
    return Label(status.label, f"{status.note} ({change})".strip() if change else status.note, link=status.link)


def _build_offering_label(
    about: TermMetadata, outline: OfferingOutline, build_link: OfferingLinkBuilder, has_reply: ReplyPredicate
) -> Label:
    badge_text = {"changed": _("corrected"), "new": _("added")}.get(outline.change) if about.is_correction else None
    return Label(
        outline.display_name,
        join_notes([phrases.format_offering_title(outline), phrases.format_offering_details(outline)]),
        link=build_link(about, outline),
        badges=[Badge(text, "info") for text in (badge_text, _("has a reply") * has_reply(outline)) if text],
    )
