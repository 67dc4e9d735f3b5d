"""The input of the office's documents: complete results, with the rows that a release would withhold marked."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from raterlens.comparison.hierarchical_stacking import MAX_STACKING_COVARIATES, HierarchicalStacking
from raterlens.comparison.unit_covariates import NUMBER_OF_RATINGS
from raterlens.data.ratings import Ratings
from raterlens.errors import FitError, ToolchainError
from raterlens.language import get_language
from raterlens.presentation.descriptions.scores import ScoreTables
from raterlens.presentation.findings.stacking_findings import fit_labelled_stacking
from raterlens.presentation.wording.scope import describe_outdated_results, describe_scope
from raterlens.presentation.wording.words import Words
from raterlens.publication.release_file import ReleaseSource
from raterlens.publication.release_preview import ReleasePreview
from raterlens.results.class_tables import add_class_names
from raterlens.results.comparison_tables import build_loo_table, build_stacking_table
from raterlens.results.stored_results import Results
from raterlens.results.stored_stacking import list_stacked_models
from raterlens.results.summary import ModelSummary


@dataclass(frozen=True)
class AnalysisContext:
    """One analysis and the model whose scores are reported."""

    ratings: Ratings
    results: Results
    model: str  # the name of the model whose scores are reported
    origin: ReleaseSource
    preview: ReleasePreview
    # The server passes a function that waits for a job, and returns None if that has no result in time.
    compute_stacking: Callable[[Results, Sequence[str]], HierarchicalStacking | None] = fit_labelled_stacking
    is_outdated: bool = False  # the data set's ratings have changed since the analysis was started

    @property
    def fit(self) -> ModelSummary:
        return self.results.summary.models[self.model]

    @property
    def words(self) -> Words:
        return Words(**asdict(self.origin.words))

    @property
    def interval(self) -> float:
        return self.results.summary.record.interval

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The targets table, with the withholding reason or an empty string in the column `withheld`."""
        targets = self.results.targets(self.model)
        return targets.assign(withheld=[self._get_withholding_reason(name) for name in targets["target"]])

    @cached_property
    def scores(self) -> ScoreTables:
        return ScoreTables.from_targets(self.targets, self.ratings, self.results.summary, self.words)

    @cached_property
    def stacking_covariates(self) -> list[str]:
        """Up to MAX_STACKING_COVARIATES imported covariates of the leave-one-out units; none without stacked models."""
        models = list_stacked_models(self.results)
        covariates = self.results.load_unit_covariates(models[0]).covariates if models else []
        return [each.name for each in covariates if each.name != NUMBER_OF_RATINGS][:MAX_STACKING_COVARIATES]

    @cached_property
    def stacking(self) -> HierarchicalStacking | None:
        """Hierarchical stacking by `stacking_covariates`, which must not be empty; None if it is not available."""
        try:
            return self.compute_stacking(self.results, self.stacking_covariates)
        except (FitError, ToolchainError) as error:  # the rest of the report needs no Stan
            logging.getLogger(__name__).warning("The report omits hierarchical stacking. %s", error)
            return None

    def describe_scope(self) -> list[str]:
        """Return sentences on the ratings that the results cover and on the direction of the scale."""
        return [describe_outdated_results()] * self.is_outdated + describe_scope(self.results.summary)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the non-empty tables of the spreadsheet export, by worksheet name."""
        results, fit = self.results, self.fit
        variances = [
            {"term": name, "measure": measure} | dict(estimate)
            for measure in ("standard_deviations", "variance_components", "variance_shares")
            for name, estimate in getattr(fit, measure).items()
        ]
        coefficients = [
            {"coefficient": name} | dict(estimate)
            for name in ("reliability", "agreement", "latent_reliability", "latent_agreement")
            if (estimate := getattr(fit, name))
        ]
        classes = [
            {"class": number, "label": str(response_class.label)} | dict(share)
            for number, (response_class, share) in enumerate(zip(fit.classes, fit.class_shares, strict=True), 1)
            if fit.classes_interpreted
        ]
        diagnostic_fields = {"converged", "max_rhat", "min_ess", "min_bfmi", "divergences", "draws", "cpu_seconds"}
        diagnostic_fields |= {"usable", "classes_interpreted", "invariant_rhat", "invariant_ess"}
        models = [
            {"model": name, "reported": name == self.model} | summary.model_dump(include=diagnostic_fields)
            for name, summary in results.summary.models.items()
        ]
        notes = [*self.describe_scope(), *results.summary.question_notes, *results.summary.notes, *fit.caveats]
        notes += [support.conclusion] if (support := results.summary.class_support) else []
        raters = results.load_interpreted_table(self.model, "raters")
        if raters is not None and fit.classes_interpreted:
            raters = add_class_names(raters, fit, get_language())
        tables = {
            **results.load_research_tables(self.model),
            "targets": self.targets if results.has_scores else None,
            "courses": self._add_withheld_column("course", results.breakdown(self.model, "course")),
            "terms": self._add_withheld_column("term", results.breakdown(self.model, "term")),
            "departments": results.departments(self.model),
            "raters": raters,
            "unusual_pairs": results.unusual_pairs(self.model),
            "classes": pd.DataFrame(classes),
            "items": pd.DataFrame(self._list_item_parameters()),
            "item_fit": results.table(self.model, "item_fit"),
            "category_frequencies": results.load_interpreted_table(self.model, "category_frequencies"),
            "invariance": results.table(self.model, "invariance"),
            "parameters": results.load_interpreted_table(self.model, "parameters"),
            "variances": pd.DataFrame(variances),
            "reliability": pd.DataFrame(coefficients),
            "models": pd.DataFrame(models),
            "loo": build_loo_table(results.summary),
            "stacking": build_stacking_table(results.summary),
            "notes": pd.DataFrame({"note": list(dict.fromkeys(map(str, notes)))}),
        }
        return {name: table for name, table in tables.items() if table is not None and len(table)}

    def _list_item_parameters(self) -> list[dict[str, Any]]:
        """Return one row per shown loading and per threshold of each interpreted class."""
        rows: list[dict[str, Any]] = []
        for item in self.fit.items:
            numbers = self.results.summary.categories[item.name]
            rows += [
                {"item": item.name, "parameter": f"loading_{factor}"} | dict(item.loadings[factor])
                for factor in self.fit.shown_loading_factors
            ]
            for number, thresholds in enumerate(item.thresholds if self.fit.classes_interpreted else [], 1):
                rows += [
                    {"item": item.name, "parameter": f"class_{number}_threshold_{index}"}
                    | dict(estimate)
                    | {"from_category": numbers[index - 1], "to_category": numbers[index]}
                    for index, estimate in enumerate(thresholds, 1)
                ]
        return rows

    def _add_withheld_column(self, kind: str, table: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return `table` with the column `withheld`, or None for None. `kind` is "course" or "term"."""
        if table is None:
            return None
        cells = zip(table["target"], table[kind], strict=True)
        return table.assign(withheld=[self._get_withholding_reason(target, kind, name) for target, name in cells])

    def _get_withholding_reason(self, target: str, kind: str = "overall", name: str = "") -> str:
        """Return the reason for the whole target, else that for its course or term `name`, else an empty string."""
        return self._withholding_reasons.get((target, "overall", "")) or self._withholding_reasons.get(
            (target, kind, name), ""
        )

    @cached_property
    def _withholding_reasons(self) -> dict[tuple[str, str, str], str]:
        return {(entry.target, entry.kind, entry.name): entry.reason for entry in self.preview.withheld}
