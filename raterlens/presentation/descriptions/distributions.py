"""Tables and histograms of the answers to questions of every kind. The counts are exact, and have passed no gate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from typing import Protocol

from raterlens.language import _
from raterlens.nouns import format_count
from raterlens.number_formats import format_compact, format_number, format_percent
from raterlens.presentation.descriptions.questions import QuestionResult, group_questions
from raterlens.presentation.rendering.blocks import (
    Badge,
    Bar,
    Block,
    ColumnSpec,
    Label,
    Paragraph,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import build_histogram_columns
from raterlens.presentation.wording.scope import describe_scale_ends

MAX_HISTOGRAM_CATEGORY_COUNT = 11  # more columns do not fit a phone
MAX_END_LABEL_LENGTH = 16  # longer labels of the two ends would overlap


class ResponseScale(Protocol):
    """The categories of a question, as in `QuestionResult`."""

    @property
    def kind(self) -> str: ...
    @property
    def numbers(self) -> Sequence[int]: ...
    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def best(self) -> str | None: ...
    @property
    def is_reversed(self) -> bool: ...


def build_question_section(heading: str, questions: Sequence[QuestionResult]) -> Section:
    """Describe questions of several scales in one section.

    Parameters
    ----------
    heading
        The section's heading.
    questions
        The questions, which are grouped by `group_questions`.

    Returns
    -------
    Section
        A subheading and the blocks of `build_distribution_blocks` for each group.
    """
    blocks: list[Block] = []
    for group in group_questions(questions):
        blocks += [Paragraph(group.heading, "lead"), *build_distribution_blocks(group.questions)]
    return Section(heading, blocks)


def build_distribution_blocks(questions: Sequence[QuestionResult]) -> list[Block]:
    """Describe the distribution of each question.

    Parameters
    ----------
    questions
        Questions of any kinds, each with at least one answer.

    Returns
    -------
    list of Block
        One table of histograms per response scale, in which better is to the right; a table of bars per question
        with other categories; and one table of quartiles for the questions without categories.
    """
    by_response_scale, categorical, numeric = defaultdict(list), [], []
    for question in questions:
        if has_histogram(question):
            by_response_scale[question.numbers, question.labels, question.best, question.is_reversed].append(question)
        elif question.counts:
            categorical.append(question)
        else:
            numeric.append(question)
    blocks: list[Block] = []
    for members in by_response_scale.values():
        blocks += [Paragraph(describe_response_scale(members[0]), "caption"), _build_histogram_table(members)]
    blocks += map(_build_bar_table, categorical)
    if numeric:
        blocks.append(_build_quartile_table(numeric))
    return blocks


def has_histogram(question: ResponseScale) -> bool:
    """Return whether the answers are drawn as a histogram, and not as a bar per category."""
    fits_row = question.kind != "choice" and 1 < len(question.numbers) <= MAX_HISTOGRAM_CATEGORY_COUNT
    return bool(question.numbers) and (bool(question.best) or fits_row)


def build_category_columns(question: ResponseScale) -> list[ColumnSpec]:
    """Return the histogram columns of `question` in display order, with words above both ends."""
    titles = list(map(format_number, question.numbers[get_display_order(question)]))
    return build_histogram_columns(titles, *_get_end_labels(question))


def build_bar_row(name: str, count: int, answer_count: int) -> TableRow:
    share = count / answer_count
    return [name, Label(format_number(count), f"({format_percent(share)})"), Bar(share)]


def get_display_order(question: ResponseScale) -> slice:
    """Return the slice that orders the categories from left to right."""
    return slice(None, None, -1 if question.best == "lowest" else 1)


def describe_response_scale(question: ResponseScale) -> str:
    """Return the sentences that explain the direction and the labels of `question`, or their absence."""
    order = get_display_order(question)
    numbers, labels = question.numbers[order], question.labels[order]
    sentences = [_("Worded the other way round.")] * question.is_reversed
    if question.best == "middle":
        sentences.append(_("The middle is best; both ends are worse."))
    elif question.best:
        sentences.append(describe_scale_ends(numbers))
    legend = [f"{format_number(number)} = {label}" for number, label in zip(numbers, labels, strict=True) if label]
    if legend:
        sentences.append(_("On the questionnaire: {labels}.").format(labels="; ".join(legend)))
    elif not question.best:
        sentences.append(_("These numbers have no labels here. See the questionnaire for what each end means."))
    return " ".join(sentences)


def _get_end_labels(question: ResponseScale) -> tuple[str, str]:
    if question.best in ("lowest", "highest"):
        return _("worse"), _("better")
    left, right = question.labels[0], question.labels[-1]
    if all(0 < len(label) <= MAX_END_LABEL_LENGTH for label in (left, right)):
        return left, right
    return (_("worse"), _("worse")) if question.best else ("", "")


def _build_question_label(question: QuestionResult) -> Label:
    badges = [Badge(_("under the minimum"), "outline")] * question.is_below_minimum
    return Label(question.text, f"({format_count(question.answer_count, 'answer')})", badges=badges)


def _build_histogram_table(questions: Sequence[QuestionResult]) -> TableBlock:
    """Return the histograms and means of `questions`, which share their numbers, labels and direction."""
    first = questions[0]
    order = get_display_order(first)
    columns: list[ColumnSpec | str] = [_("Question"), *build_category_columns(first), _("Mean")]
    max_share = max(max(question.counts) / question.answer_count for question in questions)
    rows: list[TableRow] = [
        [
            _build_question_label(question),
            *(
                Bar(count / question.answer_count / max_share, format_number(count), "histogram")
                for count in question.counts[order]
            ),
            Label(format_number(question.mean, 2), is_strong=True),
        ]
        for question in questions
    ]
    return TableBlock(columns, rows)


def _build_bar_table(question: QuestionResult) -> TableBlock:
    names = question.labels
    if question.numbers:
        names = tuple(label or format_number(number) for number, label in zip(question.numbers, names, strict=True))
    title = f"{question.text} ({_('under the minimum')})" if question.is_below_minimum else question.text
    pairs = zip(names, question.counts, strict=True)
    rows = [build_bar_row(name, count, question.answer_count) for name, count in pairs]
    return TableBlock([title, _("Answers"), ColumnSpec(content_type="chart")], rows)


def _build_quartile_table(questions: Sequence[QuestionResult]) -> TableBlock:
    quartile_titles = [_("Lowest"), _("Lower quartile"), _("Median"), _("Upper quartile"), _("Highest")]
    rows = [
        [
            _build_question_label(question),
            *(Label(format_compact(round(value, 2))) for value in astuple(question.summary)),
            Label(format_number(question.mean, 2), is_strong=True),
        ]
        for question in questions
        if question.summary
    ]
    return TableBlock([_("Question"), *quartile_titles, _("Mean")], rows)
