"""The typed messages of results.json about a model's fit and its classes."""

from typing import Literal

from raterlens.messages import Message

ClassLabelCode = Literal[
    "all_raters",
    "typical_raters",
    "raters_without_clear_style",
    "lenient_raters",
    "harsh_raters",
    "extreme_responders",
    "lenient_extreme_responders",
    "harsh_extreme_responders",
    "moderate_responders",
    "lenient_moderate_responders",
    "harsh_moderate_responders",
    "midpoint_responders",
    "lenient_midpoint_responders",
    "harsh_midpoint_responders",
    "extreme_midpoint_responders",
    "lenient_extreme_midpoint_responders",
    "harsh_extreme_midpoint_responders",
    "full_range_responders",
    "lenient_full_range_responders",
    "harsh_full_range_responders",
    "decided_responders",
    "lenient_decided_responders",
    "harsh_decided_responders",
    "uninterpreted_class",
    "empty_class",  # this and the next occur only in results of format 2
    "numbered_class",
]
ClassQualifier = Literal[
    "more_ends",
    "fewer_ends",
    "more_lenient",
    "harsher",
    "more_middle",
    "fewer_middle",
    "varied_leniency",
    "uniform_leniency",
    "larger_share",
    "medium_share",
    "smaller_share",
]
UninterpretedCode = Literal[
    "classes_of_unusable_fit",
    "classes_not_compared",
    "fewer_classes_suffice",
    "another_model_predicts_better",
    "classes_overlap",
    "classes_not_converged",
]


class ClassLabel(Message):
    code: ClassLabelCode
    number: int  # starts at 1
    qualifier: ClassQualifier | None = None  # distinguishes classes that have the same code


class UninterpretedClasses(Message):
    """The reason why a model's class parameters must not be interpreted."""

    code: UninterpretedCode
    alternative: str | None = None  # a model with the supported number of classes, whose classes are interpreted


class FitFailed(Message):
    code: Literal["fit_failed"] = "fit_failed"
    reason: str  # the step's error in English, which is its key in the gettext catalogs


class EmptyClasses(Message):
    """Occurs only in results of format 2."""

    code: Literal["empty_classes"] = "empty_classes"
    class_count: int


class MultipleModes(Message):
    """Runs from different starting points assigned the raters to different classes."""

    code: Literal["multiple_modes"] = "multiple_modes"
    log_likelihood_gap: float  # from the best run to the best one that disagrees with it


class StackedChains(Message):
    """The chains differ in their log likelihood, so the ELPD is that of their best mixture."""

    code: Literal["stacked_chains"] = "stacked_chains"


class HighParetoK(Message):
    """Of `unit_count` LOO units, `flagged_count` have a Pareto k above `threshold`."""

    code: Literal["high_pareto_k"] = "high_pareto_k"
    unit: Literal["rater", "rating"]
    unit_count: int
    flagged_count: int
    refitted_count: int
    has_single_rating_target: bool
    threshold: float = 0.7


class SharedBias(Message):
    """A bias that is common to all raters is not identified."""

    code: Literal["shared_bias"] = "shared_bias"
