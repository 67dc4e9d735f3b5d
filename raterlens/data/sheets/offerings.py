"""Grouping of ratings into offerings: a course in a term with one teaching team."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from raterlens.arrays import Ints
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.table import combine_codes, find_first_rows


@dataclass(frozen=True, slots=True)
class RatedOffering:
    """An offering that has ratings. `term`, `course` and `department` are facet labels, or None without that facet."""

    term: str | None
    course: str | None
    department: str | None  # of the first rating
    enrolment: int | None  # the largest that its ratings state
    targets: tuple[str, ...]  # sorted labels
    sheet_count: int  # a sheet about several teachers counts once


@dataclass(frozen=True)
class Offerings:
    codes: Ints  # per rating, an index into `offerings`
    offerings: tuple[RatedOffering, ...]  # in order of first appearance


@dataclass(frozen=True, slots=True)
class OfferingDetails:
    """What a file states about an offering besides its ratings."""

    term: str | None
    course: str | None
    title: str | None = None
    course_type: str | None = None
    programmes: tuple[str, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)  # by column name
    targets: tuple[str, ...] = ()  # sorted labels, which distinguish parallel groups of one course


def find_offerings(ratings: Ratings) -> Offerings:
    """Group `ratings` into offerings.

    The teachers of one course and term form one offering if shared sheets connect them, directly or through another
    teacher. Otherwise they teach parallel groups, which are separate offerings. Without a course, each teacher has
    one offering per term.

    Parameters
    ----------
    ratings
        The ratings of any number of imports.

    Returns
    -------
    Offerings
        The offering of each rating, and a summary of each offering.
    """
    sheet_codes = ratings.compute_sheet_codes()
    codes = _compute_offering_codes(ratings, sheet_codes)
    first_rows = find_first_rows(codes)
    sheet_counts = np.bincount(codes[find_first_rows(combine_codes([sheet_codes, codes]))])
    enrolments = np.zeros(len(first_rows))
    if ratings.enrolment is not None:
        np.fmax.at(enrolments, codes, ratings.enrolment)
    terms, courses, departments = (
        get_row_labels(facet, first_rows) for facet in (ratings.term, ratings.course, ratings.department)
    )
    sizes = [int(enrolment) or None for enrolment in enrolments.tolist()]
    teams = list_group_labels(codes, ratings.target)
    return Offerings(codes, tuple(map(RatedOffering, terms, courses, departments, sizes, teams, sheet_counts.tolist())))


def match_details(offerings: Sequence[RatedOffering], details: Iterable[OfferingDetails]) -> list[OfferingDetails]:
    """Return for each of `offerings` the last of `details` with its term, course and targets.

    Failing that, it is the last with its term and course, or else an empty one.
    """
    by_key: dict[tuple[str | None, ...], OfferingDetails] = {}
    for entry in details:
        by_key[entry.term, entry.course, *entry.targets] = by_key[entry.term, entry.course] = entry
    empty = OfferingDetails(None, None)
    return [
        by_key.get((offering.term, offering.course, *offering.targets))
        or by_key.get((offering.term, offering.course), empty)
        for offering in offerings
    ]


def get_row_labels(facet: Facet | None, rows: Ints) -> list[str | None]:
    """Return the label of each of `rows`, or None for each if `facet` is None."""
    return [facet.labels[code] for code in facet.codes[rows].tolist()] if facet else [None] * len(rows)


def list_group_labels(group_codes: Ints, facet: Facet) -> list[tuple[str, ...]]:
    """Return the distinct labels of `facet` in each group, in the facet's order. Groups are numbered from 0."""
    groups, codes = np.divmod(np.sort(pd.unique(group_codes.astype(np.int64) * facet.size + facet.codes)), facet.size)
    labels = [facet.labels[code] for code in codes.tolist()]
    ends = np.cumsum(np.bincount(groups)).tolist()
    return [tuple(labels[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def _compute_offering_codes(ratings: Ratings, sheet_codes: Ints) -> Ints:
    context = [facet.codes for facet in (ratings.term, ratings.course) if facet]
    nodes = combine_codes([*context, ratings.target.codes])
    if not ratings.course or sheet_codes.max(initial=-1) + 1 == ratings.size:
        return nodes
    sheets = combine_codes([sheet_codes, *context])
    neighbours = nodes[find_first_rows(sheets)][sheets]
    if NOT_GIVEN in ratings.course.labels:
        neighbours = np.where(ratings.course.codes == ratings.course.labels.index(NOT_GIVEN), nodes, neighbours)
    graph = coo_array((np.ones(ratings.size), (nodes, neighbours)), shape=(int(nodes.max()) + 1,) * 2)
    return combine_codes([connected_components(graph, directed=False)[1][nodes]])
