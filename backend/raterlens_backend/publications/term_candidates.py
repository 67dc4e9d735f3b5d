"""Compute what a release of a term's evaluation would disclose and whom it would reach, and what prevents it."""

from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from raterlens.language import _, ngettext
from raterlens.number_formats import format_number
from raterlens.publication import FollowUpRule, ReleaseSource, TermGate, TermPreview
from raterlens_backend.comments.visibility import ReviewCounts, count_review_states
from raterlens_backend.datasets.management import get_dataset
from raterlens_backend.evaluations.lifecycle import get_evaluation
from raterlens_backend.evaluations.results import open_evaluation_results
from raterlens_backend.evaluations.settings import get_settings
from raterlens_backend.publications.earlier_releases import (
    DisclosureSource,
    ReportKey,
    find_earlier_reports,
    load_disclosures,
)
from raterlens_backend.publications.recipients import Recipients, describe_recipients
from raterlens_backend.publications.release_states import TermReleaseState, list_release_states, match_term
from raterlens_backend.storage.report_links import ReportLinks, find_report_links
from raterlens_backend.storage.store import Store


class ReleaseBlocker(BaseModel):
    code: Literal["outdated", "comment_review"]
    message: str


class TermReleasePreview(TermPreview):
    blockers: list[ReleaseBlocker] = Field(description="The release is refused unless this is empty")
    comments: ReviewCounts
    recipients: Recipients
    current_release: TermReleaseState | None = Field(description="The release that this one would supersede")


class _GateInputs(NamedTuple):
    """Everything that determines the gate's decisions, used as a cache key."""

    store: Store
    evaluation_id: str
    dataset_id: str
    sources: tuple[DisclosureSource, ...]
    unopened: frozenset[ReportKey]
    links: ReportLinks
    follow_up: FollowUpRule
    lead_scale: str | None


class TermCandidate:
    """A finished evaluation, with all inputs that determine the contents of its release."""

    def __init__(self, store: Store, evaluation_id: str) -> None:
        self._store = store
        self.results = open_evaluation_results(store, evaluation_id)
        self.evaluation = get_evaluation(store, evaluation_id)
        self.dataset = get_dataset(store, self.evaluation.dataset_id)
        self.earlier_reports = find_earlier_reports(store)
        with store.transaction() as session:
            links = find_report_links(session, self.dataset.id)
            self.releases = list_release_states(session, match_term(self.dataset.id, self.evaluation.term_id))
            self.comments = count_review_states(session, self.dataset.id, self.evaluation.term_id)
        settings, earlier = get_settings(store, self.dataset.id), self.earlier_reports
        follow_up = FollowUpRule(
            probability=settings.follow_up_probability,
            level=settings.follow_up_level,
            min_response_rate=settings.follow_up_response_rate,
        )
        self._inputs = _GateInputs(
            store,
            evaluation_id,
            self.dataset.id,
            earlier.sources,
            earlier.unopened,
            links,
            follow_up,
            settings.lead_scale,
        )

    @property
    def current_release(self) -> TermReleaseState | None:
        return next((state for state in self.releases if not state.withdrawn_at), None)

    @property
    def can_send_notices(self) -> bool:
        return self._store.settings.mail_settings.is_enabled and not self.dataset.simulated

    def list_blockers(self) -> list[ReleaseBlocker]:
        blockers = []
        if self.evaluation.outdated:
            message = _("These scores are outdated, because the ratings or settings have changed.")
            blockers.append(ReleaseBlocker(code="outdated", message=message))
        if self.comments.requires_review and (count := self.comments.unreviewed):
            message = ngettext(
                "{count} comment must be reviewed first.", "{count} comments must be reviewed first.", count
            )
            blockers.append(ReleaseBlocker(code="comment_review", message=message.format(count=format_number(count))))
        return blockers

    def build_gate(self) -> TermGate:
        return _build_gate(self._inputs)

    def build_preview(self) -> TermReleasePreview:
        gate = self.build_gate()
        departments = {teacher.name: teacher.department for teacher in gate.teachers}
        return TermReleasePreview(
            **dict(gate.build_preview()),
            blockers=self.list_blockers(),
            comments=self.comments,
            recipients=describe_recipients(self._store, self.dataset.id, departments, self.can_send_notices),
            current_release=self.current_release,
        )

    def build_release_source(self, title: str = "") -> ReleaseSource:
        """Return the source with `title`, or else with that of the current release, the term or the data set."""
        dataset, current = self.dataset, self.current_release
        return ReleaseSource(
            title=title or (current.title if current else self.evaluation.term_name or dataset.name),
            words=dataset.get_words(dataset.scales[0]),
            simulated=dataset.simulated,
            mappings=[file.mapping.model_dump(mode="json") for file in dataset.files],
        )


@lru_cache(maxsize=1)  # a gate holds all reports of a term
def _build_gate(inputs: _GateInputs) -> TermGate:
    earlier = [
        inputs.links.build_release(
            source.release_id, load_disclosures(inputs.store, source), source.dataset_id == inputs.dataset_id
        )
        for source in inputs.sources
    ]
    results = open_evaluation_results(inputs.store, inputs.evaluation_id)
    return TermGate(results, earlier, inputs.unopened, follow_up=inputs.follow_up, lead_scale=inputs.lead_scale)
