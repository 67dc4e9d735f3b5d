"""Detection of an unmapped id column that conflicts with the names by which targets are mapped."""

from collections import defaultdict
from typing import Any

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN, build_facet, find_code_pairs
from raterlens.data.layout.rows import Rows
from raterlens.data.lexicon.role_names import TARGET_ID, match_names
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.mapping.role_proposal import is_ambiguous_id_match
from raterlens.data.problems import Choice, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_list_choice, build_question
from raterlens.data.ratings import Facet
from raterlens.language import _


def check_id_columns(target: Facet, rows: Rows, row_indices: Ints, mapping: Mapping) -> ImportProblem | None:
    """Return a problem if an unmapped id column splits or merges the people in `target`, else None."""
    for name in mapping.find_optional_columns(list(rows.columns)):
        ids, *names = (rows.columns[column_name].take_rows(row_indices) for column_name in (name, *mapping.target))
        is_target_id = match_names(TARGET_ID, [name]) or is_ambiguous_id_match(ids, names)
        if is_target_id and (problem := _find_id_conflict(target, name, build_facet([ids]), mapping)):
            return problem
    return None


def _find_id_conflict(target: Facet, column_name: str, ids: Facet, mapping: Mapping) -> ImportProblem | None:
    ids_by_name, names_by_id = defaultdict(set), defaultdict(set)
    for target_code, code in find_code_pairs(target, ids)[1]:
        if (target_id := ids.labels[code]) != NOT_GIVEN:
            ids_by_name[target.labels[target_code]].add(target_id)
            names_by_id[target_id].add(target.labels[target_code])
    options = [format_option("target", [column_name]), format_option("target-name", ["+".join(mapping.target)])]
    change: dict[str, Any] = {"target": [column_name], "target_name": mapping.target}
    if name := next((name for name, values in ids_by_name.items() if len(set(map(normalize_name, values))) > 1), None):
        distinct = sorted(ids_by_name[name])
        message = _("The name {name} has the ids {ids}").format(name=quote_text(name), ids=format_list(distinct))
        # Choosing the id column confirms that these ids are different people.
        change["target_aliases"] = {value: value for value in distinct}
        options.append(format_option("distinct-targets", distinct))
    elif shared_id := next((value for value, names in names_by_id.items() if len(names) > 1), None):
        names = format_list(sorted(names_by_id[shared_id]))
        message = _("The id {id} has the names {names}").format(id=quote_text(shared_id), names=names)
    else:
        return None
    label = _("The id in {column}; readers see the name").format(column=quote_text(column_name))
    by_id = Choice(label=label, change=change, option=" ".join(options))
    label = _("The name; {column} is ignored").format(column=quote_text(column_name))
    by_name = build_list_choice(label, "ignored_id_columns", [column_name], "ignore-id-column")
    return build_question(message, _("Choose:"), _("What identifies a person?"), [by_id, by_name], column=column_name)
