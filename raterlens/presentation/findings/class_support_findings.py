"""The finding on how many response classes the data support, in the current language."""

from raterlens.comparison.class_support import ClassSupport
from raterlens.comparison.loo import MIN_ELPD_GAIN
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.words import format_class_count
from raterlens.results.summary import Summary


def list_class_support_findings(summary: Summary) -> list[Finding]:
    """Return the finding on the number of classes, or none if class counts were not compared."""
    if (support := summary.class_support) is None:
        return []
    sentences = [
        _describe_class_count(support, count) for count in support.by_class_count if count != support.class_count
    ]
    if support.class_count == max(support.by_class_count):
        sentences.append(_("No model with more classes was fitted."))
    aside = _("A class is a group of people who use the answer scale alike.")
    if support.class_count < max(support.by_class_count):
        aside += " " + _("A class that is small, or much like another, can go unnoticed.")
    return [Finding(str(support.conclusion), " ".join(sentences), aside)]


def _describe_class_count(support: ClassSupport, class_count: int) -> str:
    """Return how the model with `class_count` classes compares with the best model or with the supported one."""
    row, supported = support.by_class_count[class_count], support.by_class_count[support.class_count]
    assert supported
    classes = format_class_count(class_count)
    if row is None:
        return _("No model with {classes} converged, so that number could not be tested.").format(classes=classes)
    gap = supported if row.to_best is None else row  # the ranking has paired differences only to the best model
    assert gap.to_best is not None
    if class_count < support.class_count:
        sentence = _("With {classes}, predictions are clearly worse (ELPD {gap} below the best, standard error {se}).")
    elif row.to_best is not None and row.to_best <= (supported.to_best or 0):
        sentence = _("With {classes}, predictions are no better (ELPD {gap} below the best, standard error {se}).")
    elif row.to_best is not None:
        sentence = _(
            "With {classes}, predictions are not clearly better (ELPD {gap} below the best, standard error {se})."
        )
    elif -gap.to_best > MIN_ELPD_GAIN:
        sentence = _(
            "With {classes}, predictions are better, but that may be chance (ELPD {gap} higher, standard error {se})."
        )
    else:
        sentence = _("With {classes}, predictions are hardly better (ELPD {gap} higher, standard error {se}).")
    return sentence.format(classes=classes, gap=format_number(-gap.to_best, 1), se=format_number(gap.to_best_se, 1))
