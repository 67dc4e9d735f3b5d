"""Adaptation of a data set's saved mappings to a new file, whose questionnaire may have changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from raterlens.data.cells import normalize_name
from raterlens.data.layout.group_resolution import rename_columns
from raterlens.data.layout.question_changes import find_new_columns
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.proposal.file_preview import RatingsPreview


@dataclass(frozen=True)
class AdaptedMapping:
    mapping: Mapping
    difference_count: int  # number of questions that the file removes or adds


def adapt_mapping(history: Sequence[Mapping], file: RatingsPreview) -> AdaptedMapping | None:
    """Return the last mapping of the closest questionnaire, extended by earlier items that recur in `file`.

    New columns with answers that are not scored, such as comments, are added as proposed.

    Parameters
    ----------
    history
        The mappings of a data set's imports, earliest first.
    file
        The file to import.

    Returns
    -------
    AdaptedMapping or None
        None if `history` is empty, or if `file` lacks a mapped id, name or score column. Without a score column, also
        None if the number of shared answer columns is 0, or is below both the number of absent and of new ones.
    """
    latest = {mapping.questionnaire: mapping for mapping in history}
    candidates = [
        _adapt_last_mapping([*(other for other in history if other is not last), last], file)
        for last in reversed(history)
        if latest[last.questionnaire] is last
    ]
    return min(filter(None, candidates), key=lambda adapted: adapted.difference_count, default=None)


def _adapt_last_mapping(history: Sequence[Mapping], file: RatingsPreview) -> AdaptedMapping | None:
    columns = set(map(normalize_name, [*file.columns, *file.column_groups]))
    mapping = Mapping.parse(history[-1].model_dump() | {"is_saved": True, "added_items": {}})
    is_wide = not mapping.item_column and not mapping.rater_columns
    if is_wide and mapping.known_columns:
        # An item that was already absent from the previous file does not count as a difference.
        recent_columns = columns | set(map(normalize_name, mapping.known_columns))
        discontinued_items = [item for item in mapping.items if not _is_item_present(item, mapping, recent_columns)]
        mapping = rename_columns(
            mapping, {item: [] for item in discontinued_items if discontinued_items != mapping.items}
        )
    for earlier in reversed(history[:-1]):
        mapping = _restore_items(mapping, earlier, columns if is_wide else None)
    required = [*mapping.id_columns, *mapping.target_name, *filter(None, [mapping.score_column])]
    if not columns.issuperset(map(normalize_name, required)):
        return None
    if mapping.score_column:
        return AdaptedMapping(mapping, 0)
    common_count = sum(_is_item_present(item, mapping, columns) for item in mapping.answer_columns)
    merged = [name for sources in mapping.merged_columns.values() for name in sources]
    new_count = len(find_new_columns(mapping, file.proposal.get("items", []), [*mapping.columns, *merged]))
    absent_count = len(mapping.answer_columns) - common_count
    is_same_questionnaire = common_count >= max(1, min(absent_count, new_count))
    if not is_same_questionnaire:
        return None
    new_names = find_new_columns(mapping, [profile.name for profile in file.profiles], [*mapping.columns, *merged])
    unscored = [profile for profile in file.profiles if profile.name in new_names and not profile.options.is_scored]
    change: dict[str, Any] = {"questions": {profile.name: profile.options.model_dump() for profile in unscored}}
    # A changed file may as well belong to another questionnaire, which its import then decides by similarity.
    change |= {"questionnaire": ""} if absent_count + new_count else {}
    return AdaptedMapping(mapping.changed(change), absent_count + new_count)


def _is_item_present(item: str, mapping: Mapping, columns: set[str]) -> bool:
    return not columns.isdisjoint(map(normalize_name, [item, *mapping.merged_columns.get(item, [])]))


def _restore_items(mapping: Mapping, earlier: Mapping, columns: set[str] | None) -> Mapping:
    """Add the items of the `earlier` mapping that are in `columns`, unless a later mapping excluded them.

    The items of a long-format file are unknown before its import. In that case `columns` is None and all are added.
    """
    scales = {item: scale for scale, items in earlier.scales.items() for item in items}
    mapped_names = [*mapping.columns, *mapping.items, *(item for entry in mapping.scales.values() for item in entry)]
    items = find_new_columns(mapping, list(dict.fromkeys([*earlier.items, *scales, *earlier.reverse])), mapped_names)
    items = [item for item in items if columns is None or _is_item_present(item, earlier, columns)]
    unscored = find_new_columns(mapping, earlier.unscored_questions, mapped_names)
    restored = [*items, *(name for name in unscored if columns and _is_item_present(name, earlier, columns))]
    change: dict[str, Any] = {
        "questions": {name: entry.model_dump() for name, entry in earlier.questions.items() if name in restored},
        "added_items": {item: scales.get(item, "") for item in items},
        "reverse": list(dict.fromkeys([*mapping.reverse, *(item for item in items if item in earlier.reverse)])),
        "item_options": {item: entry.model_dump() for item, entry in earlier.item_options.items() if item in items},
        "merged_columns": earlier.merged_columns,
    }
    # Columns that the earlier mapping did not use remain excluded. Its absent items remain undecided.
    unused = [name for name in earlier.known_columns if name not in (*earlier.items, *earlier.questions, *scales)]
    known_columns = list(dict.fromkeys([*mapping.known_columns, *unused])) if mapping.known_columns else []
    return mapping.changed(change | {"known_columns": known_columns})
