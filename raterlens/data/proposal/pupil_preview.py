"""Preview of a pupil file, with a proposed mapping."""

import re
from collections.abc import Collection
from itertools import permutations
from pathlib import Path
from typing import Any

from raterlens.data.identifiers import build_facet
from raterlens.data.lexicon.number_parsing import parse_numbers
from raterlens.data.lexicon.role_names import normalize_words
from raterlens.data.mapping.role_proposal import match_role_names
from raterlens.data.mapping.table_mapping import Separator
from raterlens.data.proposal.file_preview import TablePreview, read_table_preview
from raterlens.data.pupils import PupilMapping
from raterlens.data.table import Column

# Patterns for the words of a column name, in order of precedence.
_OUTCOME_NAMES = (
    r"\b(outcome|post\w*|nachtest)\b",
    r"\b(achievement|score|test|result|leistung|ergebnis|punkte|note)\b",
)
_NON_OUTCOME_NAME = re.compile(r"\b(id|nr|pre\w*|prior|baseline|vortest)\b")
MAX_NAME_PART_CANDIDATES = 10


class PupilPreview(TablePreview):
    numeric: list[str]  # the mostly numeric columns, which are candidates for the outcome
    mapping: PupilMapping | None  # the proposal, if it has both a target and an outcome


def preview_pupils(
    path: Path | str,
    sheet: str | None = None,
    *,
    targets: Collection[str] = (),
    encoding: str | None = None,
    separator: Separator | None = None,
) -> PupilPreview:
    """Read the leading rows of a pupil file and propose its target and outcome columns.

    Parameters
    ----------
    path
        A CSV, TSV, workbook or SPSS file with one row per pupil.
    sheet
        The worksheet to read. By default, the one with the most filled cells in its leading rows.
    targets
        The labels of the rated targets, which are used to find the target column.
    encoding, separator
        The encoding and the column separator of a text file; detected by default.

    Returns
    -------
    PupilPreview
        The columns, first rows and proposal. Covariates are never proposed. Its `mapping` is None unless both a
        target and an outcome were found.

    Raises
    ------
    ImportFailed
        If the file cannot be read, or `sheet` does not exist.
    """
    table, head = read_table_preview(Path(path), sheet, None, encoding, separator)
    columns = head.columns
    numeric = [name for name, column in columns.items() if _is_numeric_column(column)]
    named_columns = match_role_names(list(columns), table.descriptions).get("target", [])
    target = _find_target_columns(set(targets), columns, numeric, named_columns) or named_columns
    candidates = [
        name for name in numeric if name not in target and not _NON_OUTCOME_NAME.search(normalize_words(name))
    ]
    outcomes = [name for pattern in _OUTCOME_NAMES for name in candidates if re.search(pattern, normalize_words(name))]
    roles: dict[str, Any] = {"target": target, "outcome": next(iter(outcomes), None)}
    fields = table.proposal | {name: value for name, value in roles.items() if value}
    return PupilPreview(
        **dict(table) | {"proposal": fields},
        numeric=numeric,
        mapping=PupilMapping.parse(fields) if all(roles.values()) else None,
    )


def _is_numeric_column(column: Column) -> bool:
    numbers = parse_numbers(column.values, None).values
    return column.matches_majority(numbers.__contains__)


def _find_target_columns(
    targets: set[str], columns: dict[str, Column], numeric: list[str], named_columns: list[str]
) -> list[str]:
    """Return the column, or the pair of name columns, that contains the most `targets`, or [] if none does."""

    def count_known_targets(names: list[str]) -> int:
        return len(targets.intersection(build_facet([columns[name] for name in names]).labels))

    # Any column of small numbers overlaps with numeric target ids, so a numeric column qualifies only by name.
    filled = [name for name in columns if not columns[name].is_blank.all()]
    texts = [name for name in filled if name not in numeric]
    pairs = map(list, permutations(filled[:MAX_NAME_PART_CANDIDATES], 2))
    candidates = [names for names in (named_columns, *([name] for name in texts), *pairs) if names]
    best = max(candidates, key=count_known_targets, default=[]) if targets and filled else []
    return best if best and count_known_targets(best) else []
