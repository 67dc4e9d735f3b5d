"""Separation by department of people who share a name and have no id."""

from collections import defaultdict
from collections.abc import Container

import numpy as np

from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet, find_code_pairs
from raterlens.data.identity.identity_questions import IdentityQuestion, resolve_questions
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, format_list, format_option, quote_text
from raterlens.data.ratings import Facet, Ratings
from raterlens.language import _

LabelsByDepartment = dict[str, dict[str, str]]  # target label by name and department


def format_namesake_label(name: str, department: str) -> str:
    return f"{name} ({department})"


def index_known_target_labels(known: Ratings | None) -> LabelsByDepartment:
    """Return the labels of `known` by name and department, e.g. "Kim Lund (Law)" under the name "Kim Lund"."""
    people: LabelsByDepartment = defaultdict(dict)
    if known:
        department = known.department or _create_blank_facet(known.size)
        _codes, code_pairs = find_code_pairs(known.target, department)
        pairs = [(known.target.labels[target], department.labels[code]) for target, code in code_pairs]
        names = {label: label.removesuffix(f" ({key})") for label, key in pairs if label.endswith(f" ({key})")}
        for label, department_name in pairs:
            people[names.get(label, label)][department_name] = label
    return dict(people)


def split_namesakes(
    target: Facet,
    department: Facet | None,
    ids: Container[str],
    known_people: LabelsByDepartment,
    mapping: Mapping,
    log: ImportLog,
) -> Facet:
    """Return `target` with a separate label for each namesake. Labels in `ids` raise no question."""
    if department is None and not mapping.target_by_department:
        return target
    department = department or _create_blank_facet(len(target.codes))
    pair_codes, pairs = find_code_pairs(target, department)
    departments = defaultdict(list)
    for target_code, code in pairs:
        departments[target.labels[target_code]].append(department.labels[code])

    def get_labels(name: str, answers: Mapping) -> dict[str, str]:
        known = {key: label for key, label in known_people.get(name, {}).items() if key != NOT_GIVEN}
        return known | answers.target_by_department.get(name, {})

    questions = [
        question
        for name, values in departments.items()
        if name not in ids and (question := _build_department_question(name, values, get_labels(name, mapping)))
    ]
    mapping = resolve_questions(questions, "shared_names", mapping, log)
    labels = []
    for target_code, code in pairs:
        name = target.labels[target_code]
        by_key = {normalize_name(key): label for key, label in get_labels(name, mapping).items()}
        labels.append(by_key.get(normalize_name(department.labels[code]), name))
    return build_sorted_facet(pair_codes, labels)


def _create_blank_facet(rating_count: int) -> Facet:
    return Facet(np.zeros(rating_count, dtype=np.int64), (NOT_GIVEN,))


def _build_department_question(name: str, departments: list[str], labels: dict[str, str]) -> IdentityQuestion | None:
    """Return a question if `name` occurs in several departments, at least one of which is not in `labels`."""
    people = list(dict.fromkeys(labels.values())) or [name]
    answered = set(map(normalize_name, labels))
    # A blank department is uninformative, unless there are namesakes to choose from.
    if people == [name]:
        answered.add(NOT_GIVEN)
    spellings = {normalize_name(department): department for department in departments}
    new_departments = sorted(spellings[key] for key in spellings.keys() - answered)
    if not new_departments or len(labels) + len(new_departments) < 2:
        return None

    def create_choice(text: str, added: dict[str, str]) -> Choice:
        change = {"target_by_department": {name: labels | added}}
        return Choice(label=text, change=change, option=_format_options(name, labels | added))

    template = _("One person") if people == [name] else _("One person: the same as {name}")
    same = [
        create_choice(template.format(name=quote_text(person)), dict.fromkeys(new_departments, person))
        for person in people
    ]
    different = create_choice(
        _("Two people") if len(labels) + len(new_departments) == 2 else _("Different people"),
        {department: format_namesake_label(name, department) for department in new_departments},
    )
    message = _("The name {name} occurs in the departments {departments}").format(
        name=quote_text(name), departments=format_list([*labels, *new_departments])
    )
    return IdentityQuestion(name, message, same, different, is_likely_same=False)


def _format_options(name: str, labels: dict[str, str]) -> str:
    """Return the command-line options that set `labels`, by department, for `name`."""
    merged = [department for department, label in labels.items() if label == name]
    split = [department for department, label in labels.items() if label == format_namesake_label(name, department)]
    options = [format_option("one-person", [name, *merged])] if merged else []
    options += [format_option("namesakes", [name, *split])] if split else []
    options += [format_option("namesake-id", [name, key, labels[key]]) for key in labels if key not in merged + split]
    return " ".join(options)
