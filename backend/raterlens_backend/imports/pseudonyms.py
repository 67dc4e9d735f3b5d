"""Pseudonymize the ids of confidential raters before they are stored."""

import hmac
import re
from dataclasses import replace

from raterlens.data import (
    Facet,
    ImportedRatings,
    ImportReport,
    Mapping,
    RatingsPreview,
    build_sorted_facet,
    get_stems,
    has_rater_markers,
    normalize_name,
    quote_text,
    rename_columns,
)

PSEUDONYM_DIGIT_COUNT = 16  # hexadecimal; with 10^6 raters, the collision probability is 1 in 37 million
PSEUDONYM_PATTERN = re.compile(f"r[0-9a-f]{{{PSEUDONYM_DIGIT_COUNT}}}")


def pseudonymize_raters(imported: ImportedRatings, mapping: Mapping, key: str) -> tuple[ImportedRatings, Mapping]:
    """Pseudonymize the rater ids in the ratings, and drop exclusions by rater id from `mapping`.

    The report of a confidential import contains no ids.
    """
    rater = imported.ratings.rater
    if rater is None:
        return imported, mapping
    keys = _get_column_keys(mapping.rater) if mapping.rater else set()
    exclude = {name: values for name, values in mapping.exclude.items() if not keys & _get_column_keys(name)}
    ratings = replace(imported.ratings, rater=_pseudonymize_facet(rater, key))
    return replace(imported, ratings=ratings), mapping.changed({"exclude": exclude})


def pseudonymize_rater_headers(report: ImportReport, mapping: Mapping, key: str) -> tuple[ImportReport, Mapping]:
    """Return `report` and `mapping` with pseudonyms for column headers, if the file has columns per rater.

    Unmapped headers are replaced too, because they may name raters. Warnings that quote a replaced header are dropped.
    """
    is_marked = not mapping.rater and has_rater_markers(mapping.items)
    if not (mapping.rater_columns or is_marked):
        return report, mapping
    public_names = [*mapping.id_columns, *mapping.background_columns, *mapping.exclude, *report.items]
    public_keys = set(map(normalize_name, public_names))
    headers = [*mapping.answer_columns, *report.columns, *mapping.ignored_columns]
    headers += [name for item, names in mapping.merged_columns.items() for name in (item, *names)]
    # A saved mapping may already contain pseudonyms, of raters who are absent from this file.
    headers = [
        name for name in headers if normalize_name(name) not in public_keys and not PSEUDONYM_PATTERN.fullmatch(name)
    ]
    pseudonyms = {name: _compute_pseudonym(normalize_name(name), key) for name in headers}
    update = {
        "columns": [pseudonyms.get(name, name) for name in report.columns],
        "warnings": [note for note in report.warnings if not any(quote_text(name) in note for name in headers)],
    }
    return report.model_copy(update=update), _rename_headers(mapping, pseudonyms)


def restore_rater_headers(mapping: Mapping, file: RatingsPreview, key: str) -> Mapping:
    """Undo `pseudonymize_rater_headers` for the headers that `file` has."""
    if not any(map(PSEUDONYM_PATTERN.fullmatch, mapping.answer_columns)):
        return mapping
    headers = [*file.columns, *file.column_groups]
    return _rename_headers(mapping, {_compute_pseudonym(normalize_name(name), key): name for name in headers})


def _rename_headers(mapping: Mapping, replacements: dict[str, str]) -> Mapping:
    by_key = {normalize_name(old): new for old, new in replacements.items()}

    def replace_names(names: list[str]) -> list[str]:
        return [by_key.get(normalize_name(name), name) for name in names]

    list_fields = ("known_columns", "ignored_columns", "separate_columns", "keep_direction")
    merged = {replace_names([item])[0]: replace_names(names) for item, names in mapping.merged_columns.items()}
    update = {field: replace_names(getattr(mapping, field)) for field in list_fields} | {"merged_columns": merged}
    return rename_columns(mapping.model_copy(update=update), {old: [new] for old, new in replacements.items()})


def _get_column_keys(name: str) -> set[str]:
    """Return the normalized `name` and its stem, by which a mapping may refer to columns such as "Observer 2"."""
    return set(map(normalize_name, [name, *get_stems([name])]))


def _compute_pseudonym(label: str, key: str) -> str:
    return "r" + hmac.digest(key.encode(), label.encode(), "sha256").hex()[:PSEUDONYM_DIGIT_COUNT]


def _pseudonymize_facet(rater: Facet, key: str) -> Facet:
    """Replace the labels of `rater` with pseudonyms. They are deterministic, so raters stay linked across files."""
    # Sort by pseudonym, because the original order would reveal which id each one belongs to.
    return build_sorted_facet(rater.codes, [_compute_pseudonym(label, key) for label in rater.labels])
