"""Identification of co-teachers whose name denotes different people in different departments."""

from collections.abc import Sequence

from raterlens.batches.people.assignments import Assignment
from raterlens.batches.people.listed_names import ListedNames, format_person
from raterlens.data.problems import Choice, ImportLog, format_list, quote_text
from raterlens.data.questions import build_question
from raterlens.language import _


def identify_co_teachers(
    assignments: Sequence[Assignment], listed: ListedNames, log: ImportLog
) -> dict[Assignment, str]:
    """Return the labels of the co-teachers with a namesake, and log a question per course that is not decided.

    An export states only the course's department, which need not be the co-teacher's.
    """
    mapping, labels = listed.mapping, {}
    for row in (row for row in assignments if row.is_co_teacher and not row.is_id):
        name = mapping.target_aliases.get(row.spelling, row.spelling)
        decided = mapping.target_by_department.get(name, {})
        people = sorted(set(decided.values()), key=lambda label: (label != decided.get(row.department), label))
        if row.course_key in decided:
            labels[row] = decided[row.course_key]
        elif len(people) > 1:
            choices = [
                Choice(
                    label=format_person(listed.staff.entries[listed.indices[label]])
                    if label in listed.indices
                    else label,
                    change={"target_by_department": {name: {row.course_key: label}}},
                )
                for label in people
            ]
            message = _("The co-teacher {name} has a namesake").format(name=quote_text(name))
            prompt = _("Who is {name} in {places}?").format(name=quote_text(name), places=format_list([row.course_key]))
            log.problems.append(build_question(message, _("Choose:"), prompt, choices, value=row.spelling))
    return labels
