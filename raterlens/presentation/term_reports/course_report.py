"""The report on one offering for one of its teachers."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import shorten

from raterlens.language import _
from raterlens.number_formats import NO_VALUE
from raterlens.presentation.released_reports.coverage import describe_retained_figures, format_retained_note
from raterlens.presentation.released_reports.sentences import format_long_date, join_notes
from raterlens.presentation.rendering.blocks import (
    Block,
    BulletList,
    ColumnSpec,
    Document,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.term_reports import phrases, score_cells
from raterlens.presentation.term_reports.attachments import Attachments, Reply, ReportComment
from raterlens.presentation.term_reports.course_summary import build_summary_blocks
from raterlens.presentation.term_reports.question_tables import build_question_sections
from raterlens.presentation.wording import evaluation_sentences as sentences
from raterlens.publication.contents import Withheld
from raterlens.publication.terms.contents import CourseReport, LastRun, ReleasedScale, ScaleResult, TermMetadata

MAX_FOOTER_NAME_LENGTH = 50


def build_course_document(
    about: TermMetadata, report: CourseReport, attachments: Attachments | None = None
) -> Document:
    """Build the report on one offering for one of its teachers, in the current language.

    Parameters
    ----------
    about
        The release's settings, questions and scales.
    report
        The figures, after the release gate.
    attachments
        Further notices, the teacher's reply and the comments. A withheld report omits the comments.

    Returns
    -------
    Document
        The report. Its first section says how the offering was rated, how sure that is, what stands out and what
        changed.
    """
    attachments = attachments or Attachments()
    notices = [Paragraph(text, "notice") for text in _list_notices(about, report, attachments.notices)]
    sections = [Section(_("At a glance"), [*notices, *_build_opening_blocks(about, report)])]
    if report.scales and not report.withheld:
        sections.append(_build_scales_section(about, report))
    if attachments.reply:
        heading = _("Reply by {name}").format(name=report.display_name)
        sections.append(Section(heading, build_reply_blocks(attachments.reply)))
    if not report.withheld:
        sections += build_question_sections(about, report)
        if attachments.comments is not None:
            sections.append(_build_comments_section(attachments.comments))
        caveats = phrases.list_term_caveats(about, include_rating_limits=False)
        sections.append(Section(_("What to keep in mind"), [BulletList(caveats)]))
    subtitle = join_notes([report.display_name, about.term, phrases.format_offering_details(report), report.department])
    names = (
        shorten(name or "", MAX_FOOTER_NAME_LENGTH, placeholder="…") for name in (report.display_name, report.course)
    )
    footer = join_notes([*names, phrases.format_term_footer(about)])
    return Document(phrases.format_offering_title(report), subtitle, sections, footer)


def build_reply_blocks(reply: Reply) -> list[Block]:
    paragraphs = [Paragraph(line) for line in reply.text.splitlines() if line.strip()]
    if reply.is_outdated:
        message = _("This reply refers to an earlier version of the report, which has since been corrected.")
        paragraphs.insert(0, Paragraph(message, "notice"))
    return [*paragraphs, Paragraph(_("Written on {day}.").format(day=format_long_date(reply.written_at)), "hint")]


def _list_notices(about: TermMetadata, report: CourseReport, notices: Sequence[str]) -> list[str]:
    corrections = []
    if report.stands_since:
        corrections.append(describe_retained_figures(report.stands_since))
    elif about.is_correction and report.change == "changed":
        message = _("Corrected on {day}. This report replaces the earlier one on this course and term.")
        corrections.append(message.format(day=format_long_date(about.released_at)))
    return phrases.list_notices([about], [*corrections, *notices])


def _build_opening_blocks(about: TermMetadata, report: CourseReport) -> list[Block]:
    blocks = build_summary_blocks(about, report)
    warning = Paragraph(
        _(
            "Do not base a decision on one course or term. Ratings do not measure learning, and even adjusted ones "
            "can reflect the subject and the teacher's gender, age or origin."
        )
    )
    if not blocks:
        reason = report.withheld or "few_raters"
        explanation = _(
            "There are no results, to protect those who answered. This says nothing about how good the ratings were."
        )
        blocks = [Paragraph(phrases.format_withholding(about, reason), "lead"), Paragraph(explanation)]
        return blocks if report.withheld else [*blocks, warning]  # questions outside the scales can have results
    blocks.append(warning)
    if report.team_size > 1:
        message = _(
            "A team taught this course. Questions about the teacher count only the answers about {name}. "
            "Questions about the course have the same result for the whole team."
        )
        blocks.append(Paragraph(message.format(name=report.display_name), "hint"))
    return blocks


def _build_scales_section(about: TermMetadata, report: CourseReport) -> Section:
    results = score_cells.get_scale_results(about, report)
    scales_by_range = defaultdict(list)
    for name in score_cells.sort_lead_first(about, report.scales):
        scale = about.scales_by_name[name]
        scales_by_range[phrases.format_scale_range(scale)].append(scale)
    blocks: list[Block] = []
    for scale_range, scales in scales_by_range.items():
        blocks.append(_build_scales_table(about, report, _("Scale, from {range}").format(range=scale_range), scales))
    titles = {name: phrases.quote_scale_title(about, name) for name in results}
    # Only the headline scale names its circumstances, so that the other sentences merge and fit on the first page.
    adjustments = [
        (titles[name], phrases.describe_result_adjustment(about, about.scales_by_name[name], result, index == 0))
        for index, (name, result) in enumerate(results.items())
    ]
    groups = [
        (titles[name], sentences.describe_similar_offerings(similar.level, similar.is_widened))
        for name, result in results.items()
        if (similar := score_cells.get_similar_offerings(result))
    ]
    notes = [
        *phrases.describe_removed_circumstances(about, results),
        *sentences.merge_sentences(adjustments),
        *filter(None, [phrases.describe_unreleased_circumstances(about, report)]),
        *sentences.merge_sentences(groups),
        *[sentences.describe_inseparable_scores()] * any(result.is_inseparable for result in results.values()),
    ]
    hints = [*score_cells.describe_marks(list(results.values())), phrases.describe_covered_terms(about)]
    if any(isinstance(result.last_run, LastRun) for result in results.values()):
        notes.insert(
            0, _("The last run is estimated anew, so an earlier report or the dossier can show another score.")
        )
    blocks += [Paragraph(" ".join(filter(None, hints)), "hint"), *[BulletList(notes)] * bool(notes)]
    return Section(_("Scores"), blocks)


def _build_scales_table(
    about: TermMetadata, report: CourseReport, title: str, scales: Sequence[ReleasedScale]
) -> TableBlock:
    """Return the results of `scales`, which share a range. The last run has a column if any scale has one."""
    axis = score_cells.build_scale_axis(scales[0])
    results = [result for scale in scales if isinstance(result := report.scales[scale.name], ScaleResult)]
    has_last_run = any(isinstance(result.last_run, LastRun) for result in results)
    columns = [ColumnSpec(title, "text"), *score_cells.build_score_columns(axis, results)]
    rows: list[TableRow] = []
    for scale in scales:
        name, result = phrases.format_scale_title(about, scale.name), report.scales[scale.name]
        if isinstance(result, Withheld):
            rows.append([name, Remark(phrases.format_withholding(about, result.withheld))])
            continue
        notes = [
            _("result of the whole team") if result.is_team_result else None,
            None if report.stands_since else format_retained_note(result.stands_since),
        ]
        cells = score_cells.build_score_cells(axis, scale, result)
        rows.append([Label(name, join_notes(notes)), *cells, *[_build_last_run_label(scale, result)] * has_last_run])
    return TableBlock(columns + [ColumnSpec(_("Against the last run"), "phrase")] * has_last_run, rows)


def _build_last_run_label(scale: ReleasedScale, result: ScaleResult) -> Label:
    if not isinstance(last_run := result.last_run, LastRun):
        return Label(NO_VALUE)
    is_clear, score = last_run.standing != "unclear", last_run.adjusted.value
    verdict = score_cells.format_gain(result, score, scale) if is_clear else _("No clear difference")
    note = _("{term}, estimated anew: {score}").format(term=last_run.term, score=phrases.format_score(score))
    return Label(verdict, note, is_clear)


def _build_comments_section(comments: Sequence[ReportComment]) -> Section:
    texts_by_question = defaultdict(list)
    for comment in comments:
        text = _("{comment} [edited by the office]").format(comment=comment.text) if comment.is_edited else comment.text
        texts_by_question[comment.question].append(text)
    blocks: list[Block] = []
    for question, texts in sorted(texts_by_question.items()):
        title = sentences.format_column_name(question)
        repeats_heading = len(texts_by_question) == 1 and title == _("Comments")
        blocks += [*[Paragraph(title, "lead")] * (not repeats_heading), BulletList(texts)]
    hint = _("In random order. Each comment is one person's view.") if comments else _("There are no comments to show.")
    return Section(_("Comments"), [*blocks, Paragraph(hint, "hint")])
