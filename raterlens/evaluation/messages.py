"""The findings of an evaluation about one scale, as typed codes with parameters."""

from typing import Literal

from raterlens.messages import Message


class ScaleNote(Message):
    """A finding without parameters."""

    code: Literal[
        "evaluation_all_withheld",
        "evaluation_not_converged",
        "evaluation_no_fit",
        "evaluation_inaccurate",
        "evaluation_handed_over",
        "evaluation_single_term",
        "evaluation_no_drift",
        "evaluation_inseparable",
        "evaluation_mixed_team_scale",
    ]


class StepFailure(Message):
    code: Literal["evaluation_step_failed"] = "evaluation_step_failed"
    error: str


class InseparableTeachersNote(Message):
    """The number of the term's teachers who have only one course in the window, which nobody else has."""

    code: Literal["evaluation_some_inseparable"] = "evaluation_some_inseparable"
    count: int
    target_count: int


class OmittedCircumstanceNote(Message):
    """The reason why a requested circumstance is not removed from one scale's scores."""

    code: Literal[
        "circumstance_missing", "circumstance_constant", "circumstance_collinear", "circumstance_has_many_levels"
    ]
    circumstance: str
