"""Hand-sized faculties for the tests of a term's release."""

import numpy as np
import pandas as pd

from raterlens.data import Mapping, ratings_from_frame
from raterlens.evaluation import EvaluationData
from tests.publication.term_releases import build_stub_evaluation

SPRING, AUTUMN, NEXT_SPRING = "2025 spring", "2025 autumn", "2026 spring"
TEACHER_ITEMS, COURSE_ITEMS = ["clear", "kind"], ["plan", "gain"]
ITEMS = [*TEACHER_ITEMS, *COURSE_ITEMS]


def build_sheets(course, teachers, size, term=SPRING, first_sheet=0, **columns) -> pd.DataFrame:
    """Return a row per sheet and teacher, with answers from 2 to 5 that depend only on the arguments.

    Each letter of `teachers` is a teacher. `columns` replace or add columns.
    """
    rng = np.random.default_rng([first_sheet, *f"{course}{term}".encode()])

    def draw_answers(names):
        return {name: rng.choice([2, 3, 4, 5], size, p=[0.1, 0.25, 0.35, 0.3]) for name in names}

    shared = {"term": term, "course": course, "sheet": np.arange(size) + first_sheet, "department": "D", "size": 50}
    shared |= {"type": "Lecture", "programme": "BSc"} | draw_answers(COURSE_ITEMS)
    blocks = [shared | draw_answers(TEACHER_ITEMS) | {"teacher": teacher} | columns for teacher in teachers]
    return pd.concat(map(pd.DataFrame, blocks), ignore_index=True)


def build_colleagues(names="VWXYZ", **arguments) -> pd.DataFrame:
    """Return one offering with 12 sheets for each letter of `names`."""
    return pd.concat([build_sheets(f"{name}-course", name, 12, **arguments) for name in names])


def read_data(*sheets, items=ITEMS, questions=None, **changes) -> EvaluationData:
    """Import `sheets`. The first half of `items` is about the teacher; `changes` replace fields of the mapping."""
    frame = pd.concat(sheets, ignore_index=True)
    fields = {
        "target": ["teacher"],
        "course": "course",
        "term": "term",
        "department": "department",
        "enrolment": "size",
        "response_id": "sheet",
        "course_type": "type",
        "programme": "programme",
        "items": items,
        "scales": {"teaching": items[:2], "content": items[2:]},
        "scale_range": (1, 5),
        "keep_direction": [
            name for name in items if name not in changes.get("reverse", ())
        ],  # the answers are independent
        "questions": {name: {"about": "course"} for name in items[2:]} | (questions or {}),
    }
    mapping = Mapping.parse(fields | changes)
    return EvaluationData.from_import(ratings_from_frame(frame, mapping), mapping)


def evaluate_sheets(*sheets, options=None, **arguments):
    """Return the stub evaluation of `sheets` with `options`. `arguments` go to `read_data`."""
    return build_stub_evaluation(read_data(*sheets, **arguments), **options or {})
