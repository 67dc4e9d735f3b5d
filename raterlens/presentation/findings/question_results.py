"""The results of a research question, shared by pages, reports, the API and the command line."""

from dataclasses import dataclass
from functools import cached_property

from raterlens.language import _
from raterlens.presentation.findings.effect_findings import build_covariate_findings, build_pupil_findings
from raterlens.presentation.findings.power_findings import (
    PowerCurve,
    build_power_curves,
    build_power_finding,
    list_power_notes,
)
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.findings.source_findings import SourceResults
from raterlens.presentation.wording.words import Words
from raterlens.research.answers import Answers, Power
from raterlens.results.stored_results import Results


def has_research_question(results: Results) -> bool:
    record = results.summary.record
    return bool(record.covariates or record.pupils_sha256 or not results.has_scores)


@dataclass(frozen=True)
class QuestionResults:
    """The answers, findings and notes of one model. It has no answers if that model is not usable."""

    results: Results
    words: Words
    requested_model: str = ""  # by default the recommended model; a comparison of sources selects its model separately

    @property
    def interval(self) -> float:
        return self.results.summary.record.interval

    @cached_property
    def sources(self) -> SourceResults | None:
        return None if self.results.has_scores else SourceResults(self.results, self.words)

    @property
    def model(self) -> str | None:
        summary = self.results.summary
        name = self.sources.model if self.sources else self.requested_model or summary.recommended
        return name if name in summary.models and summary.models[name].usable else None

    @cached_property
    def answers(self) -> Answers | None:
        return self.results.load_answers(self.model) if self.model else None

    @cached_property
    def power(self) -> Power | None:
        return self.results.load_power()

    @property
    def curves(self) -> list[PowerCurve]:
        return build_power_curves(self.power, self.answers) if self.power and self.answers else []

    def build_findings(self) -> list[Finding]:
        if self.answers is None:
            return []
        findings = [build_power_finding(curve, self.words, self.interval) for curve in self.curves]
        findings += build_covariate_findings(self.answers.covariates, self.words, self.interval)
        if self.answers.pupils:
            findings += build_pupil_findings(self.answers.pupils, self.words, self.interval)
        return findings + list(self.sources.build_findings() if self.sources else ())

    def describe_missing_findings(self) -> str | None:
        """Return the reason why `answers` is None, or None if there are answers."""
        if self.answers:
            return None
        if self.sources:
            return _("There is no finding: it takes a converged model with correlated sources and facets.")
        return _("There is no finding, because the model has not converged.")

    def list_notes(self) -> list[str]:
        notes = [str(note) for note in self.results.summary.question_notes]
        notes += self.sources.list_notes() if self.sources else ()
        if self.power:
            notes += list_power_notes(self.power)
            notes += [_("No simulated study could be fitted, so the power is unknown.")] * (not self.curves)
        return notes
