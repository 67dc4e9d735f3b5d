"""Identity resolution and ordering for the terms of a batch."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from raterlens.batches.identity_questions import resolve_identities
from raterlens.batches.questions import QuestionLog
from raterlens.batches.records import KnownRecords
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.identity.term_identity import MAX_COMPARED_TERM_COUNT, identify_terms
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog
from raterlens.data.terms.term_order import is_same_term, merge_orders, sort_terms


@dataclass(frozen=True)
class Terms:
    labels: dict[str, str]  # by spelling
    order: list[str]  # of the batch's and the earlier terms, earliest first
    is_order_stated: bool  # the names alone do not give `order`


def identify_batch_terms(
    counts: Counter[str], known: KnownRecords, mapping: Mapping, questions: QuestionLog
) -> tuple[Terms, Mapping]:
    """Resolve the spellings of terms in `counts`, whose frequencies decide between equivalent spellings."""
    earlier = known.ratings.terms_in_time_order if known.ratings else []
    if not counts:
        return Terms({}, earlier, False), mapping
    spellings = sorted(counts)
    first_rows = np.cumsum([0, *(counts[spelling] for spelling in spellings)])[:-1].tolist()
    facet = build_sorted_facet(np.repeat(np.arange(len(spellings)), [counts[key] for key in spellings]), spellings)

    # The directory also has the terms of unrelated data sets, whose order relative to these is meaningless.
    aliased = [mapping.term_aliases.get(spelling, spelling) for spelling in spellings[:MAX_COMPARED_TERM_COUNT]]
    listed = [term for term in known.terms if term in earlier or any(is_same_term(term, other) for other in aliased)]
    known_terms = merge_orders(earlier, listed)
    is_stated = (known.ratings and known.ratings.term_order) or known_terms != sort_terms(known_terms)

    def identify(mapping: Mapping, log: ImportLog) -> Terms:
        term, stated_order = identify_terms(facet, mapping, log, known_terms, known_terms if is_stated else ())
        labels = {spelling: term.labels[term.codes[row]] for spelling, row in zip(spellings, first_rows, strict=True)}
        order = sort_terms({*earlier, *term.labels}, stated_order)
        return Terms(labels, order, bool(set(stated_order) - {NOT_GIVEN}))

    terms, mapping, _warnings = resolve_identities(identify, mapping, questions, "terms")
    return terms, mapping
