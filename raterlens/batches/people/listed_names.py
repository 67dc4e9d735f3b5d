"""Matching of the exports' teachers to listed people, with questions about namesakes and similar names."""

from collections import defaultdict
from collections.abc import Sequence

from raterlens.batches.people.assignments import Assignment
from raterlens.batches.people.staff_index import StaffIndex, share_name_part
from raterlens.batches.people.staff_labels import KnownTarget, assign_labels
from raterlens.batches.records import StaffEntry
from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.identity.identity_questions import IdentityQuestion, resolve_questions
from raterlens.data.identity.namesakes import format_namesake_label
from raterlens.data.identity.person_names import is_person_name
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, format_list, quote_text
from raterlens.data.questions import build_alias_choice, build_distinct_choice, build_question
from raterlens.language import _

MAX_CANDIDATE_COUNT = 8  # of one question about a similar name


def format_person(entry: StaffEntry) -> str:
    details = ", ".join(filter(None, [entry.staff_id or entry.email, *entry.departments]))
    return f"{entry.name} ({details})" if details else entry.name


class ListedNames:
    """The listed people with their labels under the identity decisions of `mapping`."""

    def __init__(self, staff: StaffIndex, known: dict[str, KnownTarget], mapping: Mapping) -> None:
        self.staff, self.known, self.mapping = staff, known, mapping
        self.labels = assign_labels(staff, known, mapping.target_aliases)
        self.indices = {label: index for index, label in enumerate(self.labels)}

    def match_assignments(self, assignments: Sequence[Assignment], log: ImportLog) -> list[str | None]:
        """Return the label of each of `assignments`, or None if it names no listed person. Log open questions."""
        if not self.labels:
            return [None] * len(assignments)
        # An id has the name of its latest term.
        spellings = {assignment.spelling: assignment for assignment in assignments}
        candidates = {spelling: self.find_candidates(spelling) for spelling in spellings}
        questions = [self._check_spelling(spellings[key], candidates[key]) for key in sorted(spellings)]
        resolve_questions(list(filter(None, questions)), "similar_names", self.mapping, log)
        if log.problems:
            return []
        groups = defaultdict(list)
        for assignment in assignments:
            groups[candidates[assignment.spelling]].append(assignment)
        labels: dict[Assignment, str | None] = {}
        for indices, group in sorted(groups.items()):
            labels |= zip(group, self._match_group(indices, group, log), strict=False) if indices else {}
        return [labels.get(assignment) for assignment in assignments]

    def find_candidates(self, spelling: str) -> tuple[int, ...]:
        """Return the indices of the listed people whom `spelling` denotes: several for namesakes."""
        by_name = self.staff.find_by_name(spelling) if is_person_name(spelling) else []
        # An alias from the time when the name was unique must not decide between namesakes.
        if len(by_name) > 1 and not self.staff.find_by_id(spelling):
            return tuple(by_name)
        alias = self.mapping.target_aliases.get(spelling, spelling)
        by_name = self.staff.find_by_name(alias) if alias != spelling else by_name
        if alias in self.indices and (alias != spelling or len(by_name) < 2):
            return (self.indices[alias],)
        # A known target that was not paired with a listed person stays apart.
        return () if alias in self.known else tuple(self.staff.find_by_id(alias) or by_name)

    def _check_spelling(self, assignment: Assignment, indices: tuple[int, ...]) -> IdentityQuestion | None:
        """Return a question if `assignment` resembles a listed person, or has a listed id under another name."""
        spelling, name = assignment.spelling, assignment.name
        if spelling in self.mapping.target_aliases or spelling in self.known or not is_person_name(name):
            return None
        shown = name if name == spelling else format_namesake_label(name, spelling)
        different = build_distinct_choice(_("Somebody who is not in the staff list"), "target", [spelling])
        if indices:
            entry = self.staff.entries[indices[0]]
            if name == spelling or any(share_name_part(name, other) for other in (entry.name, *entry.spellings)):
                return None
            message = _("The id {id} has the names {names}")
            message = message.format(id=quote_text(spelling), names=format_list([name, entry.name]))
            same = [self._build_alias_choice(spelling, indices[0])]
            different = build_alias_choice(different.label, "target", spelling, shown)
            return IdentityQuestion(spelling, message, same, different, False, False)
        similar = (self.staff.find_by_name(name) or self.staff.find_similar(name))[:MAX_CANDIDATE_COUNT]
        if not similar:
            return None
        similar.sort(key=lambda index: not self._is_in_department(index, assignment.department))
        others = ", ".join(quote_text(format_person(self.staff.entries[index]), 120) for index in similar)
        message = _("{name} may be the same person as {others}").format(name=quote_text(shown), others=others)
        same = [self._build_alias_choice(spelling, index) for index in similar]
        is_elsewhere = assignment.department != NOT_GIVEN and self.staff.entries[similar[0]].departments
        is_likely_same = not is_elsewhere or self._is_in_department(similar[0], assignment.department)
        return IdentityQuestion(spelling, message, same, different, is_likely_same)

    def _build_alias_choice(self, spelling: str, index: int) -> Choice:
        person = quote_text(format_person(self.staff.entries[index]), 120)
        text = _("One person: the same as {name}").format(name=person)
        return build_alias_choice(text, "target", spelling, self.labels[index])

    def _is_in_department(self, index: int, department: str) -> bool:
        return normalize_name(department) in map(normalize_name, self.staff.entries[index].departments)

    def _match_group(self, indices: tuple[int, ...], group: list[Assignment], log: ImportLog) -> list[str | None]:
        """Return the labels of the assignments in `group`, whose name the people `indices` have."""
        label = self.labels[indices[0]]
        names = {name for name in {row.spelling for row in group if not row.is_id} if not self.staff.find_by_id(name)}
        named = {row for row in group if row.spelling in names}
        spellings = sorted({row.spelling for row in (named if len(indices) == 1 else group)})
        # The decisions about namesakes do not apply to a spelling that was confirmed to be one of them.
        name = self.staff.entries[indices[0]].name
        is_name_of_group = tuple(self.staff.find_by_name(name)) == indices
        decided = {
            normalize_name(key): value
            for spelling in (label, *[name] * is_name_of_group, *spellings)
            for key, value in self.mapping.target_by_department.get(spelling, {}).items()
        }
        if len(indices) > 1:
            return self._match_namesakes(indices, group, spellings, decided, log)
        self._check_departments(
            indices[0], {row.department for row in named if not row.is_co_teacher}, spellings, decided, log
        )
        if not decided:
            return [label] * len(group)
        return [decided.get(normalize_name(row.department), label) if row in named else label for row in group]

    def _check_departments(
        self, index: int, departments: set[str], spellings: list[str], decided: dict[str, str], log: ImportLog
    ) -> None:
        """Log a question if a listed name occurs in several departments, of which one is new for that person."""
        label, entry = self.labels[index], self.staff.entries[index]
        departments = departments - {NOT_GIVEN}
        earlier = (self.known[label].departments if label in self.known else frozenset()) - {NOT_GIVEN}
        occurring = earlier | set(map(normalize_name, departments))
        if len(occurring) < 2:
            return
        explained = {*earlier, *decided, *map(normalize_name, entry.departments)}
        if not (new := sorted(name for name in departments if normalize_name(name) not in explained)):
            return

        def build_choice(text: str, elsewhere: list[str]) -> Choice:
            labels = {name: decided.get(normalize_name(name), label) for name in sorted(departments)}
            labels |= {name: format_namesake_label(entry.name, name) for name in elsewhere}
            return Choice(label=text, change={"target_by_department": dict.fromkeys(spellings, labels)})

        template = _("In {departments}, somebody who is not in the staff list")
        splits = [new] * (len(new) < len(occurring)) + [[name] for name in new] * (len(new) > 1)
        choices = [build_choice(_("One person"), [])]
        choices += [build_choice(template.format(departments=format_list(split)), split) for split in splits]
        message = _("{name} also occurs in {departments}").format(
            name=quote_text(format_person(entry), 120), departments=format_list(new)
        )
        log.problems.append(
            build_question(message, _("Choose:"), _("Is this one person?"), choices, value=spellings[0])
        )

    def _match_namesakes(
        self,
        indices: tuple[int, ...],
        group: list[Assignment],
        spellings: list[str],
        decided: dict[str, str],
        log: ImportLog,
    ) -> list[str | None]:
        """Tell namesakes apart by department if exactly one of them is in it, and otherwise course by course.

        A co-teacher's department is the course's, so it only suggests an answer.
        """
        labels: list[str | None] = []
        open_departments: dict[str, int] = {}
        open_courses: dict[str, list[int]] = {}
        for row in group:
            members = [index for index in indices if self._is_in_department(index, row.department)]
            label = decided.get(normalize_name(row.course_key))
            is_by_department = len(members) < 2 and not row.is_co_teacher
            labels.append(label or (decided.get(normalize_name(row.department)) if is_by_department else None))
            if labels[-1] is None and is_by_department and members:
                open_departments[row.department] = members[0]
            elif labels[-1] is None:
                open_courses[row.course_key] = members
        name = self.staff.entries[indices[0]].name
        message = _("The staff list has {count} people called {name}").format(count=len(indices), name=quote_text(name))

        def build_choice(text: str, entries: dict[str, str]) -> Choice:
            return Choice(label=text, change={"target_by_department": dict.fromkeys(spellings, entries)})

        def ask(suggestions: dict[str, int]) -> None:
            keys, choices = sorted(suggestions), []
            people = {index: format_person(self.staff.entries[index]) for index in indices}
            if len(set(suggestions.values())) > 1:
                text = "; ".join(f"{key}: {people[suggestions[key]]}" for key in keys)
                entries = {key: self.labels[suggestions[key]] for key in keys}
                choices.append(build_choice(_("Different people. {people}").format(people=text), entries))
            for index in sorted(indices, key=lambda index: index != suggestions[keys[0]]):
                text = _("In each case {name}").format(name=people[index]) if len(keys) > 1 else people[index]
                choices.append(build_choice(text, dict.fromkeys(keys, self.labels[index])))
            unlisted = {key: format_namesake_label(name, key) for key in keys}
            if self.indices.keys().isdisjoint(unlisted.values()):
                choices.append(build_choice(_("Somebody who is not in the staff list"), unlisted))
            prompt = _("Who is {name} in {places}?").format(name=quote_text(name), places=format_list(keys))
            log.problems.append(build_question(message, _("Choose:"), prompt, choices, value=spellings[0]))

        if open_departments:
            ask(open_departments)
        for key, members in sorted(open_courses.items()):
            ask({key: (members or indices)[0]})
        return labels
