"""Compute what a release of an analysis would disclose, given all earlier releases."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from raterlens.analysis import Workspace
from raterlens.data import RaterThreshold, load_ratings
from raterlens.presentation import AnalysisContext, SourceResults, Words
from raterlens.publication import Disclosure, Gate, ReleasePreview, ReleaseSource, build_release_preview
from raterlens_backend.analyses.fits import FittedModel, get_default_model
from raterlens_backend.analyses.lifecycle import get_analysis, open_finished_workspace
from raterlens_backend.analyses.stacking import await_stacking
from raterlens_backend.datasets.management import get_dataset
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.publications.earlier_releases import (
    DisclosureSource,
    ReportKey,
    find_earlier_reports,
    load_disclosures,
)
from raterlens_backend.storage.report_links import ReportLinks, find_report_links
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Analysis

STACKING_TIMEOUT_SECONDS = 45  # after this, the office's report says that it lacks hierarchical stacking


class _GateInputs(NamedTuple):
    """The inputs that determine which earlier reports match these ratings, used as a cache key."""

    store: Store
    ratings_path: Path
    dataset_id: str
    other_items: frozenset[str]  # of the data set's other scales
    sources: tuple[DisclosureSource, ...]
    min_raters: int
    links: ReportLinks


class AnalysisGate:
    """The inputs that determine what a release of an analysis withholds. They include none of its results."""

    def __init__(self, store: Store, analysis_id: str, threshold: RaterThreshold | None = None) -> None:
        self.analysis = get_analysis(store, analysis_id)
        self.dataset = get_dataset(store, self.analysis.dataset_id)
        self.earlier_reports = find_earlier_reports(store)
        items = frozenset(item for scale in self.dataset.scales for item in scale.items)
        with store.transaction() as session:
            self.workspace = Workspace(store.directory.get_analysis_path(find_row(session, Analysis, analysis_id)))
            links = find_report_links(session, self.dataset.id)
        self._inputs = _GateInputs(
            store,
            self.workspace.ratings_path,
            self.dataset.id,
            items.difference(self.analysis.scale_facts.items),
            self.earlier_reports.sources,
            (threshold or RaterThreshold()).get_min_raters(self.dataset.named_raters),
            links,
        )

    def build_gate(self) -> Gate:
        return _build_gate(self._inputs, self.earlier_reports.unopened)

    def build_preview(self) -> ReleasePreview:
        return _build_preview(self._inputs, self.earlier_reports.unopened)


class ReleaseCandidate(AnalysisGate):
    """A finished analysis, with all inputs that determine the contents of its release."""

    def __init__(self, store: Store, analysis_id: str, threshold: RaterThreshold | None = None) -> None:
        open_finished_workspace(store, analysis_id)  # raises ConflictError unless the results are final
        super().__init__(store, analysis_id, threshold)

    def build_release_source(self, title: str = "") -> ReleaseSource:
        dataset, scale = self.dataset, self.analysis.scale_facts
        return ReleaseSource(
            title=title or " · ".join(filter(None, [dataset.name, scale.name])),
            words=dataset.get_words(scale),
            simulated=dataset.simulated,
            mappings=[
                file.mapping.model_dump(mode="json")
                for file in dataset.files
                if file.created_at <= self.analysis.created_at
            ],
        )

    def open_fit(self, model: str) -> FittedModel:
        results = self.workspace.open_results()
        if not results.has_scores:  # documents must use the same sources model as the findings
            model = SourceResults(results, Words()).model or model
        return FittedModel(self.workspace, model or get_default_model(results), results)

    def build_analysis_context(self, model: str, queue: JobQueue) -> AnalysisContext:
        workspace = self.workspace
        return AnalysisContext(
            workspace.ratings,
            workspace.open_results(),
            self.open_fit(model).model,
            self.build_release_source(),
            self.build_preview(),
            compute_stacking=lambda _results, names: (
                await_stacking(queue, self.analysis.id, names, STACKING_TIMEOUT_SECONDS).result
            ),
            is_outdated=self.analysis.outdated,
        )


@lru_cache(maxsize=4)
def _build_matched_gate(inputs: _GateInputs) -> Gate:
    """Build a gate matched to earlier releases.

    It is cached separately from the set of unopened reports, which changes often.
    """
    earlier = []
    for source in inputs.sources if inputs.min_raters > 1 else ():
        disclosures, is_same_dataset = load_disclosures(inputs.store, source), source.dataset_id == inputs.dataset_id
        # Releases of another scale cover different answers, even if their counts are similar.
        if not (
            is_same_dataset
            and all(
                isinstance(disclosure, Disclosure)
                and inputs.other_items >= {question.name for question in disclosure.questions}
                for disclosure in disclosures[:1]
            )
        ):
            earlier.append(inputs.links.build_release(source.release_id, disclosures, is_same_dataset))
    return Gate(load_ratings(inputs.ratings_path), inputs.min_raters, earlier)


@lru_cache(maxsize=4)
def _build_gate(inputs: _GateInputs, unopened: frozenset[ReportKey]) -> Gate:
    return _build_matched_gate(inputs).with_unopened(unopened)


@lru_cache(maxsize=8)
def _build_preview(inputs: _GateInputs, unopened: frozenset[ReportKey]) -> ReleasePreview:
    return build_release_preview(_build_gate(inputs, unopened))
