"""Identity resolution for all teachers of a batch: listed people, then other names, then name changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raterlens.batches.identity_questions import resolve_identities
from raterlens.batches.people.assignments import Assignment
from raterlens.batches.people.co_teachers import identify_co_teachers
from raterlens.batches.people.evidence import PeopleEvidence
from raterlens.batches.people.listed_names import ListedNames
from raterlens.batches.people.name_changes import find_name_change_questions
from raterlens.batches.people.staff_index import StaffIndex
from raterlens.batches.people.staff_labels import index_known_targets
from raterlens.batches.questions import QuestionLog
from raterlens.batches.records import StaffEntry
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.identity.identity_questions import resolve_questions
from raterlens.data.identity.target_identity import identify_targets
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.notes import Note
from raterlens.data.problems import ImportLog
from raterlens.data.ratings import Facet, Ratings


@dataclass(frozen=True)
class People:
    labels: dict[Assignment, str]
    names: dict[str, str]  # the display name of every label of the batch, the staff and the earlier ratings
    listed: ListedNames


def identify_people(
    assignments: Sequence[Assignment],
    staff: Sequence[StaffEntry],
    terms: Sequence[str],
    known: Ratings | None,
    mapping: Mapping,
    questions: QuestionLog,
) -> tuple[People, Mapping, list[Note]]:
    """Resolve the distinct `assignments` to target labels, and return them with the changed `mapping` and warnings.

    `terms` lists all terms, earliest first. Of `mapping`, only the identity fields are used.
    """
    ranks = {term: rank for rank, term in enumerate(terms)}
    assignments = sorted(assignments, key=lambda row: (ranks.get(row.term, -1), row))
    index, known_targets = StaffIndex(staff), index_known_targets(known)
    context = {
        role: _build_facet(values)
        for role in ("department", "course", "term")
        if set(values := [getattr(row, role) for row in assignments]) - {NOT_GIVEN}
    }
    evidence = PeopleEvidence(assignments, terms, known)

    def identify(mapping: Mapping, log: ImportLog) -> People:
        listed = evidence.listed = ListedNames(index, known_targets, mapping)
        labels = listed.match_assignments(assignments, log)
        names = dict(zip(known.target.labels, known.target.names or known.target.labels, strict=True)) if known else {}
        if log.problems:
            return People({}, names, listed)
        if unlisted := [row for row, label in enumerate(labels) if label is None]:
            target = _identify_unlisted(assignments, unlisted, context, terms, known, mapping, log)
            names |= zip(target.labels, target.names or target.labels, strict=True)
            for row, code in zip(unlisted, target.codes.tolist(), strict=True):
                labels[row] = target.labels[code]
        resolved = {assignment: str(label) for assignment, label in zip(assignments, labels, strict=True)}
        if not log.problems:
            resolved |= identify_co_teachers(assignments, listed, log)
        names = {label: label for label in resolved.values()} | names
        names |= {label: entry.name for label, entry in zip(listed.labels, staff, strict=True)}
        if not log.problems and len(terms) > 1 and assignments:
            facets = context | {"target": _build_facet(list(resolved.values()))}
            changes = find_name_change_questions(resolved, facets, names, terms, known, listed)
            resolve_questions(changes, "similar_names", mapping, log)
        return People(resolved, names, listed)

    people, mapping, warnings = resolve_identities(identify, mapping, questions, "people", evidence.list_lines)
    return people, _record_links(people, mapping), warnings


def _identify_unlisted(
    assignments: Sequence[Assignment],
    rows: list[int],
    context: dict[str, Facet],
    terms: Sequence[str],
    known: Ratings | None,
    mapping: Mapping,
    log: ImportLog,
) -> Facet:
    """Return the target facet of the `rows` of `assignments`, as for a single file without a staff list."""
    selected = [assignments[row] for row in rows]
    # Without courses, `identify_targets` asks about no name change. Those may involve listed people.
    facets = {role: facet.subset(np.array(rows)) for role, facet in context.items() if role != "course"}
    facets["target"] = _build_facet([row.spelling for row in selected])
    names = [row.name if row.name != row.spelling else NOT_GIVEN for row in selected]
    name = _build_facet(names) if set(names) - {NOT_GIVEN} else None
    return identify_targets(facets, name, {row.spelling for row in selected if row.is_id}, terms, mapping, log, known)


def _record_links(people: People, mapping: Mapping) -> Mapping:
    """Return `mapping` with an alias for each spelling of a listed person, so that it also reads a single file."""
    aliases = dict(mapping.target_aliases)
    for assignment, label in people.labels.items():
        spelling = assignment.spelling
        if spelling in mapping.target_by_department:
            aliases.pop(spelling, None)
        elif label in people.listed.indices and spelling != label:
            aliases[spelling] = label
            # A label that was chosen earlier under an alias is final.
            if aliases.get(label, label) != label:
                del aliases[label]
    return Mapping.parse(mapping.model_dump() | {"target_aliases": aliases})


def _build_facet(values: Sequence[str]) -> Facet:
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return build_sorted_facet(np.array([codes[value] for value in values], dtype=np.int64), list(codes))
