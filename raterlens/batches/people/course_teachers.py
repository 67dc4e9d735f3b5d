"""Identification of the teachers in a course list, with a question about each ambiguous name."""

from collections import defaultdict
from functools import cached_property

from raterlens.batches.people.assignments import Assignment, list_assignments
from raterlens.batches.people.identification import People
from raterlens.batches.people.listed_names import format_person
from raterlens.batches.people.staff_index import get_exact_key
from raterlens.batches.questions import QuestionLog, compute_id, get_effective_answer
from raterlens.batches.records import CourseEntry
from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.identity.person_names import is_person_name
from raterlens.data.problems import quote_text
from raterlens.data.ratings import Ratings
from raterlens.language import _


class CourseTeachers:
    """Resolves the teachers of course entries against `people` and the earlier ratings `known`."""

    def __init__(self, people: People, known: Ratings | None, questions: QuestionLog) -> None:
        self._people, self._known, self._questions = people, known, questions

    def find_label(self, spelling: str, course: CourseEntry) -> str | None:
        """Return the label of the teacher `spelling`, `spelling` if nobody has it, or None if an answer omits them.

        `course.term` must be a label. Namesakes are distinguished by an earlier decision, by the ratings of `course`,
        by its department, or else by a question.
        """
        listed, department = self._people.listed, course.department or NOT_GIVEN
        row = Assignment(spelling, spelling, False, department, course.code, NOT_GIVEN)
        decided = listed.mapping.target_by_department.get(spelling, {})
        if label := decided.get(row.course_key) or decided.get(department):
            return label
        labels = [listed.labels[index] for index in listed.find_candidates(spelling)]
        if is_person_name(spelling):
            labels += sorted(self._unlisted_labels.get(get_exact_key(spelling), ()))
        if len(labels) < 2:
            return labels[0] if labels else listed.mapping.target_aliases.get(spelling, spelling)
        rated = [label for label in labels if (course.code, course.term) in self._rated_courses.get(label, ())]
        members = [label for label in labels if normalize_name(department) in self._get_departments(label)]
        matches = rated or members
        return matches[0] if len(matches) == 1 else self._ask_question(spelling, course, labels)

    def _ask_question(self, spelling: str, course: CourseEntry, labels: list[str]) -> str | None:
        listed = self._people.listed
        candidates = {compute_id(label): label for label in labels}
        # Nothing indicates one of the namesakes, so none of them is the suggestion.
        choices = {"omit": _("Leave this teacher out of the course")}
        for key, label in candidates.items():
            entry = listed.staff.entries[listed.indices[label]] if label in listed.indices else None
            choices[key] = format_person(entry) if entry else label
        offering = quote_text(", ".join(filter(None, [course.code, course.term])))
        text = _("Who is {name} in {places}?").format(name=quote_text(spelling), places=offering)
        evidence = _("The course list names {name}, and several people have this name.").format(
            name=quote_text(spelling)
        )
        question_id = f"people-{compute_id([spelling, *course.key, sorted(labels)])}"
        question = self._questions.add_question("people", question_id, text, choices, [evidence])
        return candidates.get(get_effective_answer(question))

    def _get_departments(self, label: str) -> set[str]:
        """Return the normalized departments of `label` in the staff list and the ratings."""
        listed = self._people.listed
        names = listed.staff.entries[listed.indices[label]].departments if label in listed.indices else []
        names = [*names, *(row.department for row in self._assignments.get(label, ()) if not row.is_co_teacher)]
        return {normalize_name(name) for name in names if name != NOT_GIVEN}

    @cached_property
    def _assignments(self) -> dict[str, list[Assignment]]:
        """The assignments of the batch and the earlier ratings, by label."""
        assignments = defaultdict(list)
        for row, label in self._people.labels.items():
            assignments[label].append(row)
        for row in list_assignments(self._known)[0] if self._known else ():
            assignments[row.spelling].append(row)
        return assignments

    @cached_property
    def _rated_courses(self) -> dict[str, set[tuple[str, str | None]]]:
        return {label: {(row.course, row.term) for row in rows} for label, rows in self._assignments.items()}

    @cached_property
    def _unlisted_labels(self) -> dict[tuple[str, ...], set[str]]:
        """The labels of the rated people who are not listed, by the key of their name."""
        listed, labels = self._people.listed, defaultdict(set)
        for label in self._assignments.keys() - listed.indices.keys():
            name = listed.known[label].name if label in listed.known else self._assignments[label][0].name
            labels[get_exact_key(name)].add(label)
        return labels
