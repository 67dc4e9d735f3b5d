"""The contents of a records directory, and their extension by a batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from raterlens.batches.records import CourseEntry, IdentityDecisions, KnownRecords, StaffEntry
from raterlens.batches.review_types import ImportedBatch
from raterlens.data.appending.combining import Scales
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.ratings import Ratings
from raterlens.data.report import ImportReport
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import OfferingDetails, RatedOffering, match_details
from raterlens.data.terms.term_order import merge_orders
from raterlens.questionnaires import Catalog


class StoredImport(BaseModel):
    id: str  # as in `Ratings.imports`
    filename: str
    mapping: Mapping  # without the identity decisions
    report: ImportReport
    offerings: list[OfferingDetails] = []


class RecordsIndex(BaseModel):
    """Everything in a records directory except the ratings and the comments."""

    format_version: Literal[1] = 1
    revision: int = 0  # the number of batches
    catalog: Catalog = Catalog()
    scales: Scales = {}
    staff: list[StaffEntry] = []
    courses: list[CourseEntry] = []
    terms: list[str] = []  # of the ratings and the courses, earliest first
    decisions: IdentityDecisions = IdentityDecisions()
    imports: list[StoredImport] = []


class StoredComments(BaseModel):
    format_version: Literal[1] = 1
    by_import: dict[str, list[Comment]] = {}


@dataclass(frozen=True)
class Records:
    """The contents of a records directory. The default is an empty one."""

    index: RecordsIndex = field(default_factory=RecordsIndex)
    ratings: Ratings | None = None  # of all questionnaires and terms; None if only lists were imported
    comments: dict[str, list[Comment]] = field(default_factory=dict)  # by import id

    @property
    def scales(self) -> Scales:
        """The item names by scale, for `select_items`."""
        return self.index.scales

    def to_known_records(self) -> KnownRecords:
        """Return what `review_batch` checks a further batch against."""
        index, labels = self.index, set(self.ratings.target.labels if self.ratings else ())
        # A person without ratings may still turn out to be a known target under another name.
        staff = [entry if entry.label in labels else entry.model_copy(update={"label": None}) for entry in index.staff]
        return KnownRecords(self.ratings, index.catalog, staff, index.terms, index.decisions)

    def describe_offerings(self, offerings: Sequence[RatedOffering]) -> list[tuple[RatedOffering, OfferingDetails]]:
        """Return each of `offerings`, completed from the course lists, with its details.

        A course list takes precedence over the exports, except for the department and the enrolment.
        """
        exported = match_details(offerings, (details for entry in self.index.imports for details in entry.offerings))
        listed = {(course.term, course.code): course for course in self.index.courses}
        group_counts = Counter((offering.term, offering.course) for offering in offerings)
        no_course, described = CourseEntry(code=""), []
        for offering, details in zip(offerings, exported, strict=True):
            key = (offering.term, offering.course or "")
            course = listed.get(key) or listed.get((None, key[1]), no_course)
            # The listed enrolment of a course says nothing about one of its parallel groups.
            enrolment = offering.enrolment or (course.enrolment if group_counts[key] == 1 else None)
            completed = replace(offering, department=offering.department or course.department, enrolment=enrolment)
            merged = OfferingDetails(
                offering.term,
                offering.course,
                course.title or details.title,
                course.course_type or details.course_type,
                tuple(course.programmes) or details.programmes,
                details.attributes | course.attributes,
                offering.targets,
            )
            described.append((completed, merged))
        return described

    def add_batch(self, batch: ImportedBatch) -> "Records":
        """Return the records with `batch`, and without the imports and comments whose ratings it replaces."""
        ratings = batch.ratings
        imports = {entry.id: entry for entry in self.index.imports}
        comments = dict(self.comments)
        for export in batch.exports:
            imported, import_id = export.imported, export.imported.ratings.imports[0].id
            comments[import_id] = list(imported.comments)
            imports[import_id] = StoredImport(
                id=import_id,
                filename=export.file.name,
                mapping=export.mapping.model_copy(update=dict(IdentityDecisions())),
                report=imported.report,
                offerings=list(imported.offerings),
            )
        import_ids = [origin.id for origin in ratings.imports] if ratings else []
        index = RecordsIndex(
            revision=self.index.revision + 1,
            catalog=batch.catalog,
            scales=batch.scales,
            staff=list(batch.directory),
            courses=list({course.key: course for course in (*self.index.courses, *batch.courses)}.values()),
            terms=merge_orders(batch.terms, self.index.terms),
            decisions=batch.decisions,
            imports=[imports[import_id] for import_id in import_ids],
        )
        return Records(index, ratings, select_comments(comments, ratings) if ratings else {})


def select_comments(comments: dict[str, list[Comment]], ratings: Ratings) -> dict[str, list[Comment]]:
    """Return the `comments` whose sheet is in `ratings`, each about those of its targets that the sheet still has."""
    selected = {}
    for code, origin in enumerate(ratings.imports):
        entries = comments.get(origin.id, [])
        rows = np.equal(ratings.get_import_codes(), code)
        rows &= np.isin(ratings.get_sheet_numbers(), [comment.sheet_number for comment in entries])
        labels = [ratings.target.labels[target] for target in ratings.target.codes[rows].tolist()]
        blocks = set(zip(ratings.get_sheet_numbers()[rows].tolist(), labels, strict=True))
        selected[origin.id] = [
            comment if targets == comment.targets else replace(comment, targets=targets)
            for comment in entries
            if (targets := tuple(label for label in comment.targets if (comment.sheet_number, label) in blocks))
        ]
    return selected
