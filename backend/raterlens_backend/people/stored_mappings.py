"""Change what the stored mappings and reports of imports say about a person.

A saved mapping takes precedence over the directory when it is applied to a later file, so it must be kept in step.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.storage.tables import Import, Json

ERASED_TEXT = "[…]"


@dataclass(frozen=True)
class Redaction:
    """The texts by which one data set refers to a person."""

    labels: frozenset[str]  # the person's target labels
    identifiers: frozenset[str]  # the labels, names and spellings that denote nobody else
    names: frozenset[str]  # the identifiers that cannot be mistaken for another value, as an id such as "12" can

    def redact_mapping(self, mapping: Json) -> Json:
        """Return `mapping` without the person's aliases and exclusions, and with their names replaced elsewhere."""
        aliases, namesakes = mapping.get("target_aliases", {}), mapping.get("target_by_department", {})
        target_columns = {*mapping.get("target", ()), *mapping.get("target_name", ())}
        exclusions = {
            column: [value for value in values if value not in self.names]
            if column not in target_columns
            else [value for value in values if value not in self.identifiers]
            for column, values in mapping.get("exclude", {}).items()
        }
        by_name = {name: self._remove_labels(labels) for name, labels in namesakes.items()}
        fields = {
            "exclude": {column: values for column, values in exclusions.items() if values},
            "target_aliases": self._remove_labels(aliases),
            "target_by_department": {name: labels for name, labels in by_name.items() if labels},
        }
        redacted: Json = self._replace_names(mapping, _list_question_names(mapping))
        return redacted | {name: value for name, value in fields.items() if name in mapping}

    def redact_report(self, report: Json, mapping: Json) -> Json:
        """Return `report` without the warnings that quote the person, and with their names replaced elsewhere."""
        patterns = [re.compile(f"['“„]{re.escape(text)}['”“]") for text in self.identifiers]
        warnings = [
            note
            for note in report["warnings"]
            if not any(pattern.search(json.dumps(note, ensure_ascii=False)) for pattern in patterns)
        ]
        protected = {*report["items"], *_list_question_names(mapping)}
        redacted: Json = self._replace_names(report | {"warnings": warnings}, protected)
        return redacted

    def _remove_labels(self, labels_by_key: dict[str, str]) -> dict[str, str]:
        return {key: label for key, label in labels_by_key.items() if label not in self.labels | self.identifiers}

    def _replace_names(self, value: Any, protected: Collection[str]) -> Any:
        """Replace the names in all strings of the JSON `value`, except in those that equal one of `protected`."""
        if isinstance(value, dict):
            return {self._replace_names(k, protected): self._replace_names(v, protected) for k, v in value.items()}
        if isinstance(value, list):
            return [self._replace_names(element, protected) for element in value]
        if isinstance(value, str) and value not in protected:
            for name in sorted(self.names, key=len, reverse=True):
                value = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", ERASED_TEXT, value, flags=re.IGNORECASE)
        return value


def redact_imports(session: Session, dataset_id: str, redaction: Redaction) -> None:
    for record in _list_imports(session, dataset_id):
        record.report = redaction.redact_report(record.report, record.mapping)
        record.mapping = redaction.redact_mapping(record.mapping)


def relabel_stored_aliases(session: Session, dataset_id: str, labels: Mapping[str, str]) -> None:
    """Make the aliases and namesakes that resolve to a key of `labels` resolve to its value."""

    def relabel_values(labels_by_key: dict[str, str]) -> dict[str, str]:
        return {key: labels.get(label, label) for key, label in labels_by_key.items()}

    for record in _list_imports(session, dataset_id):
        namesakes = record.mapping.get("target_by_department", {})
        record.mapping = record.mapping | {
            "target_aliases": relabel_values(record.mapping.get("target_aliases", {})),
            "target_by_department": {name: relabel_values(by_department) for name, by_department in namesakes.items()},
        }


def remove_stored_aliases(session: Session, dataset_id: str, spellings: Collection[str]) -> None:
    """Remove the aliases of `spellings` from the data set's mappings."""
    for record in _list_imports(session, dataset_id):
        aliases = {
            key: label for key, label in record.mapping.get("target_aliases", {}).items() if key not in spellings
        }
        record.mapping = record.mapping | {"target_aliases": aliases}


def reassign_stored_departments(session: Session, dataset_id: str, departments: Json, label: str) -> None:
    """Resolve each name in `departments` to `label` in its listed departments, where a mapping decides on them."""
    for record in _list_imports(session, dataset_id):
        namesakes = {
            name: labels | dict.fromkeys(departments.get(name, ()), label)
            for name, labels in record.mapping.get("target_by_department", {}).items()
        }
        record.mapping = record.mapping | {"target_by_department": namesakes}


def _list_imports(session: Session, dataset_id: str) -> list[Import]:
    return list(session.scalars(select(Import).filter_by(dataset_id=dataset_id)))


def _list_question_names(mapping: Json) -> set[str]:
    """Return the names that identify questions in the ratings too, and so must not change."""
    return {*mapping.get("items", ()), *mapping.get("questions", ())}
