"""Resolution of terms and people across all files of a batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from raterlens.batches.exports import ReadExport
from raterlens.batches.people.assignments import list_assignments
from raterlens.batches.people.course_teachers import CourseTeachers
from raterlens.batches.people.identification import People, identify_people
from raterlens.batches.questions import QuestionLog
from raterlens.batches.records import CourseEntry, IdentityDecisions, KnownRecords, StaffEntry
from raterlens.batches.relabelling import create_constant_facet, relabel_targets, relabel_terms
from raterlens.batches.review_types import BatchAnswers
from raterlens.batches.terms import Terms, identify_batch_terms
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.identity.occasions import identify_occasions
from raterlens.data.identity.target_identity import has_target_ids
from raterlens.data.mapping.identity_mapping import IDENTITY_FIELDS
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.notes import Note
from raterlens.data.problems import ImportLog
from raterlens.data.ratings import Ratings
from raterlens.language import _


@dataclass(frozen=True)
class BatchIdentities:
    terms: Terms
    people: People
    courses: list[CourseEntry]  # with the labels of their terms and teachers
    decisions: IdentityDecisions
    notes: list[Note]


def identify_batch(
    exports: Sequence[ReadExport],
    staff: Sequence[StaffEntry],
    courses: Sequence[CourseEntry],
    known: KnownRecords,
    answers: BatchAnswers,
    questions: QuestionLog,
) -> BatchIdentities:
    """Resolve the terms and targets of all `exports` and `courses`, and update each export in place."""
    stated = {name: answers.mapping.get(name) for name in (*IDENTITY_FIELDS, "similar_names", "shared_names")}
    # The identity rules take a complete mapping, but use only its identity fields.
    mapping = Mapping.parse({"target": "target", "items": ["item"], **known.decisions.model_dump()})
    mapping = mapping.changed({name: value for name, value in stated.items() if value})

    counts = Counter(course.term for course in courses if course.term)
    for export in exports:
        if term := export.imported.ratings.term:
            counts.update(dict(zip(term.labels, term.counts.tolist(), strict=True)))
        elif export.source.answers.term:
            counts[export.source.answers.term] += export.imported.ratings.size
    terms, mapping = identify_batch_terms(counts, known, mapping, questions)
    for export in exports:
        export.imported = relabel_terms(export.imported, terms.labels, export.source.answers.term)

    by_export = [list_assignments(export.imported.ratings, has_target_ids(export.mapping)) for export in exports]
    assignments = {assignment for distinct, _codes in by_export for assignment in distinct}
    people, mapping, notes = identify_people(list(assignments), staff, terms.order, known.ratings, mapping, questions)
    decisions = IdentityDecisions(**mapping.model_dump(include=set(IDENTITY_FIELDS)))
    for export, (distinct, codes) in zip(exports, by_export, strict=True):
        export.imported = relabel_targets(export.imported, distinct, codes, people)
        export.mapping = export.mapping.model_copy(update=dict(decisions))
    _complete_facets(exports, people, terms, known.ratings)
    teachers = CourseTeachers(people, known.ratings, questions)
    return BatchIdentities(
        terms, people, [_identify_course(course, terms, teachers) for course in courses], decisions, notes
    )


def _complete_facets(exports: Sequence[ReadExport], people: People, terms: Terms, known: Ratings | None) -> None:
    """Give each export the course and department facets that appending needs, its occasions and the term order."""
    listed = zip(people.listed.labels, people.listed.staff.entries, strict=True)
    departments = {label: entry.departments[0] for label, entry in listed if entry.departments}
    parts = [known] if known else [export.imported.ratings for export in exports]
    roles = {role for part in parts for role in part.facets}
    if not known and any(not departments.keys().isdisjoint(part.target.labels) for part in parts):
        roles.add("department")
    for export in exports:
        ratings = export.imported.ratings
        facets = ratings.facets
        if ratings.occasion:
            facets["occasion"] = identify_occasions(facets, {}, export.mapping, ImportLog(), known)
        if "course" in roles and not ratings.course:
            facets["course"] = create_constant_facet(ratings.size)
        if "department" in roles and not ratings.department:
            labels = [departments.get(label, NOT_GIVEN) for label in ratings.target.labels]
            facets["department"] = build_sorted_facet(ratings.target.codes, labels)
            if set(labels) != {NOT_GIVEN}:
                export.source.review.warnings.append(Note.from_callable(_format_department_note))
        order = tuple(terms.order) if terms.is_order_stated else ()
        export.imported = replace(export.imported, ratings=replace(ratings.with_facets(facets), term_order=order))


def _format_department_note() -> str:
    return _("The file has no department column. Each teacher's first department in the staff list is used.")


def _identify_course(course: CourseEntry, terms: Terms, teachers: CourseTeachers) -> CourseEntry:
    """Return `course` with labels for its term and for each teacher who is identified."""
    course = course.model_copy(update={"term": course.term and terms.labels[course.term]})
    labels = (teachers.find_label(spelling, course) for spelling in course.teachers)
    return course.model_copy(update={"teachers": list(dict.fromkeys(filter(None, labels)))})
