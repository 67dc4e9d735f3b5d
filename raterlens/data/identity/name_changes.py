"""Detection of name changes for targets without ids, and selection of the latest display name."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cache
from itertools import permutations

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.identifiers import NOT_GIVEN, find_code_pairs
from raterlens.data.identity.identity_questions import IdentityQuestion
from raterlens.data.identity.person_names import PersonName
from raterlens.data.identity.spellings import create_alias_choices
from raterlens.data.problems import quote_text
from raterlens.data.ratings import Facet, Ratings
from raterlens.language import _

# In a course with more teachers than this, a shared given name is not evidence of a name change.
MAX_TEACHERS_PER_COURSE = 3


def find_latest_names(
    target: Facet, name: Facet, term: Facet | None, terms: Sequence[str], known: Ratings | None
) -> tuple[str, ...]:
    """Return the latest display name for each of `target.labels`, or () if all names equal the labels.

    `name` holds each rating's target name or `NOT_GIVEN`. `terms` lists the terms of the file and of `known`,
    earliest first. Within a term, the last rating takes precedence.
    """
    latest: dict[str, tuple[int, str]] = {}
    if known:
        last_ranks = np.zeros(known.target.size, dtype=np.int64)
        np.maximum.at(last_ranks, known.target.codes, _rank_terms(known.term, terms, known.size))
        known_names = zip(known.target.labels, known.target.names or known.target.labels, strict=True)
        for (label, known_name), rank in zip(known_names, last_ranks.tolist(), strict=True):
            # A name from any term takes precedence over a bare id.
            latest[label] = (rank if known_name != label or " " in label else -1, known_name)
    rating_count = len(target.codes)
    ranks = _rank_terms(term, terms, rating_count)
    named_rows = np.flatnonzero(np.array([label not in ("", NOT_GIVEN) for label in name.labels])[name.codes])
    last_keys = np.full(target.size, -1)
    np.maximum.at(last_keys, target.codes[named_rows], ranks[named_rows] * rating_count + named_rows)
    for label, key in zip(target.labels, last_keys.tolist(), strict=True):
        rank, index = divmod(key, rating_count)
        if key >= 0 and rank >= latest.get(label, (-1, ""))[0]:
            latest[label] = (rank, name.labels[name.codes[index]])
    names = tuple(latest.get(label, (0, label))[1] for label in target.labels)
    return names if names != target.labels or (known and known.target.names) else ()


def find_name_change_questions(
    facets: dict[str, Facet],
    terms: Sequence[str],
    known: Ratings | None,
    excluded: Container[str],
    aliases: dict[str, str],
) -> list[IdentityQuestion]:
    """Return a question for each new name that succeeds a partly equal name as the teacher of a course.

    `facets` holds the file's facets by role. Labels in `excluded` raise no question.
    """
    questions = {}
    for earlier, later, course in find_successions(facets, terms, known, {}):
        # Terms may be appended in any order.
        new_label, other_label = (earlier, later) if later in excluded else (later, earlier)
        if new_label not in excluded:
            same, different = create_alias_choices(new_label, [other_label], aliases)
            message = format_succession(new_label, other_label, course)
            questions[new_label] = IdentityQuestion(new_label, message, same, different, True, False)
    return list(questions.values())


def find_successions(
    facets: dict[str, Facet],
    terms: Sequence[str],
    known: Ratings | None,
    names: dict[str, str],
    role: str = "course",
) -> list[tuple[str, str, str]]:
    """Return (earlier target, later target, level of `role`) for targets with partly equal names in one such level.

    All terms of the earlier target precede those of the later one. `names` has the display names that differ from
    their labels. `role` is "course" or "department".
    """
    teachers: dict[str, set[str]] = defaultdict(set)  # by level
    ranks: dict[str, set[int]] = defaultdict(set)  # term ranks by target
    term_ranks = {term: rank for rank, term in enumerate(terms)}
    for part in (facets, *([known.facets] if known else [])):
        if not {role, "term"} <= part.keys():
            return []
        target = part["target"]
        for code, level_code in find_code_pairs(target, part[role])[1]:
            teachers[part[role].labels[level_code]].add(target.labels[code])
        for code, term in find_code_pairs(target, part["term"])[1]:
            ranks[target.labels[code]].add(term_ranks[part["term"].labels[term]])
    get_name_keys = cache(_get_name_keys)
    successions = []
    for level, labels in sorted(teachers.items()):
        if level == NOT_GIVEN or len(labels) < 2 or (role == "course" and len(labels) > MAX_TEACHERS_PER_COURSE):
            continue
        labels_by_key = defaultdict(list)
        for label in sorted(labels):
            for key in get_name_keys(names.get(label, label)):
                labels_by_key[key].append(label)
        pairs = (pair for group in labels_by_key.values() for pair in permutations(group, 2))
        successions += [(a, b, level) for a, b in pairs if max(ranks[a]) < min(ranks[b])]
    return list(dict.fromkeys(successions))


def format_succession(name: str, other_name: str, course: str) -> str:
    return _(
        "{name} may be another name of {other}: they teach {course} in different terms, "
        "and never occur in the same term"
    ).format(name=quote_text(name), other=quote_text(other_name), course=quote_text(course))


def _rank_terms(term: Facet | None, terms: Sequence[str], rating_count: int) -> Ints:
    """Return the index in `terms` of each rating's term."""
    if term is None:
        return np.zeros(rating_count, dtype=np.int64)
    ranks = {label: rank for rank, label in enumerate(terms)}
    return np.array([ranks[label] for label in term.labels], dtype=np.int64)[term.codes]


def _get_name_keys(name: str) -> list[tuple[str, ...]]:
    """Return the given name, and the surname with the initial; nothing unless `name` is a full name."""
    words = PersonName.parse(name).words
    if len(words) < 2 or len(words[0]) < 2 or len(words[-1]) < 2 or "(" in name:
        return []
    return [(words[0],), (words[-1], words[0][0])]
