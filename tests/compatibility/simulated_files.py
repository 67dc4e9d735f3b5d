"""The simulated input files of the fixtures, and their mappings. Uses no code of the product."""

import numpy as np
import pandas as pd

ITEMS = ["Q1", "Q2", "Q3"]
# The manual's samples name "T07" and "Teacher 12".
TEACHERS = np.array([f"T{number:02d}" for number in range(1, 12)] + ["Teacher 12"])
DEPARTMENTS = np.array(["Biology", "History"] * 6)
TRUE_SCORES = np.linspace(-1.8, 1.8, len(TEACHERS))
COURSE_MAPPING = {
    "target": ["teacher"],
    "items": ITEMS,
    **{role: role for role in ("course", "department", "term", "enrolment")},
}
MAPPINGS = {
    "terms": COURSE_MAPPING,
    "low_is_best": {"target": ["teacher"], "department": "department", "items": ITEMS, "low_is_best": True},
    "linked": {"target": ["teacher"], "rater": "student", "items": ITEMS, "covariates": ["Programme"]},
    "lessons": {
        "target": ["teacher"],
        "rater": "observer",
        "occasion": "lesson",
        "items": ITEMS,
        "covariates": ["Phase", "Size"],
    },
}


def simulate_term(term: str, seed: int) -> pd.DataFrame:
    """Simulate anonymous sheets: one course per teacher with 6 sheets, but 2 for T11."""
    generator = np.random.default_rng(seed)
    teacher = np.repeat(np.arange(12), [6] * 10 + [2, 6])
    level = TRUE_SCORES[teacher] + generator.normal(0, 0.4, 12)[teacher]
    return _build_table(generator, teacher, level).assign(
        course=[f"Course {index + 1} ({seed})" for index in teacher], term=term, enrolment=10 + teacher
    )


def simulate_low_is_best_sheets(seed: int) -> pd.DataFrame:
    """Simulate 7 anonymous sheets per teacher, on which 1 is best."""
    teacher = np.repeat(np.arange(12), 7)
    return _build_table(np.random.default_rng(seed), teacher, -TRUE_SCORES[teacher])


def simulate_linked_sheets(seed: int, student_count: int = 36) -> pd.DataFrame:
    """Simulate students who rate two or three teachers each. Those with an even index favour extreme categories."""
    generator = np.random.default_rng(seed)
    student = np.repeat(np.arange(student_count), 3)
    teacher = (student + np.tile([0, 3, 7], student_count)) % 12
    is_rated = np.arange(len(student)) % 9 > 0
    student, teacher = student[is_rated], teacher[is_rated]
    level = TRUE_SCORES[teacher] + generator.normal(0, 0.7, student_count)[student]
    return _build_table(generator, teacher, level, np.where(student % 2, 1.8, 0.4)).assign(
        student=[f"S{seed}-{index:02d}" for index in student], Programme=np.array(["Bachelor", "Master"])[student % 2]
    )


def simulate_lessons(seed: int) -> pd.DataFrame:
    """Simulate two observers and four lessons per teacher. The latent level is higher by 1 in the last two."""
    generator = np.random.default_rng(seed)
    teacher, observer, lesson = np.indices((12, 2, 4)).reshape(3, -1)
    level = TRUE_SCORES[teacher] + 0.6 * observer + (lesson >= 2) - 0.8
    return _build_table(generator, teacher, level).assign(
        observer=np.array(["Observer A", "Observer B"])[observer],
        lesson=[f"L{index + 1}" for index in lesson],
        Phase=np.where(lesson >= 2, "after", "before"),
        Size=generator.integers(15, 35, 12)[teacher],
    )


def _build_table(generator, teacher, level, threshold_spacing=1.2) -> pd.DataFrame:
    """Draw answers from 1 to 5 from a graded response model, and add the teacher and department columns."""
    level = level + generator.normal(0, 0.9, len(level))
    latent = level[:, None] + generator.logistic(size=(len(level), len(ITEMS)))
    thresholds = np.reshape(threshold_spacing, (-1, 1, 1)) * np.array([-1.5, -0.5, 0.5, 1.5])
    answers = 1 + (latent[..., None] > thresholds).sum(axis=-1)
    columns = {"teacher": TEACHERS[teacher], "department": DEPARTMENTS[teacher]}
    return pd.DataFrame(columns | dict(zip(ITEMS, answers.T, strict=True)))
