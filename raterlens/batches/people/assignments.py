"""The distinct combinations of teacher, department, course and term, on which identities are resolved."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.ratings import Ratings
from raterlens.data.table import combine_codes, find_first_rows


class Assignment(NamedTuple):
    """A teacher as an export names them, in one course and term. What is not mapped is `NOT_GIVEN`."""

    spelling: str  # of the target: an id or a name
    name: str  # the display name; `spelling` if the export has none
    is_id: bool
    department: str
    course: str
    term: str
    is_co_teacher: bool = False  # not the first teacher of a sheet, so `department` may be a colleague's

    @property
    def course_key(self) -> str:
        """The key in `Mapping.target_by_department` for namesakes whom the department does not tell apart."""
        return f"{self.department} / {self.course}"


def list_assignments(ratings: Ratings, is_id: bool = False) -> tuple[list[Assignment], Ints]:
    """Return the distinct assignments of `ratings`, and each rating's index into them."""
    facets = [ratings.facets.get(role) for role in ("target", "department", "course", "term")]
    is_co_teacher = pd.Series(ratings.compute_sheet_keys()).duplicated().to_numpy()
    codes = combine_codes([*(facet.codes for facet in facets if facet), is_co_teacher.astype(np.int64)])
    rows = find_first_rows(codes)
    spellings, departments, courses, terms = (
        [facet.labels[code] for code in facet.codes[rows].tolist()] if facet else [NOT_GIVEN] * len(rows)
        for facet in facets
    )
    display_names = dict(zip(ratings.target.labels, ratings.target.names, strict=False))
    names = [display_names.get(spelling, spelling) for spelling in spellings]
    columns = (spellings, names, [is_id] * len(rows), departments, courses, terms, is_co_teacher[rows].tolist())
    return list(map(Assignment._make, zip(*columns, strict=True))), codes
