"""The number of response classes that the data support, from the paired ELPD differences of mixture models."""

from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel

from raterlens.comparison.loo import MIN_ELPD_GAIN
from raterlens.comparison.ranking import RankedModel
from raterlens.messages import Message, StoredMessage
from raterlens.models.specification import MODELS

ClassCountCode = Literal[
    "class_count_exact", "class_count_undecided", "class_count_at_least", "class_count_at_most", "class_count_unknown"
]


class ClassCountConclusion(Message):
    """What the comparison shows about the number of classes. "undecided" means `class_count` or more."""

    code: ClassCountCode
    class_count: int


class ClassSupport(BaseModel):
    """The comparison of mixture models by their number of classes."""

    class_count: int  # the fewest classes of any model within two standard errors of the best
    model: str  # the best such model
    conclusion: StoredMessage
    # By fitted class count, the ranking's row of its best model, or of `model`; None if no such model is usable.
    by_class_count: dict[int, RankedModel | None]


def find_class_support(ranking: Sequence[RankedModel], fitted_models: Collection[str]) -> ClassSupport | None:
    """Compare the mixture models in `ranking`, which is best first, by class count.

    `fitted_models` includes the unusable ones. Return None if its mixtures have fewer than two class counts, or if
    none is ranked. The criterion is that of `recommend_model`, so the two agree on the class count.
    """
    counts = sorted({MODELS[name].class_count for name in fitted_models if MODELS[name].kind == "mix"})
    mixtures = [row for row in ranking if MODELS[row.model].kind == "mix"]
    if len(counts) < 2 or not mixtures:
        return None
    candidates = [row for row in mixtures if row.is_within_two_se_of_best]
    simplest = min(candidates, key=lambda row: MODELS[row.model].class_count)
    supported = MODELS[simplest.model].class_count
    compared = {MODELS[row.model].class_count: row for row in reversed(mixtures)} | {supported: simplest}
    return ClassSupport(
        class_count=supported,
        model=simplest.model,
        conclusion=_draw_conclusion(compared, supported, MODELS[mixtures[0].model].class_count),
        by_class_count={count: compared.get(count) for count in counts},
    )


def _draw_conclusion(compared: dict[int, RankedModel], supported: int, best_count: int) -> ClassCountConclusion:
    """Return the conclusion for `supported` classes. `best_count` is the class count with the highest ELPD."""
    # The comparison rejects only the class counts up to the largest compared one below `supported`.
    min_count = 1 + max((count for count in compared if count < supported), default=0)
    is_undecided = best_count > supported and -(compared[supported].to_best or 0) > MIN_ELPD_GAIN
    has_upper_bound = max(compared) > supported and not is_undecided
    if min_count == supported and max(compared) > supported:
        code: ClassCountCode = "class_count_undecided" if is_undecided else "class_count_exact"
        return ClassCountConclusion(code=code, class_count=supported)
    if min_count > 1:
        return ClassCountConclusion(code="class_count_at_least", class_count=min_count)
    return ClassCountConclusion(
        code="class_count_at_most" if has_upper_bound else "class_count_unknown", class_count=supported
    )
