"""The tables of a records directory, for spreadsheets. They are derived anew after each batch."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from raterlens.batches.records import CourseEntry
from raterlens.batches.records_directory.contents import Records
from raterlens.batches.records_directory.distributions import tabulate_answers
from raterlens.data.identifiers import NOT_GIVEN, find_code_pairs
from raterlens.data.sheets.offerings import RatedOffering, find_offerings

PEOPLE_COLUMNS = ["target", "name", "staff_id", "email", "departments", "spellings", "listed", "ratings"]
QUESTION_COLUMNS = ["question", "text", "kind", "about", "scale", "lowest", "highest", "labels", "questionnaires"]
OFFERING_COLUMNS = [
    *("offering", "term", "course", "title", "course_type", "programmes", "department", "targets", "teachers"),
    *("enrolment", "sheets", "response_rate", "attributes"),
]
COMMENT_COLUMNS = ["term", "course", "targets", "question", "text"]


def build_tables(records: Records) -> dict[str, pd.DataFrame]:
    """Return the tables of `records` by their relative path."""
    people = _tabulate_people(records)
    tables = {"people.csv": people, "questions.csv": _tabulate_questions(records)}
    rated = find_offerings(records.ratings) if records.ratings else None
    offerings = [*(rated.offerings if rated else ())]
    offerings += _list_unrated_offerings(offerings, records.index.courses)
    ranks = {term: rank for rank, term in enumerate(records.index.terms)}
    keys = [(ranks.get(entry.term or "", -1), entry.course or "", entry.targets) for entry in offerings]
    order = sorted(range(len(offerings)), key=keys.__getitem__)
    names = dict(zip(people["target"], people["name"], strict=True))
    tables["offerings.csv"] = _tabulate_offerings([offerings[index] for index in order], records, names)
    if records.ratings and rated:
        offering_numbers = np.argsort(order)[rated.codes] + 1
        counts, means = tabulate_answers(records.ratings, offering_numbers, records.index.catalog)
        tables |= {"distributions.csv": counts, "question_means.csv": means}
    # Sorted by text, so that a comment's position does not lead to its sheet.
    comments = sorted(
        (comment.term or "", comment.course or "", _join_values(comment.targets), comment.question, comment.text)
        for entries in records.comments.values()
        for comment in entries
    )
    return tables | {"comments/comments.csv": pd.DataFrame(comments, columns=COMMENT_COLUMNS)}


def _tabulate_people(records: Records) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    departments, spellings = defaultdict(set), defaultdict(set)
    if ratings := records.ratings:
        target = ratings.target
        for label, name, count in zip(
            target.labels, target.names or target.labels, target.counts.tolist(), strict=True
        ):
            rows[label] = {"target": label, "name": name, "listed": False, "ratings": count}
        if ratings.department:
            for code, department in find_code_pairs(target, ratings.department)[1]:
                departments[target.labels[code]].add(ratings.department.labels[department])
    for entry in records.index.staff:
        row = rows.setdefault(label := str(entry.label), {"target": label, "ratings": 0})
        row |= {"name": entry.name, "staff_id": entry.staff_id, "email": entry.email, "listed": True}
        departments[label].update(entry.departments)
        spellings[label].update(entry.spellings)
    for spelling, label in records.index.decisions.target_aliases.items():
        spellings[label].add(spelling)
    for label, row in rows.items():
        row["departments"] = _join_values(sorted(departments[label] - {NOT_GIVEN}))
        row["spellings"] = _join_values(sorted(spellings[label] - {label, row["name"]}))
    return pd.DataFrame([rows[label] for label in sorted(rows)], columns=PEOPLE_COLUMNS)


def _tabulate_questions(records: Records) -> pd.DataFrame:
    catalog, users = records.index.catalog, defaultdict(list)
    for questionnaire in catalog.questionnaires:
        for name in dict.fromkeys(name for version in questionnaire.versions for name in version.questions):
            users[name].append(questionnaire.name)
    rows = [
        (
            *(name, question.text, question.kind, question.about, question.scale),
            *(question.scale_range or (None, None)),
            *(_join_values(question.labels), _join_values(users[name])),
        )
        for name, question in catalog.questions.items()
    ]
    return pd.DataFrame(rows, columns=QUESTION_COLUMNS)


def _list_unrated_offerings(rated: list[RatedOffering], courses: list[CourseEntry]) -> list[RatedOffering]:
    keys = {(offering.term, offering.course) for offering in rated}
    return [
        RatedOffering(course.term, course.code, course.department, course.enrolment, tuple(course.teachers), 0)
        for course in courses
        if course.term and (course.term, course.code) not in keys
    ]


def _tabulate_offerings(offerings: list[RatedOffering], records: Records, names: dict[str, str]) -> pd.DataFrame:
    rows = [
        (
            *(number, offering.term, offering.course, details.title, details.course_type),
            *(_join_values(details.programmes), offering.department, _join_values(offering.targets)),
            _join_values(names.get(label, label) for label in offering.targets),
            *(offering.enrolment, offering.sheet_count),
            offering.sheet_count / offering.enrolment if offering.enrolment else None,
            _join_values(f"{name}: {value}" for name, value in details.attributes.items()),
        )
        for number, (offering, details) in enumerate(records.describe_offerings(offerings), start=1)
    ]
    return pd.DataFrame(rows, columns=OFFERING_COLUMNS)


def _join_values(values: Iterable[str]) -> str:
    return "; ".join(values)
