"""The mapping from an earlier report to the current ratings that it covered."""

from dataclasses import dataclass

from raterlens.publication.gate.disclosure import Disclosure, EarlierRelease
from raterlens.publication.gate.similarity import ItemMap

TermLabel = str | None
TermMap = dict[TermLabel, list[TermLabel]]  # released term -> current terms


@dataclass(frozen=True)
class ReportMatch:
    """An earlier report, with the current target, terms, items and cells that correspond to it."""

    release: EarlierRelease
    disclosure: Disclosure
    target: str  # the current id
    terms: TermMap
    items: ItemMap
    cells: list[int]  # the target's current cells in the terms that the report covered
    is_repeat: bool = False  # the released counts equal those of all the target's current ratings
    is_certain: bool = True  # the person and the survey match unambiguously; required to retain the report's figures
    # `cells` differ by fewer than min_raters from a report that was split, merged or about another target.
    is_blocked: bool = False

    @property
    def key(self) -> tuple[str, str]:
        """The release's key, and the id that the report gave its target."""
        return self.release.key, self.disclosure.report.name
