"""The record of one teacher's report in a term's release, against which later releases are checked."""

import json
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from raterlens.evaluation.similar_groups import GroupKey
from raterlens.publication.terms.contents import CategoryAnswers, CourseReport, TeacherReport

RESPONSE_RATE = "%"  # replaces the name of a scale in the keys of groups' figures
REPORT_KEY = b',"report":'  # cannot occur within a JSON string, whose quotation marks are escaped


class QuestionFormat(NamedTuple):
    """The categories and the direction of a question."""

    categories: list[int] | list[str]  # the numbers, or the labels if it has none; empty for `NumberAnswers`
    is_lowest_best: bool = False
    is_reversed: bool = False
    scale: str | None = None  # None for an unscored question, and "" for an item of no scale


class DisclosureHeader(BaseModel):
    """What a later release needs to know about a report without parsing it. It reveals no more than the report."""

    format_version: Literal[2] = 2  # format 1 is the `Disclosure` of a single analysis
    name: str
    display_name: str
    released_at: datetime
    minimum_raters: int
    interval: float
    follow_up_level: float
    term: str | None
    report_count: int  # the number of disclosures in the release
    formats_json: str  # the `QuestionFormat` of each question in the report, by name; see `parse_formats`
    settings: list[tuple[str, str]]  # each scale with a hash that is equal for comparable adjusted scores
    history: list[tuple[str, int]]  # each earlier term of the window with the teacher's number of sheets
    withheld_groups: list[tuple[str, GroupKey]]  # the scales and groups of the report that got no new mean
    item_counts: list[tuple[int, str | None, list[int]]]  # see `list_item_counts`


class TermDisclosure:
    """A header and its report, which is parsed on first use: most checks need only the headers of other terms."""

    def __init__(self, header_json: bytes, report_json: bytes) -> None:
        self.header = header = DisclosureHeader.model_validate_json(header_json)
        self.released_at, self.minimum_raters, self.term = header.released_at, header.minimum_raters, header.term
        self._report_json = report_json

    @classmethod
    def model_validate_json(cls, text: bytes) -> Self:
        """Parse the result of `model_dump_json`. Both are named as in `Disclosure`."""
        header, report = text.split(REPORT_KEY, 1)
        return cls(header + b"}", report.rstrip()[:-1])

    def model_dump_json(self) -> str:
        """Return the header, with the report as its last field. The header takes the names from `report`."""
        header = self.header.model_copy(update={"name": self.report.name, "display_name": self.report.display_name})
        report_json = self.report.model_dump_json(exclude_defaults=True)
        return header.model_dump_json()[:-1] + REPORT_KEY.decode() + report_json + "}"

    @cached_property
    def report(self) -> TeacherReport:
        return TeacherReport.model_validate_json(self._report_json)

    @cached_property
    def settings(self) -> dict[str, str]:
        return dict(self.header.settings)

    @cached_property
    def history(self) -> dict[str, int]:
        return dict(self.header.history)


@lru_cache(maxsize=256)
def parse_formats(text: str) -> dict[str, QuestionFormat]:
    return {name: QuestionFormat(*fields) for name, fields in json.loads(text).items()}


def merge_formats(disclosures: Iterable[TermDisclosure]) -> dict[str, QuestionFormat]:
    """Return the formats of all questions in `disclosures`, which are of one release."""
    texts = dict.fromkeys(disclosure.header.formats_json for disclosure in disclosures)
    return {name: each for text in texts for name, each in parse_formats(text).items()}


def list_item_counts(
    offerings: list[CourseReport], formats: dict[str, QuestionFormat]
) -> list[tuple[int, str | None, list[int]]]:
    """Return the index, the course and the counts of each of `offerings` that is not withheld.

    For each scored question of `formats`, the counts are the number of shown answers and then that of each category.
    The latter are 0 unless the distribution is exact.
    """
    entries = []
    for index, offering in enumerate(offerings):
        counts: list[Any] = []
        for name, question in formats.items():
            if question.scale is not None:
                result = offering.questions.get(name)
                if not isinstance(result, CategoryAnswers):
                    counts += [0] * (len(question.categories) + 1)
                else:
                    counts += [result.answers, *([0] * len(result.counts) if result.unfavourable else result.counts)]
        entries += [] if offering.withheld else [(index, offering.course, counts)]
    return entries
