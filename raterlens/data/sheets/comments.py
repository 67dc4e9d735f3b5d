"""Free-text answers, which are returned apart from the ratings."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Comment:
    """One free-text answer of one sheet."""

    question: str
    text: str = field(repr=False)  # plain text with "\n" as line break; omitted from `repr`, which may be logged
    sheet_number: int  # as in `Ratings.sheet_numbers`
    term: str | None  # the label in `Ratings.term`; None if no term is mapped
    course: str | None
    targets: tuple[str, ...]  # the labels of those it is about: a block's teacher, or all teachers of the sheet
