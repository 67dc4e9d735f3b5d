"""The rule for when a mixture's class parameters may be interpreted, and its application to results."""

from collections.abc import Mapping

from raterlens.arrays import Floats
from raterlens.comparison.class_support import ClassSupport
from raterlens.comparison.ranking import rank_models
from raterlens.models.specification import MODELS
from raterlens.results.notes import ClassLabel, UninterpretedClasses, UninterpretedCode
from raterlens.results.summary import ModelSummary


def restrict_interpretation(
    models: Mapping[str, ModelSummary], elpd: Mapping[str, Floats], support: ClassSupport | None
) -> dict[str, ModelSummary]:
    """Return `models` with `uninterpreted_reason` set, and class names removed, wherever classes are unsupported.

    `elpd` has the pointwise values of the ranked mixture models, and is empty without a comparison.
    """
    codes = {name: _find_reason(name, fit, elpd, support) for name, fit in models.items()}
    alternative = None
    if support:
        candidates = [name for name in elpd if MODELS[name].class_count == support.class_count and not codes[name]]
        alternative = max(candidates, key=lambda name: (name == support.model, elpd[name].sum()), default=None)
    return {
        name: mark_uninterpreted(fit, UninterpretedClasses(code=code, alternative=alternative))
        if (code := codes[name])
        else fit
        for name, fit in models.items()
    }


def mark_uninterpreted(fit: ModelSummary, reason: UninterpretedClasses) -> ModelSummary:
    """Return `fit` with `reason` and without class names. Its numbers remain, for diagnosis."""
    classes = [
        each.model_copy(update={"label": ClassLabel(code="uninterpreted_class", number=number)})
        for number, each in enumerate(fit.classes, start=1)
    ]
    return fit.model_copy(update={"uninterpreted_reason": reason, "classes": classes})


def _find_reason(
    name: str, fit: ModelSummary, elpd: Mapping[str, Floats], support: ClassSupport | None
) -> UninterpretedCode | None:
    """Return why the classes of the model `name` must not be interpreted, or None if they may be."""
    class_count = MODELS[name].class_count
    if class_count == 1 or fit.error:
        return None
    if not fit.usable:
        return "classes_of_unusable_fit"
    # Every model with fewer classes than `support.model` is clearly worse than the best one.
    if support and name != support.model:
        if class_count > support.class_count:
            return "fewer_classes_suffice"
        smaller = [other for other in elpd if MODELS[other].class_count < class_count]
        # The data need this many classes, so the cause is this model's poor fit, as with the wrong family.
        if not all(_is_clearly_better(name, other, elpd) for other in smaller):
            return "another_model_predicts_better"
    if fit.has_unsupported_class:
        return "classes_overlap"
    return None if fit.converged else "classes_not_converged"


def _is_clearly_better(name: str, other: str, elpd: Mapping[str, Floats]) -> bool:
    best, second = rank_models({name: elpd[name], other: elpd[other]})
    return best.model == name and not second.is_within_two_se_of_best
