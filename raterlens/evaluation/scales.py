"""The scales of an evaluation, and the choice of the lead scale."""

import re
from collections.abc import Sequence

from raterlens.data.cells import normalize_name
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.summary import Scale
from raterlens.questionnaires.catalog import Question, make_name_unique

UNNAMED_SCALE = "all items"
OVERALL_PATTERN = re.compile(
    # Inflected forms, as in "im gesamten Semester", mean "whole" and not "overall".
    r"\boverall|\ball in all\b|\bon the whole\b|gesamt(?!e[mnrs]?\b)|\balles in allem\b",
    re.IGNORECASE,
)


def list_scales(data: EvaluationData) -> list[Scale]:
    """Return the named scales of `data`, or else all scale items as one scale, and then each single rating."""
    by_key = {normalize_name(name): question for name, question in data.questions.items()}
    questions = {
        item.name: by_key.get(normalize_name(item.name)) or Question(name=item.name, text=item.name)
        for item in data.ratings.items
    }
    singles = [name for name, question in questions.items() if question.kind == "single_rating"]
    scales = [
        Scale(name=name, kind="named", text=name, items=[item for item in questions if questions[item].scale == name])
        for name in dict.fromkeys(question.scale for question in questions.values())
        if name
    ]
    if not scales and (others := [name for name in questions if name not in singles]):
        scales.append(Scale(name=UNNAMED_SCALE, kind="unnamed", text=UNNAMED_SCALE, items=others))
    for item in singles:
        if all(scale.items != [item] for scale in scales):
            name = make_name_unique(item, [scale.name for scale in scales])
            scales.append(Scale(name=name, kind="single_rating", text=questions[item].text, items=[item]))
    return scales


def choose_lead_scale(scales: Sequence[Scale]) -> Scale:
    """Return the first of `scales` whose name or wording says that it is the overall one, else the first."""
    return next((scale for scale in scales if OVERALL_PATTERN.search(f"{scale.name} {scale.text}")), scales[0])
