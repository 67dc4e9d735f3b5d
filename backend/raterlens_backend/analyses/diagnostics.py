"""The stored diagnostics of one fitted model."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from raterlens.analysis import Results
from raterlens.models import MODELS
from raterlens.presentation import (
    ClassProfile,
    Finding,
    Words,
    build_class_findings,
    build_class_profiles,
    build_convergence_finding,
    build_frequency_finding,
    build_invariance_finding,
    build_item_fit_finding,
    build_loading_finding,
    list_class_support_findings,
)
from raterlens_backend.analyses.fits import FittedModel
from raterlens_backend.table_pages import TablePage, TablePaging, paginate_table


@dataclass(frozen=True)
class FitDiagnostics:
    results: Results
    fit: FittedModel
    words: Words

    def get_table(self, name: str) -> pd.DataFrame:
        """Return the diagnostic table `name`, which must be one that every fit with scores has."""
        table = self.results.load_interpreted_table(self.fit.model, name)
        if table is None:
            self.results.require_scores()
        assert table is not None
        return table

    def get_invariance(self) -> pd.DataFrame | None:
        """Return the invariance table, or None if there are no groups to compare or fewer than three items."""
        return self.results.table(self.fit.model, "invariance")

    def get_frequencies(self) -> pd.DataFrame | None:
        """Return the category frequencies, or None for a comparison of sources or uninterpreted classes."""
        return self.results.load_interpreted_table(self.fit.model, "category_frequencies")

    def get_draws_path(self) -> Path:
        return self.results.get_draws_path(self.fit.model)

    def build_class_profiles(self) -> list[ClassProfile]:
        """Return a profile per class, or none if the classes are not interpreted."""
        if not self.fit.summary.classes_interpreted:
            return []
        frequencies = self.get_table("category_frequencies")
        return build_class_profiles(self.fit.summary, frequencies, self.fit.build_rater_table())

    def list_class_findings(self, profiles: list[ClassProfile]) -> list[Finding]:
        summary = self.results.summary
        return list_class_support_findings(summary) + build_class_findings(
            profiles, self.words, summary.record.interval
        )

    def list_findings(self) -> list[Finding]:
        findings, frequencies = ([build_convergence_finding(self.fit.summary)], self.get_frequencies())
        return findings if frequencies is None else [*findings, build_frequency_finding(frequencies)]

    def list_item_findings(self) -> list[Finding]:
        fit, invariance, findings = self.fit.summary, self.get_invariance(), []
        if len(fit.items) > 1:
            has_equal_loadings = MODELS[self.fit.model].equal_loadings
            findings.append(build_loading_finding(fit, has_equal_loadings, self.words))
        findings.append(build_item_fit_finding(self.get_table("item_fit")))
        if invariance is not None:
            interval = self.results.summary.record.interval
            findings.append(build_invariance_finding(invariance, self.words, interval))
        return findings


def paginate_by_rhat(parameters: pd.DataFrame, paging: TablePaging) -> TablePage:
    return paginate_table(parameters, "parameter", paging, sort_key=-parameters["rhat"])
