"""Detection of name changes among the teachers of a batch, the listed people and the earlier ratings."""

from collections.abc import Sequence

from raterlens.batches.people.assignments import Assignment
from raterlens.batches.people.listed_names import ListedNames, format_person
from raterlens.data.identity.identity_questions import IdentityQuestion
from raterlens.data.identity.name_changes import find_successions, format_succession
from raterlens.data.identity.person_names import is_person_name
from raterlens.data.problems import quote_text
from raterlens.data.questions import build_alias_choice, build_distinct_choice
from raterlens.data.ratings import Facet, Ratings
from raterlens.language import _


def find_name_change_questions(
    labels: dict[Assignment, str],
    facets: dict[str, Facet],
    names: dict[str, str],
    terms: Sequence[str],
    known: Ratings | None,
    listed: ListedNames,
) -> list[IdentityQuestion]:
    """Return a question for each name that is new to the data set and may be another name of a different target.

    The evidence is a shared course, or a shared department if exactly one of the two is listed. `facets` holds the
    facets of the assignments in `labels`, and `names` the display names by label.
    """
    aliases = listed.mapping.target_aliases
    answered = {*aliases.values(), *listed.known}
    spellings = {label: row.spelling for row, label in labels.items() if not (row.is_id or label in answered)}
    spellings = {label: name for label, name in spellings.items() if name not in aliases and is_person_name(name)}
    if not spellings:
        return []
    candidates: dict[str, dict[str, tuple[str, str]]] = {}  # (role, level) by new label and other label
    for role in ("course", "department") if listed.labels else ("course",):
        for earlier, later, level in find_successions(facets, terms, known, names, role):
            listed_count = (earlier in listed.indices) + (later in listed.indices)
            if listed_count == 2 or (role == "department" and not listed_count):
                continue
            # A label of the earlier ratings never changes, and a listed person's only to such a label.
            new, other = sorted((later, earlier), key=lambda label: (label in listed.known, label in listed.indices))
            if new not in spellings and not (listed_count or other in listed.known):
                new, other = other, new
            if new in spellings:
                candidates.setdefault(new, {}).setdefault(other, (role, level))
    return [_build_question(spellings[new], others, names, listed) for new, others in sorted(candidates.items())]


def _build_question(
    spelling: str, others: dict[str, tuple[str, str]], names: dict[str, str], listed: ListedNames
) -> IdentityQuestion:
    def format_label(label: str) -> str:
        return format_person(listed.staff.entries[listed.indices[label]]) if label in listed.indices else names[label]

    other, (role, level) = next(iter(others.items()))
    if role == "course":
        message = format_succession(spelling, names[other], level)
    else:
        message = _("{name} may be another name of {other}: they teach in {department}, but never in the same term")
        message = message.format(
            name=quote_text(spelling), other=quote_text(names[other]), department=quote_text(level)
        )
    template = _("One person: the same as {name}")
    same = [
        build_alias_choice(template.format(name=quote_text(format_label(label), 120)), "target", spelling, label)
        for label in others
    ]
    text = _("Two people") if len(others) == 1 else _("Different people")
    return IdentityQuestion(
        spelling, message, same, build_distinct_choice(text, "target", [spelling]), role == "course", False
    )
