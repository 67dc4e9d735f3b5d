"""Determine what a release with the default minimum would withhold, so that the office's pages can mark it."""

from collections.abc import Callable

import pandas as pd

from raterlens.publication import OVERALL, FigureKey
from raterlens_backend.publications.release_candidates import AnalysisGate
from raterlens_backend.storage.store import Store

ReasonLookup = Callable[[FigureKey], str | None]  # returns the reason why a target's figure is withheld


class Withholding:
    def __init__(self, store: Store, analysis_id: str) -> None:
        self._gate = AnalysisGate(store, analysis_id).build_gate()
        # The reason for each target that is withheld entirely.
        self.target_reasons = self._gate.withheld_targets

    def add_withheld_column(self, targets: pd.DataFrame) -> pd.DataFrame:
        reasons = [self.target_reasons.get(name) for name in targets["target"].tolist()]
        return targets.assign(withheld=pd.Series(reasons, targets.index, dtype=object))

    def build_reason_lookup(self, target: str) -> ReasonLookup:
        reasons = self._gate.compute_withholding_reasons(target)
        return lambda figure: reasons.get(OVERALL) or reasons.get(figure)
