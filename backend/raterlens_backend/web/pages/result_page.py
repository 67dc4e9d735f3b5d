"""The dependency that all result tabs share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response

from raterlens.presentation import (
    STYLES,
    ScoreTables,
    describe_outdated_results,
    describe_scope,
    format_categories,
    format_difference,
    format_difference_interval,
    has_research_question,
    plot_chart,
    render_table,
)
from raterlens_backend.analyses import lifecycle
from raterlens_backend.analyses.fits import FittedModel, get_default_model, list_fitted_models
from raterlens_backend.analyses.preliminary import open_current_results
from raterlens_backend.datasets import management
from raterlens_backend.publications.withholding import Withholding
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.rendering import render_page

TABS_WITHOUT_SCORES = ("research", "models", "diagnostics", "downloads")
# These need no comparison of the models. The others do, if only to decide whether classes are interpreted.
PRELIMINARY_TABS = ("overview", "targets", "target", "departments", "reliability", "diagnostics")


@dataclass
class ResultPage:
    """An analysis with results, its selected model and the request for one of its tabs."""

    request: Request
    store: Storage
    analysis_id: Id
    model: str = ""

    def __post_init__(self) -> None:
        tab = self.request.url.path.split("/")[3]
        self._workspace, self.results = open_current_results(self.store, self.analysis_id, tab in PRELIMINARY_TABS)
        if tab not in TABS_WITHOUT_SCORES:
            self.results.require_scores()
        self.analysis = lifecycle.get_analysis(self.store, self.analysis_id)
        self.dataset = management.get_dataset(self.store, self.analysis.dataset_id)
        self.scale = self.analysis.scale_facts
        self.words = self.dataset.get_words(self.scale)
        self.summary = self.results.summary
        self.fitted = list_fitted_models(self.results)
        self.model = self.model or get_default_model(self.results)

    @cached_property
    def fit(self) -> FittedModel:
        return FittedModel(self._workspace, self.model, self.results)

    @cached_property
    def withholding(self) -> Withholding:
        return Withholding(self.store, self.analysis_id)

    @cached_property
    def scores(self) -> ScoreTables:
        return ScoreTables.from_targets(self.fit.get_stored_targets(), self.fit.ratings, self.summary, self.words)

    def build_url(self, tab: str, **query: str) -> str:
        """Return the URL of `tab` with the parameters `query`, by default for the current model."""
        return f"/analyses/{self.analysis_id}/{tab}?{urlencode({'model': self.model} | query)}"

    def render(self, tab: str, template: str = "", **context: Any) -> Response:
        """Render `template`, by default the one named `tab`, with the shared variables and `context`."""
        names = ("analysis", "dataset", "scale", "words", "summary", "fitted", "model")
        shared = {name: getattr(self, name) for name in names}
        has_scores = self.results.has_scores
        shared |= {
            "only_tabs": None if has_scores else TABS_WITHOUT_SCORES,
            "preliminary_tabs": PRELIMINARY_TABS,
            "scope": describe_scope(self.summary),
            "outdated_notice": describe_outdated_results() * self.analysis.outdated,
            "styles": STYLES,
            "plot_chart": plot_chart,
            "render_table": render_table,
            "format_difference": format_difference,
            "format_difference_interval": format_difference_interval,
            "format_categories": format_categories,
            "has_question": has_research_question(self.results),
            "has_departments": has_scores and bool(self.model) and self.fit.get_departments() is not None,
        }
        return render_page(self.request, f"results/{template or tab}.html", tab=tab, **shared, **context)


ResultTab = Annotated[ResultPage, Depends()]
