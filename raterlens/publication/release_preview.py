"""A summary of what a release would withhold, for the office to check beforehand."""

from collections import Counter

from pydantic import BaseModel, Field

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.publication.contents import WithholdingReason
from raterlens.publication.gate.cells import OVERALL, FigureKind
from raterlens.publication.gate.release_gate import Gate


class FigureCounts(BaseModel):
    shown: int
    withheld: int


class WithheldFigure(BaseModel):
    target: str
    display_name: str
    kind: FigureKind
    name: str  # of the course, term or item
    reason: WithholdingReason
    stands: bool = Field(description="Whether a figure is retained from an earlier report")


class ReleasePreview(BaseModel):
    """The figures that a release would withhold. A withheld target counts once, without its parts."""

    minimum_raters: int
    targets: list[str]
    figures: dict[FigureKind, FigureCounts]
    withheld: list[WithheldFigure]
    bounded: list[str] = Field(description="The targets whose raw means are given as bounds")


def build_release_preview(gate: Gate) -> ReleasePreview:
    """Summarize the decisions of `gate`, with the targets sorted by display name."""
    shown_counts, withheld, names = Counter[FigureKind](), [], gate.ratings.target.display_names
    targets = sorted(gate.plans, key=lambda target: get_natural_sort_key(names[target]))
    for target in targets:
        plan = gate.plans[target]
        shown_counts.update(figure.kind for figure in plan.shown)
        withheld += [
            WithheldFigure(
                target=target,
                display_name=names[target],
                **figure._asdict(),
                reason=plan.withheld[figure],
                stands=figure in plan.retained,
            )
            for figure in (plan.withheld if plan.shown else [OVERALL])
        ]
    withheld_counts = Counter(figure.kind for figure in withheld)
    return ReleasePreview(
        minimum_raters=gate.min_raters,
        targets=targets,
        figures={
            kind: FigureCounts(shown=shown_counts[kind], withheld=withheld_counts[kind])
            for kind in shown_counts + withheld_counts
        },
        withheld=withheld,
        bounded=[target for target in targets if gate.plans[target].masks],
    )
