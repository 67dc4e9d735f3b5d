"""The release file of a single analysis.

Only figures that have passed the gate are written, so no page or document built from it can show any other.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from raterlens.data.effects import has_linked_raters
from raterlens.data.facet_nouns import FacetNouns
from raterlens.data.ratings import Ratings
from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.publication.archive import ReleaseArchive, write_archive
from raterlens.publication.contents import GroupReport, ReleaseMetadata, ReleaseRecord, TargetReport
from raterlens.publication.eligibility import find_release_blocker
from raterlens.publication.format_1 import rebuild_disclosures
from raterlens.publication.gate.cells import OVERALL
from raterlens.publication.gate.disclosure import Disclosure, build_disclosure
from raterlens.publication.gate.release_gate import Gate
from raterlens.publication.groups import build_group_reports
from raterlens.publication.targets import build_target_reports, list_released_items
from raterlens.results.stored_results import Results
from raterlens.scoring.breakdown import BREAKDOWNS

GROUPS_ADAPTER = TypeAdapter(list[GroupReport])


@dataclass(frozen=True)
class ReleaseSource:
    """The properties of the data set that a release records besides the ratings."""

    title: str
    words: FacetNouns = field(default_factory=FacetNouns)
    simulated: bool = False
    mappings: Sequence[dict[str, Any]] = ()


def build_release_file(results: Results, model: str, gate: Gate, origin: ReleaseSource) -> bytes:
    """Return the contents of the release file for one fitted model.

    Parameters
    ----------
    results
        A finished analysis.
    model
        The name of the model whose scores are released.
    gate
        The gate for the ratings that `results` were fitted to.
    origin
        The title and nouns that readers see, and the mappings for the record.

    Returns
    -------
    bytes
        A zip archive that `ReleaseFile` reads.

    Raises
    ------
    InputError
        If `find_release_blocker` excludes the analysis, or `model` is not usable.
    """
    summary, ratings = results.summary, gate.ratings
    if blocker := find_release_blocker(ratings, summary):
        raise InputError(str(blocker))
    if model not in summary.models or not summary.models[model].usable:
        raise InputError(_("Only a model that has converged can be released."))
    about = ReleaseMetadata(
        title=origin.title,
        released_at=datetime.now(UTC),
        words=origin.words,
        simulated=origin.simulated,
        minimum_raters=gate.min_raters,
        corrects_leniency=has_linked_raters(ratings) and "rater" in summary.models[model].standard_deviations,
        removed_covariates=summary.record.removed_covariates,
        model=model,
        interval=summary.record.interval,
        questions=list_released_items(ratings),
        facets=list(ratings.facets),
        terms=ratings.terms_in_time_order,
    )
    breakdowns = {by: table for by in BREAKDOWNS if (table := results.breakdown(model, by)) is not None}
    targets = build_target_reports(gate, results.targets(model), breakdowns)
    with np.load(results.directory / model / "scores.npz") as scores:
        groups = build_group_reports(about, targets, scores["adjusted"])
    targets.sort(key=lambda target: (get_natural_sort_key(target.display_name), target.name))
    groups.sort(key=lambda group: get_natural_sort_key(group.name or ""))
    record = ReleaseRecord(
        **dict(summary.record), model=model, minimum_raters=gate.min_raters, mappings=list(origin.mappings)
    )
    entries = {"record.json": record.model_dump_json(), "groups.json": GROUPS_ADAPTER.dump_json(groups).decode()}
    lines = {
        "targets": [report.model_dump_json() for report in targets],
        "disclosures": [_dump_disclosure(about, report, gate) for report in targets],
    }
    return write_archive(about, targets, entries, lines)


def _dump_disclosure(about: ReleaseMetadata, report: TargetReport, gate: Gate) -> str:
    """Return the disclosure of `report` as JSON, or an empty string if it has no new figures."""
    plan = gate.plans[report.name]
    if not plan.shown:
        return ""
    return build_disclosure(about, report, plan.table, plan.shown[OVERALL], plan.masks).model_dump_json()


class ReleaseFile(ReleaseArchive):
    """A reader for a release file of format 1 or 2. The constructor raises InputError for any other file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.about = self._parse_metadata(ReleaseMetadata)

    def read_targets(self, names: Iterable[str]) -> Iterator[TargetReport]:
        """Return an iterator over the reports of the targets with the ids `names`."""
        return map(TargetReport.model_validate_json, self._read_lines("targets", names))

    @cached_property
    def outlines(self) -> dict[str, TargetReport]:
        """Each target's report without its items and courses, which are most of its size."""
        return {
            report.name: report.model_copy(update={"items": [], "courses": []})
            for report in self.read_targets(self.target_departments)
        }

    @cached_property
    def groups(self) -> list[GroupReport]:
        """The reports of the institution and its departments."""
        return GROUPS_ADAPTER.validate_json(self._read_entry("groups.json"))

    def read_record(self) -> ReleaseRecord:
        return ReleaseRecord.model_validate_json(self._read_entry("record.json"))

    def read_disclosures(self, names: Iterable[str]) -> list[Disclosure]:
        """Return the disclosures of those targets in `names` whose reports have new figures."""
        return [Disclosure.model_validate_json(line) for line in self._read_lines("disclosures", names) if line]

    def read_all_disclosures(self, ratings: Ratings) -> list[Disclosure]:
        """Return the disclosures of all targets.

        Format 1 stored none, so they are rebuilt from `ratings`, which must then begin with the released ratings.
        """
        if self.about.format_version > 1:
            return self.read_disclosures(self.target_departments)
        return rebuild_disclosures(
            self.about, self.read_targets(self.target_departments), self._read_entry("disclosure.json"), ratings
        )
