"""Identity resolution and display names for targets."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import compress

from raterlens.data.identifiers import NOT_GIVEN, apply_aliases, build_sorted_facet, find_code_pairs
from raterlens.data.identity.identity_questions import resolve_questions
from raterlens.data.identity.name_changes import find_latest_names, find_name_change_questions
from raterlens.data.identity.namesakes import LabelsByDepartment, index_known_target_labels, split_namesakes
from raterlens.data.identity.person_names import PersonName, is_person_name
from raterlens.data.identity.spellings import TargetCandidate, find_spelling_questions
from raterlens.data.mapping.identity_mapping import is_id_column
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog
from raterlens.data.ratings import Facet, Ratings

MIN_MISSPELLING_SIMILARITY = 0.85  # a spelling that is less similar to its label is a name change


def has_target_ids(mapping: Mapping) -> bool:
    """Return whether `mapping.target` is a column of ids rather than of names."""
    return bool(mapping.target_name) or is_id_column(mapping.target[0])


def identify_targets(
    facets: dict[str, Facet],
    name: Facet | None,
    raw_ids: Set[str],
    terms: Sequence[str],
    mapping: Mapping,
    log: ImportLog,
    known: Ratings | None,
) -> Facet:
    """Return the target facet with one label per person and with display names.

    `facets` holds the facets by role, with the targets as spelled in the file. `name` is the facet of
    `mapping.target_name`. `raw_ids` are the spellings that come from a column of ids. `terms` lists the terms of the
    file and of `known`, earliest first.
    """
    raw_target = facets["target"]
    known_people = index_known_target_labels(known)
    problem_count = len(log.problems)

    candidates = _list_candidates(raw_target, name, raw_ids, mapping, known_people, known)
    similar, shared = find_spelling_questions(candidates, mapping.target_aliases)
    mapping = resolve_questions(similar, "similar_names", mapping, log)
    mapping = resolve_questions(shared, "shared_names", mapping, log)
    labels = apply_aliases(raw_target.labels, mapping.target_aliases, known_people)
    target = build_sorted_facet(raw_target.codes, labels)

    # Each step requires the previous step's questions to be resolved.
    if not raw_ids >= set(raw_target.labels) and len(log.problems) == problem_count:
        # An id that the mapping assigned to a name may still be shared by namesakes.
        is_name = (label not in raw_ids and is_person_name(label) for label in raw_target.labels)
        ids = set(labels).difference(compress(labels, is_name))
        target = split_namesakes(target, facets.get("department"), ids, known_people, mapping, log)
        if len(log.problems) == problem_count and len(terms) > 1:
            excluded = {*ids, *mapping.target_aliases.values(), *(known.target.labels if known else ())}
            changes = find_name_change_questions(
                facets | {"target": target}, terms, known, excluded, mapping.target_aliases
            )
            resolve_questions(changes, "similar_names", mapping, log)
    name = name or _find_names_in_spellings(raw_target, target)
    return replace(target, names=find_latest_names(target, name, facets.get("term"), terms, known))


def _list_candidates(
    raw_target: Facet,
    name: Facet | None,
    raw_ids: Set[str],
    mapping: Mapping,
    known_people: LabelsByDepartment,
    known: Ratings | None,
) -> list[TargetCandidate]:
    """Return the targets in the file, `known` and `mapping` that have a person's name."""
    aliases = mapping.target_aliases
    labels = apply_aliases(raw_target.labels, aliases, known_people)
    answered = dict(zip(aliases, apply_aliases(list(aliases), aliases, known_people), strict=True))
    answered_labels = dict.fromkeys([*answered.values(), *mapping.target_by_department])
    # Namesakes are listed under their shared name until `split_namesakes` separates them.
    by_name = mapping.target_by_department
    namesakes = {label for key, people in by_name.items() for label in people.values() if label != key}
    ids = set(compress(labels, map(raw_ids.__contains__, raw_target.labels)))
    spellings: dict[str, list[str]] = defaultdict(list)
    if name:
        for target_code, code in find_code_pairs(raw_target, name)[1]:
            spellings[labels[target_code]].append(name.labels[code])
    for label, known_name in zip(known.target.labels, known.target.names, strict=False) if known else ():
        if known_name != label:
            spellings[label].append(known_name)
            ids.update([label] if " " not in label else [])
    for spelling, label in (
        *((label, label) for label in (*labels, *known_people, *answered_labels)),
        *answered.items(),
    ):
        if spelling not in ids or " " in spelling:
            spellings[label].append(spelling)
    counts: dict[str, int] = defaultdict(int)
    for label, count in zip(labels, raw_target.counts.tolist(), strict=True):
        counts[label] += count
    return [
        TargetCandidate(
            label,
            names,
            has_id=label in ids or not is_person_name(label),
            is_known=label in known_people,
            is_answered=label in answered_labels,
            rating_count=counts[label],
        )
        for label, variants in spellings.items()
        if label not in namesakes and (names := tuple(filter(is_person_name, dict.fromkeys(variants))))
    ]


def _find_names_in_spellings(raw_target: Facet, target: Facet) -> Facet:
    """Return a facet of each rating's display name: its label, unless the file spells a different name."""

    def get_name(spelling: str, label: str) -> str:
        if not is_person_name(spelling):
            return NOT_GIVEN
        if label.startswith(spelling):
            return label
        first, second = PersonName.parse(spelling), PersonName.parse(label.partition(" (")[0])
        if first.key == second.key or first.is_abbreviation_of(second):
            return label
        similarity = SequenceMatcher(None, first.unordered_key, second.unordered_key).ratio()
        return label if similarity >= MIN_MISSPELLING_SIMILARITY else spelling

    pair_codes, pairs = find_code_pairs(raw_target, target)
    return build_sorted_facet(pair_codes, [get_name(raw_target.labels[a], target.labels[b]) for a, b in pairs])
