"""A small simulated faculty with known truth, independent of the library's simulators."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens import evaluate
from raterlens.data import Mapping, ratings_from_frame
from raterlens.evaluation import Evaluation, EvaluationData, EvaluationOptions

TERMS = ["2024 spring", "2024 autumn", "2025 spring", "2025 autumn", "2026 spring", "2026 autumn", "2027 spring"]
# "teaching" has teacher questions, "content" has course questions, and only lectures have "slides".
SCALES = {"teaching": ["clear", "responsive"], "content": ["structure", "learning"], "slides": ["legible", "useful"]}
COURSE_QUESTIONS = ["structure", "learning", "legible", "useful", "overall"]
ITEMS = [*SCALES["teaching"], *COURSE_QUESTIONS]
CIRCUMSTANCES = ("enrolment", "compulsory", "interest")
MAPPING_FIELDS = {
    "target": ["teacher"],
    "course": "course",
    "term": "term",
    "department": "department",
    "enrolment": "size",
    "response_id": "sheet",
    "course_type": "type",
    "course_attributes": ["compulsory"],
    "items": ITEMS,
    "scales": SCALES,
    "scale_range": (1, 5),
    "questions": {name: {"about": "course"} for name in COURSE_QUESTIONS}
    | {
        "overall": {"about": "course", "kind": "single_rating", "text": "Overall, the course is good."},
        "interest": {"about": "course", "kind": "background"},
    },
}


@dataclass(frozen=True)
class Faculty:
    sheets: pd.DataFrame  # a row per sheet and teacher
    truth: pd.DataFrame  # `truth` by `target` and `term`; it applies to every scale

    def to_data(self, **changes) -> EvaluationData:
        return read_sheets(self.sheets, **changes)


def read_sheets(sheets: pd.DataFrame, **changes) -> EvaluationData:
    """Import `sheets` with `MAPPING_FIELDS`, of which `changes` replace some."""
    mapping = Mapping.parse(MAPPING_FIELDS | changes)
    return EvaluationData.from_import(ratings_from_frame(sheets, mapping), mapping)


def simulate_faculty(seed: int = 1, teacher_count: int = 24, term_count: int = 3, team_count: int = 2) -> Faculty:
    """Simulate two courses per teacher, and `team_count` courses with two teachers, each in about 3 of 4 terms."""
    rng = np.random.default_rng(seed)
    teachers = [f"T{index:03d}" for index in range(teacher_count)]
    scores = rng.normal(0, 0.9, teacher_count) + rng.normal(0, 0.45, (term_count, teacher_count))
    staffing = [[index] for index in range(teacher_count) for _ in range(2)]
    staffing += [[2 * index, 2 * index + 1] for index in range(team_count)]
    parts = []
    for number, members in enumerate(staffing):
        log_size, is_compulsory, course_effect = rng.normal(3.1, 0.6), rng.random() < 0.5, rng.normal(0, 0.3)
        for term in range(term_count):
            if len(members) == 1 and rng.random() < 0.25:
                continue
            size = int(np.exp(log_size + rng.normal(0, 0.1))) + 1
            count = max(rng.binomial(size, 0.5), 8 if len(members) > 1 else 1)
            interest = rng.integers(1, 6, count)
            shared = course_effect + rng.normal(0, 0.4) + 0.2 * term + rng.normal(0, 1.3, count)
            shared += -0.4 * (log_size - 3.1) - 0.6 * is_compulsory + 0.3 * (interest - 3)
            course_answers = _draw_answers(rng, shared + scores[term, members].mean(), COURSE_QUESTIONS)
            is_lecture = log_size > 3.1
            fields = {"term": TERMS[term], "course": f"C{number:03d}", "sheet": np.arange(count), "interest": interest}
            fields |= {"department": f"D{members[0] % 2}", "type": "Lecture" if is_lecture else "Seminar"}
            fields |= {"size": max(size, count), "compulsory": "yes" if is_compulsory else "no"} | course_answers
            fields |= {} if is_lecture else dict.fromkeys(SCALES["slides"], np.nan)
            for member in members:
                own = _draw_answers(rng, shared + scores[term, member], SCALES["teaching"])
                parts.append(pd.DataFrame(fields | own | {"teacher": teachers[member]}))
    sheets = pd.concat(parts, ignore_index=True).astype(dict.fromkeys(ITEMS, "Int64"))
    truth = pd.DataFrame(scores.T, teachers, TERMS[:term_count]).rename_axis(index="target", columns="term")
    return Faculty(sheets, truth.stack().rename("truth").reset_index())


def _draw_answers(rng: np.random.Generator, latent: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    responses = latent + rng.logistic(size=(len(names), len(latent)))
    answers = 1.0 + np.digitize(responses, [-3.6, -2.2, -0.7, 1.2])
    return dict(zip(names, np.where(rng.random(answers.shape) < 0.03, np.nan, answers), strict=True))


def evaluate_sheets(
    sheets: pd.DataFrame, directory: Path, scales: dict[str, list[str]] | None = None, mapping=None, **options
) -> Evaluation:
    """Evaluate `sheets` without a handover to Stan. With `scales`, only their items are imported."""
    changes = {}
    if scales:
        items = [item for names in scales.values() for item in names]
        questions = {name: entry for name, entry in MAPPING_FIELDS["questions"].items() if name in [*items, "interest"]}
        changes = {"scales": scales, "items": items, "questions": questions}
    data = read_sheets(sheets, **changes | (mapping or {}))
    return evaluate(data, directory, EvaluationOptions(**{"engine": "quadrature"} | options))
