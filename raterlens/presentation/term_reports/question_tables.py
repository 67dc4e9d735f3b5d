"""The released answers to the questions of a course report, in the questionnaire's own numbers and labels."""

from collections import defaultdict
from collections.abc import Sequence

from raterlens.language import _
from raterlens.number_formats import format_compact, format_number, format_percent
from raterlens.presentation.descriptions import distributions
from raterlens.presentation.released_reports.coverage import format_retained_note
from raterlens.presentation.released_reports.released_parts import build_mean_column
from raterlens.presentation.released_reports.sentences import format_raw_mean, join_notes
from raterlens.presentation.rendering.blocks import (
    Bar,
    Block,
    ColumnSpec,
    GroupHeader,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.term_reports import phrases
from raterlens.presentation.term_reports.score_cells import get_lead_scale
from raterlens.presentation.wording.words import format_span
from raterlens.publication.contents import Withheld
from raterlens.publication.terms.contents import (
    CategoryAnswers,
    CourseReport,
    NumberAnswers,
    ReleasedQuestion,
    TermMetadata,
)


def build_question_sections(about: TermMetadata, report: CourseReport) -> list[Section]:
    """Return a section for the rated questions and one for all others, as far as `report` has any."""
    questions = [about.questions_by_name[name] for name in report.questions]
    rated = [question for question in questions if question.best in ("lowest", "highest")]
    others = [question for question in questions if question.best not in ("lowest", "highest")]
    sections = []
    if rated:
        # A caption stays on the page of the block that follows it, whereas a hint could start a page alone.
        caption = Paragraph(_("How often each answer was given. These means are not adjusted."), "caption")
        sections.append(Section(_("Answers"), [caption, *_build_question_blocks(about, report, rated)]))
    if others:
        if get_lead_scale(about).direction < 0:
            others, report = _mirror_histograms(others, report)
        sections.append(Section(_("Questions that are not scored"), _build_question_blocks(about, report, others)))
    return sections


def _mirror_histograms(
    questions: Sequence[ReleasedQuestion], report: CourseReport
) -> tuple[list[ReleasedQuestion], CourseReport]:
    """Return copies of `questions` and `report` whose histogram categories descend, like an axis on which 1 is best."""
    mirrored_questions, results = [], dict(report.questions)
    for question in questions:
        if not distributions.has_histogram(question):
            mirrored_questions.append(question)
            continue
        categories = {"numbers": question.numbers[::-1], "labels": question.labels[::-1]}
        mirrored_questions.append(question.model_copy(update=categories))
        if isinstance(result := results[question.name], CategoryAnswers):
            results[question.name] = result.model_copy(update={"counts": result.counts[::-1]})
    return mirrored_questions, report.model_copy(update={"questions": results})


def describe_unfavourable_answers(answers: CategoryAnswers) -> str:
    """Return the statement that replaces the counts of an unfavourable group; "" if `answers` has none."""
    if not answers.unfavourable:
        return ""
    if answers.unfavourable == answers.answers:
        message = _("All, or all but one, of {count} answers were worse than the midpoint.")
    else:
        message = _(
            "All, or all but one, of {count} answers that an earlier report did not count were worse than the midpoint."
        )
    return message.format(count=format_number(answers.unfavourable))


def _list_category_names(question: ReleasedQuestion) -> list[str]:
    """Return the label of each category, or its number if it has none."""
    return [label or format_number(question.numbers[index]) for index, label in enumerate(question.labels)]


def _build_question_blocks(
    about: TermMetadata, report: CourseReport, questions: Sequence[ReleasedQuestion]
) -> list[Block]:
    """Return a histogram table per response scale, a bar table per other categorical question, and a numeric table."""
    by_response_scale, categorical, numeric = defaultdict(list), [], []
    for question in questions:
        if distributions.has_histogram(question):
            key = (tuple(question.numbers), tuple(question.labels), question.best, question.is_reversed)
            by_response_scale[key].append(question)
        elif question.labels:
            categorical.append(question)
        else:
            numeric.append(question)
    blocks: list[Block] = []
    for members in by_response_scale.values():
        caption = distributions.describe_response_scale(members[0])
        blocks += [Paragraph(caption, "caption"), _build_histogram_table(about, report, members)]
    blocks += (_build_bar_table(about, report, question) for question in categorical)
    if numeric:
        blocks.append(_build_number_table(about, report, numeric))
    return blocks


def _build_question_label(about: TermMetadata, report: CourseReport, question: ReleasedQuestion) -> Label:
    result = report.questions[question.name]
    notes = [
        _("about the whole course") if report.team_size > 1 and not question.is_about_teacher else None,
        None if isinstance(result, Withheld) or report.stands_since else format_retained_note(result.stands_since),
    ]
    return Label(phrases.format_question_text(about, question.name), join_notes(notes))


def _build_histogram_table(
    about: TermMetadata, report: CourseReport, questions: Sequence[ReleasedQuestion]
) -> TableBlock:
    """Return the histograms of `questions`, which share a response scale, under the titles of their scales."""
    is_bipolar = questions[0].best == "middle"
    shown = [result for question in questions if isinstance(result := report.questions[question.name], CategoryAnswers)]
    max_share = max(((count or 0) / result.answers for result in shown for count in result.counts), default=0) or 1
    columns: list[ColumnSpec | str] = [
        _("Question"),
        *distributions.build_category_columns(questions[0]),
        ColumnSpec(_("Answers"), "count"),
        # The mean of a bipolar question would look ideal for answers at both ends.
        ColumnSpec(_("In the middle"), "count")
        if is_bipolar
        else build_mean_column(_("Mean"), (result.mean for result in shown), "count"),
    ]
    scale_titles = {
        name: _("Single ratings") if scale.is_single_rating else phrases.format_scale_title(about, scale.name)
        for scale in about.scales
        for name in scale.questions
    }
    groups = defaultdict(list)
    for question in questions:
        groups[scale_titles.get(question.name, "")].append(question)
    rows: list[TableRow] = []
    for title, members in sorted(groups.items(), key=lambda group: bool(group[0])):
        if title and len(about.scales) > 1:
            rows.append([GroupHeader(title)])
        for question in members:
            label, result = _build_question_label(about, report, question), report.questions[question.name]
            if isinstance(result, CategoryAnswers):
                rows += _build_histogram_rows(label, question, result, max_share)
            elif isinstance(result, Withheld):
                rows.append([label, Remark(phrases.format_withholding(about, result.withheld, question.name))])
    return TableBlock(columns, rows)


def _build_histogram_rows(
    label: Label, question: ReleasedQuestion, answers: CategoryAnswers, max_share: float
) -> list[TableRow]:
    """Return the row of `answers`; with an unfavourable group, a row for it and one for any other answers."""
    counts = answers.counts[distributions.get_display_order(question)]
    bars = [Bar((count or 0) / answers.answers / max_share, format_number(count), "histogram") for count in counts]
    if question.best == "middle":
        side_length = (len(counts) - 1) // 2
        middle_counts = counts[side_length : len(counts) - side_length]
        is_known = None not in middle_counts and not answers.unfavourable
        summary = format_percent(sum(filter(None, middle_counts)) / answers.answers if is_known else None)
    else:
        summary = format_raw_mean(answers.mean)
    totals: TableRow = [format_number(answers.answers), Label(summary, is_strong=True)]
    if not answers.unfavourable:
        notes = [label.aside, _describe_pooled_categories(answers)]
        return [[Label(label.text, join_notes(notes)), *bars, *totals]]
    rows: list[TableRow] = [[label, Remark(describe_unfavourable_answers(answers), len(counts)), *totals]]
    if answers.unfavourable < answers.answers:
        rows.append([Label("", _("The other answers")), *bars, "", ""])
    return rows


def _describe_pooled_categories(answers: CategoryAnswers) -> str:
    if None not in answers.counts:
        return ""
    message = _("The dashes hide {count} answers in all, so that nobody can be recognised by a rare answer.")
    return message.format(count=format_number(answers.answers - sum(filter(None, answers.counts))))


def _build_bar_table(about: TermMetadata, report: CourseReport, question: ReleasedQuestion) -> TableBlock:
    """Return a row per category of `question` that has a count, and one for the pooled categories."""
    result, label = report.questions[question.name], _build_question_label(about, report, question)
    columns = [ColumnSpec(join_notes([label.text, label.aside]), "text"), ColumnSpec(_("Answers"), "range")]
    if isinstance(result, Withheld):
        return TableBlock(columns, [[phrases.format_withholding(about, result.withheld, question.name), ""]])
    assert isinstance(result, CategoryAnswers)
    pairs = zip(_list_category_names(question), result.counts, strict=True)
    counts = [(name, count) for name, count in pairs if count is not None]
    if None in result.counts:
        pooled_count = result.answers - sum(count for _name, count in counts)
        counts.append((_("All other answers (combined, so that nobody can be recognised)"), pooled_count))
    rows = [distributions.build_bar_row(name, count, result.answers) for name, count in counts]
    return TableBlock([*columns, ColumnSpec(content_type="chart")], rows)


def _build_number_table(about: TermMetadata, report: CourseReport, questions: Sequence[ReleasedQuestion]) -> TableBlock:
    rows: list[TableRow] = []
    for question in questions:
        label, result = _build_question_label(about, report, question), report.questions[question.name]
        if isinstance(result, NumberAnswers):
            lower, median, upper = map(format_compact, result.quartiles or (None,) * 3)
            middle_half = format_span(lower, upper) if result.quartiles else median
            mean = Label(format_number(result.mean, 2), is_strong=True)
            rows.append([label, median, middle_half, format_number(result.answers), mean])
        elif isinstance(result, Withheld):
            rows.append([label, Remark(phrases.format_withholding(about, result.withheld, question.name))])
    totals = [ColumnSpec(_("Answers"), "count"), ColumnSpec(_("Mean"), "count")]
    return TableBlock(
        [
            _("Question"),
            ColumnSpec(_("Median"), "count"),
            ColumnSpec(_("Middle half of the answers"), "range"),
            *totals,
        ],
        rows,
    )
