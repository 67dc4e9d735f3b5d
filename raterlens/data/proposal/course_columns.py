"""Proposal of the columns that describe an offering: its title, type, programme and attributes."""

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.lexicon.role_names import COURSE_ATTRIBUTE_NAMES, COURSE_DETAIL_NAMES, match_names
from raterlens.data.mapping.role_proposal import Roles
from raterlens.data.table import Column, combine_codes

# A few sheets may name another value, for example a title with a typo.
MAX_VALUES_PER_OFFERING = 1.1


def propose_course_columns(columns: dict[str, Column], roles: Roles, is_evasys: bool) -> Roles:
    """Return the columns of the roles course_title, course_type, programme and course_attributes.

    A column needs a matching name and one value per offering. Otherwise the raters filled it in, as with their own
    programme. evasys writes these columns from its course list, so with `is_evasys` the name suffices.
    """
    if "course" not in roles:
        return {}
    assigned = {name for names in roles.values() for name in names}
    id_columns = [name for role in ("course", "term", "target") for name in roles.get(role, [])]
    offering_codes = combine_codes([columns[name].codes for name in id_columns])

    def find_columns(pattern: str) -> list[str]:
        names = [name for name in match_names(pattern, columns) if name not in assigned]
        names = [name for name in names if not columns[name].is_blank.all()]
        return [name for name in names if is_evasys or _is_constant(columns[name], offering_codes)]

    found: Roles = {}
    for role, patterns in COURSE_DETAIL_NAMES.items():
        if names := [name for pattern in patterns for name in find_columns(pattern)]:
            found[role] = names[:1]
            assigned.add(names[0])
    attributes = find_columns(COURSE_ATTRIBUTE_NAMES)
    return found | ({"course_attributes": attributes} if attributes else {})


def _is_constant(column: Column, offering_codes: Ints) -> bool:
    is_filled = ~column.is_blank
    pair_count = combine_codes([offering_codes[is_filled], column.codes[is_filled]]).max() + 1
    return bool(pair_count <= MAX_VALUES_PER_OFFERING * len(np.unique(offering_codes[is_filled])))
