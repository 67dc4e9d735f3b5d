"""The evidence for a question about people: where and when each of its names occurs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from raterlens.batches.people.assignments import Assignment, list_assignments
from raterlens.batches.people.listed_names import ListedNames, format_person
from raterlens.batches.questions import get_choices
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.problems import ImportProblem
from raterlens.data.ratings import Ratings
from raterlens.language import _

MAX_LISTED_VALUES = 6


class PeopleEvidence:
    listed: ListedNames  # of the latest attempt at identification

    def __init__(self, assignments: Sequence[Assignment], terms: Sequence[str], known: Ratings | None) -> None:
        self._assignments, self._terms, self._known = assignments, terms, known

    def list_lines(self, problem: ImportProblem) -> list[str]:
        """Return a line per name and department for the subject of `problem` and the people in its choices."""
        if not problem.value:
            return []
        aliases = [choice.change.get("target_aliases", {}) for choice in get_choices(problem)]
        lines = []
        for label in dict.fromkeys([problem.value, *(label for entries in aliases for label in entries.values())]):
            spellings, entry = [label], None
            if label in self.listed.indices:
                entry = self.listed.staff.entries[self.listed.indices[label]]
                spellings += [entry.name, *entry.spellings]
            rows = [row for spelling in dict.fromkeys(spellings) for row in self._rows_by_spelling.get(spelling, ())]
            lines += [self._format_rows(rows, department) for department in sorted({row.department for row in rows})]
            if entry and not rows:
                lines.append(_("{name} is in the staff list, and has no ratings.").format(name=format_person(entry)))
        return lines

    @cached_property
    def _rows_by_spelling(self) -> dict[str, list[Assignment]]:
        rows = defaultdict(list)
        for row in (*self._assignments, *(list_assignments(self._known)[0] if self._known else ())):
            rows[row.spelling].append(row)
        return rows

    def _format_rows(self, rows: list[Assignment], department: str) -> str:
        rows = [row for row in rows if row.department == department]
        terms = {row.term for row in rows}
        groups = ([department], sorted({row.course for row in rows}), filter(terms.__contains__, self._terms))
        return f"{rows[0].name}: " + "; ".join(filter(None, map(_join_values, groups)))


def _join_values(values: Iterable[str]) -> str:
    given = [value for value in values if value != NOT_GIVEN]
    return ", ".join(given[:MAX_LISTED_VALUES] + ["…"] * (len(given) > MAX_LISTED_VALUES))
