"""Proposal of scales from the numbered or named question groups of an export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from raterlens.data.lexicon.question_texts import find_named_group, find_numbered_group, is_overall_rating
from raterlens.data.proposal.column_profiles import ColumnProfile
from raterlens.language import _

MIN_SCALE_ITEM_COUNT = 2
MAX_SCALE_NAME_LENGTH = 60


@dataclass(frozen=True)
class ProposedScale:
    name: str
    items: list[str]
    is_named_by_file: bool  # False for a default name, which may denote another scale in another questionnaire


def propose_scales(items: Sequence[ColumnProfile]) -> list[ProposedScale]:
    """Return a scale per question group of `items`, and one for the items in no group.

    An item that is in none of the scales is a single rating: it is alone in its numbered group, or an overall rating
    outside the groups.
    """
    groups: dict[str, list[ColumnProfile]] = defaultdict(list)
    for item in items:
        groups[find_numbered_group(item.name) or find_named_group(item.name) or ""].append(item)
    ungrouped = groups.pop("", [])
    scales = [_build_scale(key, group) for key, group in groups.items() if len(group) >= MIN_SCALE_ITEM_COUNT]
    if len({scale.name for scale in scales}) < len(scales):  # such as the same instruction above each grid
        scales = [
            ProposedScale(_format_group_name(str(index)), scale.items, False) for index, scale in enumerate(scales, 1)
        ]
    others = ungrouped if scales else list(items)
    specific = [item for item in others if not is_overall_rating(item.text)]
    others = specific if scales or len(specific) >= MIN_SCALE_ITEM_COUNT else others
    if len(others) >= MIN_SCALE_ITEM_COUNT or (others and not scales):
        name = _("Other questions") if scales else _("Teaching quality")
        scales.append(ProposedScale(name, [item.name for item in others], False))
    return scales


def _build_scale(key: str, items: list[ColumnProfile]) -> ProposedScale:
    # Qualtrics writes the rows of a matrix as "Heading - Row".
    headings = {item.text.partition(" - ")[0] if " - " in item.text else "" for item in items}
    name = headings.pop() if len(headings) == 1 else ""
    name = name or ("" if find_numbered_group(items[0].name) else key)
    names = [item.name for item in items]
    if name:
        return ProposedScale(name[:MAX_SCALE_NAME_LENGTH].strip(), names, True)
    return ProposedScale(_format_group_name(key), names, False)


def _format_group_name(key: str) -> str:
    return _("Question group {number}").format(number=key)
