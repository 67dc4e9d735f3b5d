"""The parts of a review that list a batch's terms and people."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from raterlens.batches.identities import BatchIdentities
from raterlens.batches.people.identification import People
from raterlens.batches.review_types import PersonReview, TermReview
from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.notes import Note
from raterlens.data.problems import format_list
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.offerings import find_offerings
from raterlens.language import ngettext
from raterlens.number_formats import format_number


def summarize_terms(identities: BatchIdentities, added: Ratings | None, known: Ratings | None) -> list[TermReview]:
    """Return all terms, earliest first, with the counts of the batch's ratings `added` and course lists."""
    earlier = known.terms_in_time_order if known else []
    terms = {name: TermReview(name=name, is_new=name not in earlier) for name in identities.terms.order}
    offerings = find_offerings(added).offerings if added else ()
    if added and added.term:
        for name, count in Counter(offering.term for offering in offerings).items():
            sheet_count = added.count_sheets(np.equal(added.term.codes, added.term.labels.index(str(name))))
            terms[str(name)].offering_count, terms[str(name)].sheet_count = count, sheet_count
    listed = {(course.term, course.code) for course in identities.courses if course.term}
    for term, _code in listed.difference((offering.term, offering.course) for offering in offerings):
        terms[term].offering_count += 1
    return list(terms.values())


def summarize_people(people: People, listed_labels: Collection[str], added: Ratings | None) -> list[PersonReview]:
    """Return the people of the batch's exports, and those of its staff lists, whose labels are `listed_labels`."""
    spellings, departments = defaultdict(set), defaultdict(set)
    for assignment, label in people.labels.items():
        spellings[label].add(assignment.name)
        departments[label].add(assignment.department)
    counts = dict(zip(added.target.labels, added.target.counts.tolist(), strict=True)) if added else {}
    listed, reviews = people.listed, []
    # The answer about a reassigned offering may give its sheets to a person whom no export names.
    named_labels = {label for label in spellings if label in counts or label in listed.indices or label in listed.known}
    for label in {*named_labels, *counts, *listed_labels}:
        entry = listed.staff.entries[listed.indices[label]] if label in listed.indices else None
        reviews.append(
            PersonReview(
                label=label,
                name=people.names[label],
                staff_id=entry.staff_id if entry else None,
                status="listed" if entry else "known" if label in listed.known else "new",
                spellings=sorted(spellings[label] - {people.names[label], label}),
                departments=sorted(departments[label].union(entry.departments if entry else ()) - {NOT_GIVEN}),
                rating_count=counts.get(label, 0),
            )
        )
    return sorted(reviews, key=lambda person: (normalize_name(person.name), person.label))


def list_people_notes(reviews: Sequence[PersonReview], people: People) -> list[Note]:
    """Return a note on the teachers whom the staff list lacks, if there is a staff list."""
    names = [person.name for person in reviews if person.status == "new"]
    if not (names and people.listed.labels):
        return []

    def format_note() -> str:
        return ngettext(
            "{count} teacher is not in the staff list, and becomes a new person: {names}.",
            "{count} teachers are not in the staff list, and become new people: {names}.",
            len(names),
        ).format(count=format_number(len(names)), names=format_list(names, 20))

    return [Note.from_callable(format_note)]
