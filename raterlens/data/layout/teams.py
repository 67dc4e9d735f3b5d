"""Assignment of targets to blocks when one column lists all co-teachers after the first teacher."""

import re
from collections import Counter, defaultdict

import numpy as np

from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import build_facet
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_question
from raterlens.data.table import Column, combine_codes, find_blank_rows, find_first_rows
from raterlens.language import _

_LIST_SEPARATOR = re.compile(r";\s*(?:(?:and|und) )?|[|/&]+\s*|\n+| (?:and|und) ")


def build_block_target_columns(
    rows: Rows, mapping: Mapping, grouping: ColumnGrouping, indices: list[int], log: ImportLog
) -> dict[str, list[Column]]:
    """Return one column per block in `indices` for the target, and for the target name if that is mapped.

    Log a question for each listed name that may mean several people and that `mapping.co_teachers` does not resolve.
    """
    list_column = str(grouping.further_targets)
    lists = rows.columns[list_column]
    first_ids = _join_columns(rows, mapping.target)
    first_names = _join_columns(rows, mapping.target_name) if mapping.target_name else first_ids
    courses = rows.columns[mapping.course] if mapping.course else Column(np.zeros_like(lists.codes), [""])
    people = _list_people(first_names, first_ids, mapping)
    team_codes = combine_codes([column.codes for column in (lists, courses, first_ids, first_names)])
    team_names, team_labels = [], []
    problems: dict[tuple[str, str], ImportProblem] = {}
    for team_code, row in enumerate(find_first_rows(team_codes).tolist()):
        course, text = courses.get_text(row), lists.get_text(row)
        names = [first_names.get_text(row), *_split_entries(lists.multiline_texts.get(text, text))]
        labels, counts = [first_ids.get_text(row)], Counter([normalize_name(names[0])])
        for name in names[1:]:
            counts[key := normalize_name(name)] += 1
            entry = name if counts[key] == 1 else f"{name} #{counts[key]}"
            label, candidates = mapping.co_teachers.get(course, {}).get(entry), people.get(key, [])
            if name and not label and (counts[key] > 1 or len(candidates) > 1) and (course, entry) not in problems:
                same = [taken for other, taken in zip(names, labels, strict=False) if normalize_name(other) == key]
                problem = _build_namesake_problem(course, name, entry, candidates, same)
                problems[course, entry] = problem.with_cells(rows.get_cells(list_column, team_codes == team_code))
            labels.append(label or (candidates[0] if name and len(candidates) == 1 else name))
        team_names.append(names)
        team_labels.append(labels)
    log.problems += problems.values()
    if unrated_names := [name for names in team_names for name in names[max(indices) + 1 :] if name]:
        log.add_warning(
            lambda: _("The co-teachers {names} have no block of questions, and got no ratings.").format(
                names=format_list(dict.fromkeys(unrated_names))
            )
        )

    def build_columns(teams: list[list[str]]) -> list[Column]:
        return [Column.from_codes(team_codes, ["".join(team[i : i + 1]) for team in teams]) for i in indices]

    blocks = {mapping.target[0]: build_columns(team_labels)}
    return blocks | {name: build_columns(team_names) for name in mapping.target_name[:1]}


def split_names(text: str) -> list[str]:
    """Split a list of teachers. "0", which evasys writes for none, gives an empty list.

    A comma separates only full names, so "Rossi, Luca" is one name.
    """
    return list(filter(None, _split_entries(text)))


def _split_entries(text: str) -> list[str]:
    """Split `text` as `split_names` does, but keep an empty entry as "", so that later names keep their blocks."""
    names: list[str] = []
    for entry in _LIST_SEPARATOR.split(text):
        parts = entry.strip(" ,").split(",")
        names += parts if all(len(part.split()) > 1 for part in parts) else [",".join(parts)]
    return ["" if name.strip() in ("0", "-", "NA") else name.strip() for name in names]


def _join_columns(rows: Rows, names: list[str]) -> Column:
    columns = [rows.columns[name] for name in names]
    facet = build_facet(columns)
    return Column.from_codes(np.where(find_blank_rows(columns), facet.size, facet.codes), [*facet.labels, ""])


def _list_people(names: Column, ids: Column, mapping: Mapping) -> dict[str, list[str]]:
    """Return the labels by normalized name: those of the first teachers, and of the namesakes in `mapping`."""
    people: dict[str, dict[str, None]] = defaultdict(dict)
    if mapping.target_name:
        for row in find_first_rows(combine_codes([names.codes, ids.codes])).tolist():
            if label := ids.get_text(row):
                people[normalize_name(names.get_text(row))][mapping.target_aliases.get(label, label)] = None
    for name, by_department in mapping.target_by_department.items():
        if len(set(by_department.values())) > 1:
            people[normalize_name(name)] |= dict.fromkeys(by_department.values())
    return {key: list(labels) for key, labels in people.items()}


def _build_namesake_problem(
    course: str, name: str, entry: str, candidates: list[str], same: list[str]
) -> ImportProblem:
    """Return the question who `entry` is. `same` are the labels of the team's earlier teachers called `name`."""

    def build_choice(text: str, label: str) -> Choice:
        option = format_option("co-teacher", [course or "-", entry, label])
        return Choice(label=text, change={"co_teachers": {course: {entry: label}}}, option=option)

    choices = [build_choice(quote_text(label), label) for label in candidates if label not in same]
    choices.append(build_choice(_("Another person of that name"), f"{entry} ({course})" if course else f"{name} #2"))
    choices += [build_choice(_("The same teacher, listed twice"), label) for label in same[:1]]
    message = _("The co-teacher {name} of {course} may be one of several people")
    message = message.format(name=quote_text(name), course=quote_text(course) if course else _("a course"))
    return build_question(message, _("Choose:"), _("Who is this co-teacher?"), choices)
