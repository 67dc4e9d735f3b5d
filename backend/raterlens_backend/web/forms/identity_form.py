"""The mapping screen's text areas for target and term identities."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel

from raterlens.data import format_namesake_label


class IdentityForm(BaseModel):
    """The IDENTITY_FIELDS of a mapping as lines of semicolon-separated values."""

    target_aliases: str = ""  # per person: the label, then the other spellings
    target_by_department: str = ""  # a name, a department and optionally the label
    term_aliases: str = ""  # per term, as for a person
    term_order: str = ""

    @classmethod
    def from_mapping_fields(cls, fields: dict[str, Any]) -> Self:
        """Return the form whose text areas show the identity entries of the unvalidated mapping `fields`."""
        departments = [
            [name, department] + [label] * (label != format_namesake_label(name, department))
            for name, labels in fields.get("target_by_department", {}).items()
            for department, label in labels.items()
        ]
        return cls(
            target_aliases=_format_aliases(fields.get("target_aliases", {})),
            target_by_department=_format_lines(departments),
            term_aliases=_format_aliases(fields.get("term_aliases", {})),
            term_order=_format_lines([term] for term in fields.get("term_order", [])),
        )

    def parse_identity_fields(self) -> dict[str, Any]:
        """Parse this form's four text areas into the mapping fields of the same names.

        A `target_by_department` line without a department gets the department "", which validation rejects.
        """
        by_department: dict[str, dict[str, str]] = {}
        for name, *rest in _parse_lines(self.target_by_department):
            department = rest[0] if rest else ""
            label = "; ".join(rest[1:]) or format_namesake_label(name, department)
            by_department.setdefault(name, {})[department] = label
        return {
            "target_aliases": _parse_aliases(self.target_aliases),
            "target_by_department": by_department,
            "term_aliases": _parse_aliases(self.term_aliases),
            "term_order": [term for line in _parse_lines(self.term_order) for term in line],
        }


def _parse_lines(text: str) -> list[list[str]]:
    # Parse each line separately, so that an unclosed quotation mark cannot consume the following lines.
    rows = (
        next(csv.reader([line[: csv.field_size_limit()]], delimiter=";", skipinitialspace=True), [])
        for line in text.splitlines()
    )
    return list(filter(None, ([value.strip() for value in row if value.strip()] for row in rows)))


def _format_lines(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=";", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _parse_aliases(text: str) -> dict[str, str]:
    lines = _parse_lines(text)
    distinct = {label: label for label, *spellings in lines if not spellings}
    return distinct | {spelling: label for label, *spellings in lines for spelling in spellings}


def _format_aliases(aliases: dict[str, str]) -> str:
    spellings = defaultdict(list)
    for spelling, label in aliases.items():
        spellings[label].extend([spelling] if spelling != label else [])
    return _format_lines([label, *alternatives] for label, alternatives in spellings.items())
