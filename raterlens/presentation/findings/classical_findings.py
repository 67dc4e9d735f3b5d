"""Wording for classical reliability and its limitations."""

from collections.abc import Iterator

from pydantic import computed_field

from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.wording.words import Words, format_span
from raterlens.reliability.classical import ClassicalAnalysis, ClassicalSummary
from raterlens.reliability.limitations import Limitation


class ClassicalView(ClassicalSummary):
    """A classical analysis with its limitations as sentences, and without the D-study's components."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        return describe_limitations(self, Words())


def describe_limitations(summary: ClassicalSummary, words: Words) -> list[str]:
    """Return one note per limitation, preceded by the bootstrap range if that is too wide to report an estimate."""
    notes = [describe_limitation(limitation, words) for limitation in summary.limitations]
    if summary.reliability_range and not summary.is_determined:
        message = _(
            "These ratings leave the reliability open. The estimate is {value}, but other samples of "
            "this size would give {span}."
        )
        bounds = format_span(*(format_number(bound, 2) for bound in summary.reliability_range))
        notes.insert(0, message.format(value=format_number(summary.reliability, 2), span=bounds))
    return notes


def describe_limitation(limitation: Limitation, words: Words) -> str:
    """Return the sentences for `limitation.cause`, in the current language."""
    facet, count = limitation.facet or "target", format_number(limitation.replicated_count)
    few_replicates = _("Only {count} of the {words.targets} had several {facets}.")
    sentences = {
        "confounded": [
            _("These data cannot separate {words.target} from {facet}."),
            few_replicates * bool(limitation.replicated_count),
            _("The raw means differ, but either may be the reason, so no reliability can be given."),
        ],
        "no_variance": [
            _(
                "These ratings cannot tell differences between {words.targets} from error, so there is "
                "no classical reliability."
            ),
            _("The differences may be small, or the ratings too few."),
        ],
        "few_replicates": [
            _("These data can hardly separate {words.target} from {facet}."),
            few_replicates,
            _("The reliability rests on those few."),
        ],
        "single_level": [
            _("These data cannot separate {words.target} from {facet}."),
            _(
                "Few or no {words.targets} had several {facets}, so the reliability holds for just these "
                "{facets}. For {words.targets} in general it is probably lower."
            ),
        ],
    }[limitation.cause]
    text = " ".join(filter(None, sentences))
    return text.format(words=words, facet=words.format_facet(facet), facets=words.format_facets(facet), count=count)


def describe_classical_analysis(analysis: ClassicalAnalysis | None) -> Iterator[str]:
    """Yield the English lines on `analysis` that `raterlens inspect` prints; none if it is None."""
    if analysis is None:
        return
    coefficients = "reliability not determined"
    if analysis.is_determined:
        coefficients = f"reliability {analysis.reliability:.2f}, agreement {analysis.agreement:.2f}"
    yield f"\nOf the raw means: {coefficients}"
    yield from (f"  {note}" for note in describe_limitations(analysis, Words()))
    yield "  " + ", ".join(
        f"{name} not determined" if name in analysis.undetermined_components else f"{name} {variance:.4f}"
        for name, variance in analysis.variance_components.items()
    )
    yield "  " + ", ".join(f"{name} {value:.2f}" for name, value in analysis.icc.items())
