"""Assemble the library's input of an evaluation from a data set's ratings, its questions and the directory."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import NOT_GIVEN, Facet, OfferingDetails, Ratings, combine_codes, find_first_rows
from raterlens.evaluation import EvaluationData
from raterlens_backend.evaluations.offering_links import load_offering_links
from raterlens_backend.questionnaires.storage import load_questions
from raterlens_backend.storage.offering_rows import OfferingRow, load_offerings
from raterlens_backend.storage.record_tables import Department, Offering, Programme
from raterlens_backend.storage.term_records import get_term_ids

Labels = tuple[str | None, ...]  # of a term, a course and a target


def load_evaluation_data(
    session: Session, dataset_id: str, ratings: Ratings, term_labels: Collection[str]
) -> EvaluationData:
    """Return the data set's `ratings` with the directory's details of the offerings of `term_labels`.

    The directory's enrolments and departments replace those of the exports, since course lists and edits take
    precedence there. An empty `term_labels` selects all offerings.
    """
    scope = Offering.dataset_id == dataset_id
    if term_labels:
        term_ids = get_term_ids(session, dataset_id)
        scope &= Offering.term_id.in_([term_ids[label] for label in term_labels if label in term_ids])
    rows = {row.id: row for row in load_offerings(session, scope)}
    links = load_offering_links(session, dataset_id, term_labels).drop(columns="person_id").to_numpy().tolist()
    offerings: dict[Labels, OfferingRow] = {
        (term, course, target): rows[key] for term, course, target, key in links if key in rows
    }
    department_names = dict(session.execute(select(Department.id, Department.name)).all())
    programme_names = dict(session.execute(select(Programme.id, Programme.name)).all())
    return EvaluationData(
        _apply_directory_values(ratings, offerings, department_names),
        load_questions(session, dataset_id),
        _list_details(offerings, programme_names),
    )


def _list_details(offerings: dict[Labels, OfferingRow], programme_names: dict[str, str]) -> list[OfferingDetails]:
    targets = defaultdict(list)
    for (term, course, target), row in offerings.items():
        targets[term, course, row].append(str(target))
    return [
        OfferingDetails(
            term,
            course,
            row.title,
            row.course_type,
            tuple(sorted(programme_names[key] for key in row.programme_ids)),
            row.attributes,
            tuple(sorted(labels)),
        )
        for (term, course, row), labels in targets.items()
    ]


def _apply_directory_values(
    ratings: Ratings, offerings: dict[Labels, OfferingRow], department_names: dict[str, str]
) -> Ratings:
    """Return `ratings` with the enrolment and the department of each rating that has one of `offerings`."""
    facets = (ratings.term, ratings.course, ratings.target)
    codes = combine_codes([facet.codes for facet in facets if facet])
    first_rows = find_first_rows(codes)
    labels = zip(*(_list_labels(facet, first_rows.tolist()) for facet in facets), strict=True)
    enrolments = np.full(len(first_rows), np.nan) if ratings.enrolment is None else ratings.enrolment[first_rows]
    departments = [label or NOT_GIVEN for label in _list_labels(ratings.department, first_rows.tolist())]
    for index, key in enumerate(labels):
        if row := offerings.get(key):
            enrolments[index] = row.enrolment or np.nan
            departments[index] = department_names.get(row.department_id or "", NOT_GIVEN)
    names, department_codes = np.unique(departments, return_inverse=True)
    return replace(
        ratings,
        enrolment=None if np.isnan(enrolments).all() else enrolments[codes],
        department=None if set(names) == {NOT_GIVEN} else Facet(department_codes[codes], tuple(names.tolist())),
    )


def _list_labels(facet: Facet | None, rows: list[int]) -> list[str | None]:
    return [facet.labels[code] for code in facet.codes[rows].tolist()] if facet else [None] * len(rows)
