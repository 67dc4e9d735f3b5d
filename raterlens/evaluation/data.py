"""The input of an evaluation: ratings with their questions, offering details and comments."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.ratings import Ratings
from raterlens.data.report import ImportedRatings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import OfferingDetails, find_offerings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.questionnaires import Catalog, Question

if TYPE_CHECKING:
    from raterlens.batches import Records


@dataclass(frozen=True)
class EvaluationData:
    """The ratings of any number of terms, and what is known about their questions and offerings.

    Attributes
    ----------
    ratings
        All questions and sheets, not a selection of one scale.
    questions
        By name, as in `Catalog.questions`. They define the scales. An item without an entry is a scale item of no
        named scale.
    offerings
        An entry applies to the offering with its term, course and targets, else to every offering with its term and
        course. Later entries take precedence.
    comments
        They enter no score, and are only stored for a release.
    """

    ratings: Ratings
    questions: dict[str, Question] = field(default_factory=dict)
    offerings: Sequence[OfferingDetails] = ()
    comments: Sequence[Comment] = ()

    @classmethod
    def from_import(cls, imported: ImportedRatings, mapping: Mapping) -> Self:
        """Return the data of one file or data frame that was `imported` with `mapping`."""
        questions = Catalog().add_import(mapping, imported.report).questions
        return cls(imported.ratings, questions, imported.offerings, imported.comments)

    @classmethod
    def from_records(cls, records: "Records") -> Self:
        """Return the data of a records directory. Raise InputError if it has no ratings."""
        if records.ratings is None:
            raise InputError(_("The records have no ratings yet. Import an export."))
        ratings, found = records.ratings, find_offerings(records.ratings)
        offerings, details = zip(*records.describe_offerings(found.offerings), strict=True)
        enrolment = np.array([offering.enrolment for offering in offerings], float)[found.codes]
        if ratings.enrolment is not None:
            enrolment = np.where(np.isnan(ratings.enrolment), enrolment, ratings.enrolment)
        if not np.isnan(enrolment).all():
            ratings = replace(ratings, enrolment=enrolment)
        if not ratings.department and any(offering.department for offering in offerings):
            labels = [offering.department or NOT_GIVEN for offering in offerings]
            ratings = replace(ratings, department=build_sorted_facet(found.codes, labels))
        comments = [comment for entries in records.comments.values() for comment in entries]
        return cls(ratings, records.index.catalog.questions, details, comments)
