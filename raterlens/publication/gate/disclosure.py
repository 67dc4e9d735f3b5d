"""The record of what one report has shown, against which later releases are checked without its ratings.

It holds the report and each cell's sheet and answer counts, so it reveals no answer that the report does not.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, Field

from raterlens.publication.contents import (
    BoundedDistribution,
    ExactDistribution,
    OfferingKey,
    PartScore,
    ReleasedItem,
    ReleaseMetadata,
    Score,
    TargetReport,
)
from raterlens.publication.gate.cells import OVERALL, CellTable, FigureKey
from raterlens.publication.gate.masking import Mask
from raterlens.publication.terms.disclosure import TermDisclosure


class DisclosedCell(OfferingKey):
    """The size of one cell at the time of the release."""

    sheets: int
    answers: list[int]  # the number of answers to each question


class Disclosure(BaseModel):
    """One released report, with the sizes of the cells that its figures cover."""

    format_version: Literal[1] = 1
    released_at: datetime
    minimum_raters: int
    questions: list[ReleasedItem]
    cells: list[DisclosedCell]  # the cells that the report's overall figures cover
    masks: list[tuple[int, list[int]]]  # the question index and cell indices of each unfavourable group
    report: TargetReport
    # Whether each cell's own distributions were shown. Only converted reports of terms have that, and are not stored.
    has_cell_distributions: bool = Field(default=False, exclude=True)

    def list_scores(self) -> Iterator[tuple[FigureKey, list[int], Score | PartScore]]:
        """Yield the key, cell indices and score of the overall, term and course figures, except retained ones."""
        if isinstance(self.report.result, Score):
            yield OVERALL, list(range(len(self.cells))), self.report.result
        for figure, part in (
            *((FigureKey("term", part.name), part) for part in self.report.terms),
            *((FigureKey("course", part.name), part) for part in self.report.courses),
        ):
            if isinstance(part.result, PartScore) and not part.stands_since:
                cells = [
                    index
                    for index, cell in enumerate(self.cells)
                    if getattr(cell, figure.kind) == part.name
                    and (not part.covered_terms or cell.term in part.covered_terms)
                ]
                yield figure, cells, part.result

    def get_distributions(self) -> dict[int, ExactDistribution | BoundedDistribution]:
        """Return the answer distributions that the report showed, by question index."""
        indices = {question.name: index for index, question in enumerate(self.questions)}
        return {
            indices[item.name]: item.result
            for item in self.report.items
            if isinstance(item.result, ExactDistribution | BoundedDistribution)
        }


@dataclass(frozen=True)
class EarlierRelease:
    """The disclosures of one earlier release, and whether it was made from the current data set."""

    key: str
    disclosures: Sequence[Disclosure] | Sequence[TermDisclosure]
    is_same_dataset: bool
    # By the id in a report, the other ids that its sheets are known to have now, after a merge or a split.
    successors: Mapping[str, Collection[str]] = field(default_factory=dict)
    # The ids of the reports that combine several people's sheets. Their figures are never retained.
    shared_reports: Collection[str] = ()

    @cached_property
    def analysis_disclosures(self) -> list[Disclosure]:
        """All `disclosures` if the release is of a single analysis, and otherwise none."""
        return [each for each in self.disclosures if isinstance(each, Disclosure)]

    @cached_property
    def term_disclosures(self) -> list[TermDisclosure]:
        """All `disclosures` if the release is of a term, and otherwise none."""
        return [each for each in self.disclosures if isinstance(each, TermDisclosure)]


def build_disclosure(
    about: ReleaseMetadata, report: TargetReport, table: CellTable, cells: Sequence[int], masks: Sequence[Mask] = ()
) -> Disclosure:
    """Return the record of `report`, whose overall figures cover `cells` of `table`."""
    return Disclosure(
        released_at=about.released_at,
        minimum_raters=about.minimum_raters,
        questions=about.questions,
        cells=[
            DisclosedCell(
                course=table.courses[cell],
                term=table.terms[cell],
                sheets=int(table.sheet_counts[cell]),
                answers=table.counts[cell].sum(axis=1).tolist(),
            )
            for cell in cells
        ],
        masks=[(mask.item, list(map(cells.index, mask.cells))) for mask in masks if mask.extent != "added"],
        report=report,
    )
