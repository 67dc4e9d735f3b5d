"""The division of an analysis's scoring into steps, which all have the kind "score"."""

from enum import IntEnum


class ScorePart(IntEnum):
    """The `Step.chain` of a score step."""

    COLLECTION = 0  # the last step, whose directory holds all of the model's files
    MARGINALS = 1
    RELIABILITY = 2
    CROSS_VALIDATION = 3
    TABLES = 4


# The `Step.cost` of each part, by stage. On a survey, the parts of a stage take about equally long.
SCORE_STAGES = (
    {ScorePart.MARGINALS: 100, ScorePart.RELIABILITY: 100},
    {ScorePart.CROSS_VALIDATION: 100, ScorePart.TABLES: 100},
    {ScorePart.COLLECTION: 1},
)
