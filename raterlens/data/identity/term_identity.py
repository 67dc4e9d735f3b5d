"""Identity resolution and chronological ordering for terms."""

from collections.abc import Sequence
from itertools import pairwise, permutations

import numpy as np

from raterlens.data.identifiers import NOT_GIVEN, apply_aliases, build_sorted_facet
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog, ImportProblem, format_list, quote_text
from raterlens.data.questions import build_alias_choice, build_distinct_choice, build_list_choice, build_question
from raterlens.data.ratings import Facet
from raterlens.data.terms.term_names import parse_term_name
from raterlens.data.terms.term_order import (
    find_conventions,
    is_earlier,
    is_likely_same_term,
    is_same_term,
    merge_orders,
    sort_by_name,
    sort_terms,
)
from raterlens.language import _

MAX_CHOICE_COUNT = 8
# Spellings are compared pairwise. A column with more distinct values than this contains dates or ids.
MAX_COMPARED_TERM_COUNT = 200


def identify_terms(
    term: Facet, mapping: Mapping, log: ImportLog, known_terms: Sequence[str], known_order: Sequence[str]
) -> tuple[Facet, tuple[str, ...]]:
    """Return `term` with one label per term, and the stated order of the file's and the known terms, if any.

    `known_terms` keep their labels. `known_order` is their stated order, or empty if their names determine it.
    """
    known_terms = [label for label in known_terms if label != NOT_GIVEN]
    labels = apply_aliases(term.labels, mapping.term_aliases, set(known_terms))
    term = build_sorted_facet(term.codes, labels)
    spelling_problems: list[ImportProblem] = []
    if term.size <= MAX_COMPARED_TERM_COUNT:
        labels, spelling_problems = _merge_spellings(term, mapping, known_terms)
        log.problems += spelling_problems
        term = build_sorted_facet(term.codes, labels)

    terms = {*known_terms, *term.labels} - {NOT_GIVEN}
    mapped_order = _normalize_order(mapping, terms)
    stated_order = merge_orders(mapped_order, known_order)
    order = sort_terms(terms, stated_order)
    # Ask about the order only after the spellings are resolved.
    if not spelling_problems:
        conventions = find_conventions(terms, stated_order)
        ordered_groups = [set(mapped_order), {*known_order, *known_terms}]
        is_order_ambiguous = any(
            not any({first, second} <= group for group in ordered_groups) and not is_earlier(first, second, conventions)
            for first, second in pairwise(order)
        )
        if is_order_ambiguous:
            file_order = [term.labels[code] for code in np.argsort(np.unique(term.codes, True)[1])]
            ordered_terms = set().union(*ordered_groups)
            log.problems.append(_build_order_problem(order, ordered_terms, conventions, file_order, mapping))
    return term, tuple(order) if stated_order else ()


def _merge_spellings(
    term: Facet, mapping: Mapping, known_terms: Sequence[str]
) -> tuple[list[str], list[ImportProblem]]:
    """Return the canonical label for each of `term.labels`, and the problems for ambiguous spellings.

    The canonical label is the known spelling, or else the most frequent one.
    """
    answered = set(mapping.term_aliases.values())
    confirmed = {label for spelling, label in mapping.term_aliases.items() if spelling == label}
    distinct_terms, labels, problems = list(known_terms), list(term.labels), []
    counts = term.counts
    for code in sorted(range(term.size), key=lambda code: (term.labels[code] not in answered, -counts[code])):
        label = labels[code]
        if label == NOT_GIVEN or label in distinct_terms:
            continue
        others = [other for other in distinct_terms if not {label, other} <= confirmed]
        if equivalent := next((other for other in others if is_same_term(label, other)), None):
            labels[code] = equivalent
            continue
        similar = [other for other in others if is_likely_same_term(label, other)]
        if similar and label not in answered:
            problems.append(_build_spelling_problem(label, similar, mapping))
        distinct_terms.append(label)
    return labels, problems


def _normalize_order(mapping: Mapping, terms: set[str]) -> list[str]:
    """Return `mapping.term_order` in the spellings of `terms`."""
    labels = apply_aliases(mapping.term_order, mapping.term_aliases, terms)
    unlisted = sorted(terms.difference(labels))
    respelled = (
        label if label in terms else next((term for term in unlisted if is_same_term(label, term)), label)
        for label in labels
    )
    return list(dict.fromkeys(respelled))


def _build_spelling_problem(label: str, similar: list[str], mapping: Mapping) -> ImportProblem:
    def compute_start_distance(other: str) -> float:
        starts = [parse_term_name(name).starts or (0,) for name in (label, other)]
        return abs((starts[0][0] or 0) - (starts[1][0] or 0))

    distinct = [*(other for other in similar if other not in mapping.term_aliases), label]
    similar = sorted(similar, key=compute_start_distance)[:MAX_CHOICE_COUNT]
    template = _("The same term as {term}")
    choices = [build_alias_choice(template.format(term=quote_text(other)), "term", label, other) for other in similar]
    choices.append(build_distinct_choice(_("A different term"), "term", distinct))
    message = _("{term} may be another name of {others}").format(term=quote_text(label), others=format_list(similar))
    prompt = _("Which term is {term}?").format(term=quote_text(label))
    return build_question(message, _("Choose:"), prompt, choices, column=mapping.term, value=label)


def _build_order_problem(
    order: list[str], ordered_terms: set[str], conventions: list[int], file_order: list[str], mapping: Mapping
) -> ImportProblem:
    """Return the problem that offers `order` and alternatives, preferring to keep the order of `ordered_terms`."""
    fixed_order = [term for term in order if term in ordered_terms]
    new_terms = [term for term in order if term not in ordered_terms]
    candidates = [order, *(merge_orders(fixed_order, sort_by_name(order, convention)) for convention in conventions)]
    if len(new_terms) == 1:
        candidates += [
            [*fixed_order[:index], *new_terms, *fixed_order[index:]] for index in reversed(range(len(order)))
        ]
    else:
        new_terms_in_file_order = [term for term in file_order if term in new_terms]
        candidates += [fixed_order + new_terms_in_file_order, fixed_order + new_terms[::-1]]
        if len(order) <= 3:
            candidates += map(list, permutations(order))
    distinct = [list(terms) for terms in dict.fromkeys(map(tuple, candidates)) if len(terms) == len(order)]
    choices = [build_list_choice(" → ".join(terms), "term_order", terms) for terms in distinct[:MAX_CHOICE_COUNT]]
    message = _("The names of the terms {terms} leave their order open").format(terms=format_list(order))
    remedy, prompt = _("List the terms, earliest first, or choose:"), _("In which order did the terms take place?")
    return build_question(message, remedy, prompt, choices, column=mapping.term)
