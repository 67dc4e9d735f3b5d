"""The mapping fields that resolve the identities of targets, terms and occasions."""
# ruff: noqa: RUF012 (pydantic copies the defaults)

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator

from raterlens.data.cells import normalize_name, normalize_text
from raterlens.data.lexicon.role_names import ACCOUNT_NAME, AMBIGUOUS_TARGET_ID, TARGET_ID, match_names
from raterlens.data.mapping.table_mapping import ADDITIVE, Columns, TableMapping
from raterlens.data.problems import quote_text
from raterlens.language import _

# Fields that record identity decisions about targets and terms. They apply to every file of a data set.
IDENTITY_FIELDS = ("target_aliases", "target_by_department", "term_aliases", "term_order")


def is_id_column(name: str) -> bool:
    """Return whether a column's `name` suggests that it holds the targets' ids."""
    return bool(match_names(f"{TARGET_ID}|{AMBIGUOUS_TARGET_ID}|{ACCOUNT_NAME}", [name]))


def _check_label(text: str) -> str:
    if not (label := normalize_text(text)):
        raise ValueError(_("a name must not be blank"))
    return label


def _resolve_alias_chains(aliases: dict[str, str]) -> dict[str, str]:
    """Return the transitive closure of `aliases`: A -> B and B -> C give A -> C. Raise `ValueError` for a cycle."""
    resolved = {}
    for spelling, label in aliases.items():
        visited = {spelling}
        while aliases.get(label, label) != label:
            if label in visited:
                raise ValueError(_("the spellings of {name} refer to each other").format(name=quote_text(label)))
            visited.add(label)
            label = aliases[label]
        resolved[spelling] = label
    return resolved


def _check_distinct_terms(terms: Sequence[str]) -> Sequence[str]:
    if len(set(terms)) < len(terms):
        raise ValueError(_("each term must be listed once"))
    return terms


NonBlankLabel = Annotated[str, AfterValidator(_check_label)]
# Canonical label by spelling. A spelling that maps to itself is confirmed to be distinct.
Aliases = Annotated[dict[NonBlankLabel, NonBlankLabel], AfterValidator(_resolve_alias_chains)]
BulkAnswer = Literal["same", "different"]


class IdentityMapping(TableMapping):
    target_name: Columns = []
    """The columns of the name that readers see, if `target` is an id. The latest term's name is shown."""
    ignored_id_columns: Annotated[list[str], ADDITIVE] = []
    """The columns that were wrongly detected as the targets' ids."""
    target_aliases: Annotated[Aliases, ADDITIVE] = {}
    """The label that a spelling or id is read as. One that maps to itself is confirmed to be another person."""
    target_by_department: Annotated[dict[NonBlankLabel, dict[NonBlankLabel, NonBlankLabel]], ADDITIVE] = {}
    """The target's label, by name and department. Different people with the same name have different labels."""
    co_teachers: Annotated[dict[str, dict[NonBlankLabel, NonBlankLabel]], ADDITIVE] = {}
    """The target's label, by course ("" if none is mapped) and by name in the list of co-teachers.

    A name that a team has twice is "name #2" the second time.
    """
    similar_names: BulkAnswer | None = None
    """The decision on all similar spellings that `target_aliases` does not resolve, also in later files.

    Spellings are similar if they differ in accents, titles, word order, punctuation, case or initials. Labels
    with digits are never compared, and a changed surname always needs an answer of its own.
    """
    shared_names: BulkAnswer | None = None
    """The decision on all names with several ids or departments that no other field resolves, also in later files."""

    term_aliases: Annotated[Aliases, ADDITIVE] = {}
    """The term that a spelling is read as. One that maps to itself is confirmed to be another term."""
    term_order: Annotated[list[NonBlankLabel], AfterValidator(_check_distinct_terms)] = []
    """The terms, earliest first. It is required only where their names state no order."""

    occasions: Literal["shared", "own"] | None = None
    """Whether an occasion such as L1 is one for all targets, or each target's own in each course and term.

    The import asks if a covariate changes with the occasions; otherwise they are shared.
    """

    def find_optional_columns(self, names: Sequence[str]) -> list[str]:
        """Return the unmapped id columns among `names`, if the target is mapped by its name."""
        if self.target_name or any(map(is_id_column, self.target)):
            return []
        used_keys = set(map(normalize_name, [*self.columns, *self.ignored_id_columns]))
        return [name for name in names if is_id_column(name) and normalize_name(name) not in used_keys]
