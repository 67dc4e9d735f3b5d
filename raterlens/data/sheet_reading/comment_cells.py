"""Reading of free-text answers. No message of the import quotes one."""

from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.cells import normalize_answer
from raterlens.data.layout.item_cells import AnswerLayout, ItemCells
from raterlens.data.lexicon.answer_labels import is_empty_comment
from raterlens.data.limits import MAX_COMMENT_LENGTH
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, group_cells, quote_text
from raterlens.data.questions import build_question
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import get_row_labels, list_group_labels
from raterlens.data.table import Column, combine_codes, find_first_rows
from raterlens.language import _
from raterlens.number_formats import format_number


@dataclass(frozen=True)
class CommentCells:
    """The cells of one question that hold a comment."""

    question: str
    rating_indices: Ints
    column: Column  # one text per element of `rating_indices`, with its line breaks


def read_comment_cells(layout: AnswerLayout, mapping: Mapping, log: ImportLog) -> list[CommentCells]:
    """Return the comments of each comment question, and log those that exceed `MAX_COMMENT_LENGTH`."""
    questions = []
    for cells in layout.unscored:
        if mapping.questions[cells.name].kind != "comment":
            continue
        column = cells.column
        codes = {*map(normalize_answer, mapping.get_item_options(cells.name).missing)}
        codes |= mapping.get_missing_codes(cells.name) | column.declared_missing
        is_comment = ~column.match_predicate(lambda text, codes=codes: is_empty_comment(text, codes))  # type: ignore[misc]
        texts = [column.multiline_texts.get(text, text) for text in column.values]
        lengths = np.array(list(map(len, texts)))
        if (is_too_long := (lengths > MAX_COMMENT_LENGTH)[column.codes]).any():
            _report_long_comments(cells, is_too_long, lengths, mapping, log)
            texts = [
                text if len(text) <= MAX_COMMENT_LENGTH else text[: MAX_COMMENT_LENGTH - 1] + "…" for text in texts
            ]
        rating_indices = np.arange(len(layout.first_row_indices))[cells.ratings]
        questions.append(CommentCells(cells.name, rating_indices[is_comment], Column(column.codes[is_comment], texts)))
    return questions


def build_comments(questions: list[CommentCells], is_kept: Flags, ratings: Ratings) -> tuple[Comment, ...]:
    """Return the comments, by question and then in file order. `is_kept` selects `ratings` among those of the file.

    A comment on the course, which is repeated in each rating of its sheet, is returned once.
    """
    if not questions:
        return ()
    sheet_numbers = ratings.get_sheet_numbers()
    team_codes = combine_codes([sheet_numbers])
    is_in_team = np.bincount(team_codes)[team_codes] > 1
    team_codes = combine_codes([np.where(is_in_team, ratings.target.size + team_codes, ratings.target.codes)])
    teams = list_group_labels(team_codes, ratings.target)
    comments: list[Comment] = []
    for cells in questions:
        rows = (np.cumsum(is_kept) - 1)[cells.rating_indices]
        is_per_teacher = cells.question in ratings.teacher_questions
        distinct = find_first_rows(combine_codes([rows if is_per_teacher else sheet_numbers[rows], cells.column.codes]))
        rows = rows[distinct]
        if is_per_teacher:
            targets: list[tuple[str, ...]] = [(ratings.target.labels[code],) for code in ratings.target.codes[rows]]
        else:
            targets = [teams[code] for code in team_codes[rows].tolist()]
        texts = [cells.column.values[code] for code in cells.column.codes[distinct].tolist()]
        terms, courses = get_row_labels(ratings.term, rows), get_row_labels(ratings.course, rows)
        comments += map(
            Comment, [cells.question] * len(rows), texts, sheet_numbers[rows].tolist(), terms, courses, targets
        )
    return tuple(comments)


def _report_long_comments(
    cells: ItemCells, is_too_long: Flags, lengths: Ints, mapping: Mapping, log: ImportLog
) -> None:
    def format_message(template: str) -> str:
        return template.format(name=quote_text(cells.name), limit=format_number(MAX_COMMENT_LENGTH))

    if mapping.shorten_comments:
        log.add_warning(lambda: format_message(_("Long comments on {name} were shortened to {limit} characters.")))
        return
    # The cells show each comment's length in place of its text.
    template = _("{count} characters")
    column = Column(cells.column.codes, [template.format(count=length) for length in lengths.tolist()])
    indices = np.flatnonzero(is_too_long)
    choice = Choice(
        label=_("Shorten them to the limit"), change={"shorten_comments": True}, option="--shorten-comments"
    )
    message = format_message(_("Comments on {name} are longer than the limit of {limit} characters"))
    problem = build_question(message, _("Correct the file, or choose:"), _("What about them?"), [choice])
    log.problems.append(
        problem.with_cells(group_cells(column, cells.row_numbers, indices, cells.origins or cells.column_name))
    )
