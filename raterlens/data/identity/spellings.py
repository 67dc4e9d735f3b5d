"""Detection of targets whose names suggest that they are the same person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from raterlens.data.identity.identity_questions import IdentityQuestion
from raterlens.data.identity.person_names import PersonName, find_abbreviations, rank_spelling
from raterlens.data.problems import Choice, format_list, quote_text
from raterlens.data.questions import build_alias_choice, build_distinct_choice
from raterlens.language import _


@dataclass(frozen=True)
class TargetCandidate:
    """A target from the file, the known ratings or the mapping's aliases."""

    label: str
    spellings: tuple[str, ...]  # of its name; at least one
    has_id: bool  # `label` is an id, not a name
    is_known: bool
    is_answered: bool  # the mapping has an alias for `label`
    rating_count: int  # in the file


def find_spelling_questions(
    candidates: Sequence[TargetCandidate], aliases: dict[str, str]
) -> tuple[list[IdentityQuestion], list[IdentityQuestion]]:
    """Return the questions about similar spellings, and those about a name with multiple ids."""
    similar, shared = [], []
    for group in _group_candidates_by_name(candidates):
        # An alias from another data set's mapping does not resolve a known target that it does not mention.
        has_unanswered = any(member.is_known and not member.is_answered for member in group)
        references = [
            member
            for member in group
            if member.is_known
            or aliases.get(member.label) == member.label
            or (member.is_answered and not (has_unanswered and member.rating_count))
        ] or [min(group, key=lambda member: (rank_spelling(member.label), -member.rating_count, member.label))]
        id_count = sum(member.has_id for member in group)
        for candidate in group:
            if candidate in references:
                continue
            labels = [reference.label for reference in references]
            same, different = create_alias_choices(candidate.label, labels, aliases)
            if id_count == len(group):
                name = candidate.spellings[0]
                ids = format_list(sorted([*labels, candidate.label]))
                message = _("The name {name} has the ids {ids}").format(name=quote_text(name), ids=ids)
                shared.append(IdentityQuestion(name, message, same, different, is_likely_same=False))
                continue
            name, others = _format_candidate(candidate), ", ".join(map(_format_candidate, references))
            message = _("{name} may be the same person as {others}").format(name=name, others=others)
            can_merge_in_bulk = id_count <= 1 and not _has_reordered_name(candidate, references[0])
            similar.append(
                IdentityQuestion(candidate.label, message, same, different, can_merge_in_bulk, can_merge_in_bulk)
            )
    return similar, shared


def create_alias_choices(label: str, others: Sequence[str], aliases: dict[str, str]) -> tuple[list[Choice], Choice]:
    """Return the choices that alias `label` to one of `others`, and the choice that confirms it as distinct."""
    template = _("One person: the same as {name}")
    same = [build_alias_choice(template.format(name=quote_text(other)), "target", label, other) for other in others]
    distinct = [*(other for other in others if other not in aliases), label]
    text = _("Two people") if len(others) == 1 else _("Different people")
    return same, build_distinct_choice(text, "target", distinct)


def _group_candidates_by_name(candidates: Sequence[TargetCandidate]) -> Iterator[list[TargetCandidate]]:
    """Yield the groups of two or more candidates with similar names. Candidates with ids need equal names."""
    groups = DisjointSet(range(len(candidates)))
    first_with_key: dict[tuple[str, str], int] = {}
    index_by_name: dict[PersonName, int] = {}
    for index, candidate in enumerate(candidates):
        for name in map(PersonName.parse, candidate.spellings):
            groups.merge(index, first_with_key.setdefault(("ordered", name.key), index))
            if not candidate.has_id:
                groups.merge(index, first_with_key.setdefault(("unordered", name.unordered_key), index))
                index_by_name[name] = index
    for short, full in find_abbreviations(index_by_name):
        groups.merge(index_by_name[short], index_by_name[full])
    return ([candidates[index] for index in sorted(group)] for group in groups.subsets() if len(group) > 1)


def _has_reordered_name(candidate: TargetCandidate, reference: TargetCandidate) -> bool:
    """Return whether `reference` is in the file and its name differs from that of `candidate` only in word order."""
    first, second = (PersonName.parse(target.spellings[0]) for target in (candidate, reference))
    is_reordered = first.key != second.key and first.unordered_key == second.unordered_key
    return is_reordered and reference.rating_count > 0


def _format_candidate(candidate: TargetCandidate) -> str:
    name = candidate.spellings[0]
    return quote_text(name if name == candidate.label else f"{name} ({candidate.label})")
