"""The result types of an import and its report."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from raterlens.data.notes import Note
from raterlens.data.ratings import Covariate, Ratings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import OfferingDetails


class ExcludedRows(BaseModel):
    reason: Note
    count: int
    rows: list[int]  # the first few row numbers; 1-based, as in a spreadsheet


class RowCounts(BaseModel):
    """Row counts of a file. `read` and the counts in `left_out` sum to `total`."""

    total: int
    read: int
    left_out: list[ExcludedRows]


class ItemImportSummary(BaseModel):
    """The parsed range, direction and missing count of an item."""

    lowest: int
    highest: int
    reversed: bool
    missing: int


class CovariateSummary(BaseModel):
    """Summary statistics of a parsed covariate, enrolment or outcome column."""

    missing: int
    levels: dict[str, int] = {}  # frequency by level; empty for a numeric column
    lowest: float | None = None
    mean: float | None = None
    highest: float | None = None

    @classmethod
    def from_covariate(cls, covariate: Covariate) -> Self:
        observed = covariate.values[~np.isnan(covariate.values)]
        missing_count = len(covariate.values) - len(observed)
        if covariate.levels or not len(observed):
            counts = np.bincount(observed.astype(int), minlength=len(covariate.levels))
            return cls(missing=missing_count, levels=dict(zip(covariate.levels, counts.tolist(), strict=True)))
        return cls(missing=missing_count, lowest=observed.min(), mean=observed.mean(), highest=observed.max())


class ImportReport(BaseModel):
    ratings: int
    targets: int
    raters: int | None
    answers: int
    item_means: dict[str, float]  # on the file's scale, before reversal; labels are numbered from 1
    items: dict[str, ItemImportSummary]
    # The best end of the scale, if the answer labels determine it.
    labelled_best: Literal["lowest", "highest"] | None = None
    no_answer_codes: dict[str, int]  # frequency by code; "" is a blank cell
    covariates: dict[str, CovariateSummary] = {}
    enrolment: CovariateSummary | None = None
    sheets: int | None = None  # including those without a scored answer; None in reports of version 0.1.0
    unscored: dict[str, CovariateSummary] = {}  # by question; an answer about the course counts once per sheet
    comments: dict[str, int] = {}  # the number of comments by question
    teacher_questions: list[str] = []  # as in `Ratings`
    columns: list[str] = []  # all columns of the file, plus the items of a long-format file
    rows: RowCounts
    warnings: list[Note]


@dataclass(frozen=True)
class ImportedRatings:
    ratings: Ratings  # all items
    report: ImportReport
    scales: dict[str, tuple[str, ...]]  # the item names of each of Mapping.scales, for select_items
    comments: tuple[Comment, ...] = ()
    offerings: tuple[OfferingDetails, ...] = ()  # empty unless the mapping has columns with such details
