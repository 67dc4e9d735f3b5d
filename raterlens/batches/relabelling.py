"""Replacement of an export's spellings of targets and terms by the batch's labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from raterlens.arrays import Ints
from raterlens.batches.people.assignments import Assignment
from raterlens.batches.people.identification import People
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.report import ImportedRatings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import OfferingDetails


def relabel_terms(imported: ImportedRatings, labels: dict[str, str], default_term: str | None) -> ImportedRatings:
    """Return `imported` with the term `labels` by spelling. Without a term facet, all rows get `default_term`."""
    ratings = imported.ratings
    if ratings.term is None and default_term is None:
        return imported
    term = ratings.term or create_constant_facet(ratings.size, str(default_term))
    if ratings.term and all(labels[spelling] == spelling for spelling in term.labels):
        return imported

    def get_label(spelling: str | None) -> str:
        return labels[spelling or str(default_term)]

    return replace(
        imported,
        ratings=replace(ratings, term=build_sorted_facet(term.codes, list(map(get_label, term.labels)))),
        comments=tuple(replace(comment, term=get_label(comment.term)) for comment in imported.comments),
        offerings=tuple(replace(details, term=get_label(details.term)) for details in imported.offerings),
    )


def relabel_targets(
    imported: ImportedRatings, assignments: Sequence[Assignment], codes: Ints, people: People
) -> ImportedRatings:
    """Return `imported` with the labels and names of `people`. `codes` has each rating's index into `assignments`."""
    labels = [people.labels[assignment] for assignment in assignments]
    target = build_sorted_facet(codes, labels)
    names = tuple(people.names[label] for label in target.labels)
    ratings = replace(imported.ratings, target=replace(target, names=() if names == target.labels else names))
    relabelled = replace(imported, ratings=ratings, report=imported.report.model_copy(update={"targets": target.size}))
    if all(assignment.spelling == label for assignment, label in zip(assignments, labels, strict=True)):
        return relabelled
    return replace(
        relabelled,
        comments=tuple(
            map(_create_comment_relabeller(imported.ratings, assignments, codes, labels), imported.comments)
        ),
        offerings=_relabel_offerings(imported.offerings, assignments, labels),
    )


def create_constant_facet(rating_count: int, label: str = NOT_GIVEN) -> Facet:
    return Facet(np.zeros(rating_count, dtype=np.int64), (label,))


def _create_comment_relabeller(
    ratings: Ratings, assignments: Sequence[Assignment], codes: Ints, labels: list[str]
) -> Callable[[Comment], Comment]:
    by_spelling = defaultdict(set)
    for assignment, label in zip(assignments, labels, strict=True):
        by_spelling[assignment.spelling].add(label)
    unique = {spelling: min(options) for spelling, options in by_spelling.items() if len(options) == 1}
    # A comment about a namesake follows its sheet.
    rows = np.flatnonzero(np.array([assignment.spelling not in unique for assignment in assignments])[codes])
    pairs = zip(ratings.get_sheet_numbers()[rows].tolist(), codes[rows].tolist(), strict=True)
    by_sheet = {(number, assignments[code].spelling): labels[code] for number, code in pairs}

    def relabel_comment(comment: Comment) -> Comment:
        targets = {unique.get(name) or by_sheet[comment.sheet_number, name] for name in comment.targets}
        return Comment(
            comment.question, comment.text, comment.sheet_number, comment.term, comment.course, tuple(sorted(targets))
        )

    return relabel_comment


def _relabel_offerings(
    offerings: Sequence[OfferingDetails], assignments: Sequence[Assignment], labels: list[str]
) -> tuple[OfferingDetails, ...]:
    options = defaultdict(set)
    for assignment, label in zip(assignments, labels, strict=True):
        options[assignment.spelling, assignment.course, assignment.term].add(label)
    return tuple(
        replace(details, targets=tuple(sorted(set(targets))))
        for details in offerings
        for targets in product(
            *(sorted(options[name, details.course or NOT_GIVEN, details.term or NOT_GIVEN]) for name in details.targets)
        )
    )
