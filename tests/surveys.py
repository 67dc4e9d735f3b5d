"""Small survey files for the tests of the server."""

import numpy as np
import pandas as pd

ITEMS = ["Q1", "Q2", "Q3"]
MAPPING = {"target": ["teacher"], "rater": "student", "items": ITEMS}
MARKUP_NAME = '<a href="x">Ann</a><script>alert(1)</script>'
TEACHERS = [MARKUP_NAME, *(f"Teacher {number}" for number in range(2, 13))]
STUDENT_PREFIX = "matric-"
UNMAPPED_TEXT = "a private remark"


def simulate_survey_table(seed: int = 1, students: int = 40) -> pd.DataFrame:
    """Simulate `students` who each rate three teachers from 1 to 4. True scores rise with the teacher's index."""
    generator = np.random.default_rng(seed)
    student = np.repeat(np.arange(students), 3)
    teacher = (student + np.tile([0, 3, 7], students)) % len(TEACHERS)
    level = np.linspace(-2, 2, len(TEACHERS))[teacher] + generator.normal(0, 0.7, students)[student]
    level += generator.normal(0, 1, len(level))
    answers = 1 + np.digitize(level[:, None] + generator.logistic(size=(len(level), len(ITEMS))), [-2, 0, 2])
    ids = {"teacher": np.array(TEACHERS)[teacher], "student": [f"{STUDENT_PREFIX}{number}" for number in student]}
    return pd.DataFrame(ids | dict(zip(ITEMS, answers.T, strict=True)) | {"comment": UNMAPPED_TEXT})


def to_csv_bytes(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False).encode()


OBSERVERS = ["Observer A", "Observer B", MARKUP_NAME]
RUBRIC = ["Climate", "Clarity", "Feedback", "Pace", "Support"]
OBSERVATION_MAPPING = {
    "target": "teacher",
    "rater": "observer",
    "occasion": "lesson",
    "department": "school",
    "items": RUBRIC,
}


def simulate_observation_table(observers: list[str] = OBSERVERS) -> pd.DataFrame:
    """Simulate `observers` who each score the same three lessons of 20 teachers from 1 to 4.

    The first observer is the most severe, and the second favours Teacher 5.
    """
    generator = np.random.default_rng(1)
    shape = teachers, raters, lessons = 20, len(observers), 3
    teacher, observer, lesson = np.indices(shape).reshape(3, -1)
    level = np.linspace(-1.8, 1.8, teachers)[teacher] + np.linspace(-0.7, 0.7, raters)[observer]
    level += generator.normal(0, 0.5, (teachers, raters))[teacher, observer]
    level += generator.normal(0, 0.6, (teachers, lessons))[teacher, lesson]
    level += generator.normal(0, 0.5, len(level))
    level[(teacher == 4) & (observer == 1)] += 6
    eta = level[:, None] + np.linspace(-0.6, 0.6, len(RUBRIC))
    answers = 1 + np.digitize(eta + generator.logistic(size=eta.shape), [-2, 0, 2])
    ids = {
        "teacher": [f"Teacher {number + 1}" for number in teacher],
        "observer": np.array(observers)[observer],
        "lesson": lesson + 1,
        "school": np.array(["North", "South"])[teacher % 2],
    }
    return pd.DataFrame(ids | dict(zip(RUBRIC, answers.T, strict=True)))


def simulate_sheets(seed: int, item_count: int = 4) -> pd.DataFrame:
    """Simulate answers from 1 to 5 for six teachers with two courses each. Course effects are independent of `seed`."""
    generator = np.random.default_rng(seed)
    course = np.repeat(np.arange(12), [3, 25, 8, 12, 30, 5, 14, 20, 9, 40, 6, 18])
    level = np.linspace(-1, 2, 12)[course] + generator.normal(0, 1, len(course))
    answers = 1 + np.digitize(level[:, None] + generator.logistic(size=(len(level), item_count)), [-3, -1.5, 0, 1.5])
    ids = {
        "teacher": [f"T{number // 2}" for number in course],
        "course": [f"C{number}" for number in course],
        "term": "Spring 2026",
        "student": [f"S{number}" for number in range(len(course))],
    }
    return pd.DataFrame(ids | {f"Q{index + 1}": column for index, column in enumerate(answers.T)})
