"""Findings on a comparison of sources, each from the models that estimate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from raterlens.comparison.loo import compute_total_and_se
from raterlens.language import _
from raterlens.models.specification import MODELS
from raterlens.number_formats import format_number, format_signed
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.effect_phrases import describe_difference, format_estimate_with_interval
from raterlens.presentation.wording.words import Words, format_span, join_phrases
from raterlens.research.answers import SourceComparison, SourcePair, get_interval_sign
from raterlens.results.stored_results import Results

SHARED_ITEMS_MODEL, SEPARATE_ITEMS_MODEL = "sources-correlated-shared", "sources-correlated-separate"


@dataclass(frozen=True)
class SourceResults:
    results: Results
    words: Words

    @cached_property
    def converged(self) -> dict[str, SourceComparison]:
        """The source comparison of each converged model, in order of rank."""
        summary = self.results.summary
        names = summary.models_by_rank
        answers = {name: self.results.load_answers(name) for name in names if summary.models[name].converged}
        return {name: each.sources for name, each in answers.items() if each and each.sources}

    @property
    def model(self) -> str | None:
        """The best converged model that estimates correlations with facets, whichever model is recommended."""
        return next((name for name in self.converged if name in (SHARED_ITEMS_MODEL, SEPARATE_ITEMS_MODEL)), None)

    @property
    def comparison_without_facets(self) -> SourceComparison | None:
        return next((comparison for name, comparison in self.converged.items() if not MODELS[name].with_facets), None)

    @cached_property
    def _elpd_gain(self) -> tuple[float, float] | None:
        """The ELPD gain of separate over shared item parameters and its standard error, if both were ranked."""
        if not {SHARED_ITEMS_MODEL, SEPARATE_ITEMS_MODEL} <= {row.model for row in self.results.summary.ranking}:
            return None
        return compute_total_and_se(
            self.results.load_pointwise_elpd(SEPARATE_ITEMS_MODEL)
            - self.results.load_pointwise_elpd(SHARED_ITEMS_MODEL)
        )

    @property
    def _has_item_differences(self) -> bool:
        return self._elpd_gain is not None and self._elpd_gain[0] > 2 * self._elpd_gain[1]

    def build_findings(self) -> Iterator[Finding]:
        if self.model is None:
            return
        comparison = self.converged[self.model]
        yield from (self._describe_pair(index, pair) for index, pair in enumerate(comparison.pairs))
        yield self._describe_reliability(comparison)
        if self._elpd_gain:
            yield self._describe_item_differences(*self._elpd_gain)

    def list_notes(self) -> Iterator[str]:
        if self.model is None:
            return
        yield _("Correlations and reliabilities are those of {model}.").format(model=self.model)
        yield from map(str, self.results.summary.models[self.model].notes)
        recommended = self.results.summary.recommended
        if recommended and MODELS[recommended].linkage != "correlated":
            yield _(
                "{model} is recommended for predicting ratings. Leaving out single ratings says little about "
                "how the sources are linked, so judge that by the intervals of the correlations."
            ).format(model=recommended)

    def _describe_pair(self, index: int, pair: SourcePair) -> Finding:
        assert pair.correlation
        headlines = {
            1: _("“{first}” and “{second}” tend to favour the same {words.targets}."),
            0: _("It is not clear whether “{first}” and “{second}” favour the same {words.targets}."),
            -1: _("“{first}” and “{second}” tend to favour different {words.targets}."),
        }
        detail = _("Free of measurement error, their views correlate at {correlation}. Both rated {counted}.")
        remarks = []
        if pair.of_sum_scores:
            remarks.append(
                _("Raw means correlate at {value}.").format(value=format_number(pair.of_sum_scores.median, 2))
            )
        if self.comparison_without_facets and (naive := self.comparison_without_facets.pairs[index].correlation):
            remarks.append(
                _("Ignoring raters and occasions gives {value}.").format(value=format_number(naive.median, 2))
            )
        if pair.second_better_by and not self._has_item_differences:
            message = _("The raw means from “{second}”, compared with those from “{first}”, are {difference}.")
            difference = describe_difference(pair.second_better_by, "rating", self.results.summary.record.interval)
            remarks.append(message.format(first=pair.first, second=pair.second, difference=difference))
        return Finding(
            headlines[get_interval_sign(pair.correlation)].format(
                first=pair.first, second=pair.second, words=self.words
            ),
            detail.format(
                correlation=format_estimate_with_interval(pair.correlation, self.results.summary.record.interval),
                counted=self.words.format_count(pair.shared_targets, "target"),
            ),
            " ".join(remarks),
        )

    def _describe_reliability(self, comparison: SourceComparison) -> Finding:
        medians = [source.reliability.median for source in comparison.sources]
        phrases = [
            f"{source.name} {format_estimate_with_interval(source.reliability, self.results.summary.record.interval)}"
            for source in comparison.sources
        ]
        return Finding(
            _("The reliability of a single source runs from {span}.").format(
                span=format_span(format_number(min(medians), 2), format_number(max(medians), 2))
            ),
            f"{join_phrases(phrases)}.",
        )

    def _describe_item_differences(self, gain: float, se: float) -> Finding:
        detail = _(
            "With its own item parameters for each source, the ELPD changes by {gain} (standard error {se})."
        ).format(gain=format_signed(gain, 1), se=format_number(se, 1))
        if self._has_item_differences:
            remark = _("So the same answer need not mean the same in two sources. Do not compare their means.")
            return Finding(_("The sources use the items differently."), detail, remark)
        return Finding(_("There is no clear sign that the sources use the items differently."), detail)
