"""The release file of a term, which has format 3."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from raterlens.publication.archive import ReleaseArchive
from raterlens.publication.garbage_collection import suspend_garbage_collection
from raterlens.publication.terms.contents import (
    GroupSummary,
    OfferingOutline,
    TeacherReport,
    TermMetadata,
    TermRecord,
)
from raterlens.publication.terms.disclosure import TermDisclosure

SUMMARIES_ADAPTER = TypeAdapter(list[GroupSummary])


class _TeacherOutline(TeacherReport):
    offerings: list[OfferingOutline]  # type: ignore[assignment]


class TermReleaseFile(ReleaseArchive):
    """A reader for the release file of a term. The constructor raises InputError for any other file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.about = self._parse_metadata(TermMetadata)

    def read_targets(self, names: Iterable[str]) -> Iterator[TeacherReport]:
        """Return an iterator over the reports of the teachers with the ids `names`."""
        return map(TeacherReport.model_validate_json, self._read_lines("targets", names))

    @suspend_garbage_collection()
    def read_outlines(self, names: Iterable[str]) -> list[OfferingOutline]:
        """Return the offerings of the teachers `names`, without their questions, in the order of `names`."""
        teachers = map(_TeacherOutline.model_validate_json, self._read_lines("targets", names))
        return [outline for teacher in teachers for outline in teacher.offerings]

    @cached_property
    def outlines(self) -> list[OfferingOutline]:
        """All offerings, sorted by the teacher's name and then by course."""
        return self.read_outlines(self.target_departments)

    @cached_property
    def summaries(self) -> list[GroupSummary]:
        """The summaries of the term, the course types and the programmes. Reading one opens every report."""
        return SUMMARIES_ADAPTER.validate_json(self._read_entry("summaries.json"))

    def read_record(self) -> TermRecord:
        return TermRecord.model_validate_json(self._read_entry("record.json"))

    @suspend_garbage_collection()
    def read_disclosures(self, names: Iterable[str]) -> list[TermDisclosure]:
        """Return the disclosures of those teachers in `names` whose reports have figures."""
        names = list(names)
        pairs = zip(self._read_lines("disclosures", names), self._read_lines("targets", names), strict=True)
        return [TermDisclosure(header, report) for header, report in pairs if header]
