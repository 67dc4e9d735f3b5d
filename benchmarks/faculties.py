"""Faculties from the shared simulate_faculty.py, with variants that violate or extend its assumptions.

This module does not import raterlens. A variant wraps functions of the simulator, and "standard" gives the same sheets
as its command line.
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pandas as pd
from reference_data import import_shared_module
from scipy import stats

TERM_COUNT = 4
CIRCUMSTANCES = ("enrolment", "compulsory", "interest")
CHANGING_SHARE, CHANGE_SIZE = 0.1, 2.0  # of the teachers; in standard deviations of the teachers' effects
TEAM_SHARE, REASSIGNED_SHARE = 0.1, 0.25  # of the courses
COURSE_VARIANCE, TERM_VARIANCE = 0.3, 0.05
COURSE_SCALES = ("learning", "materials")  # answered once per sheet; the other scales once per teacher
BLOCK_CORRELATION = 0.6  # between a sheet's effects in the blocks of two teachers


@dataclass(frozen=True)
class Faculty:
    sheets: pd.DataFrame
    mapping: dict
    # The last term's score by (target, scale). A model fixes the product of a scale's loadings at 1, so the simulated
    # scores are multiplied by the geometric mean of the simulated loadings.
    scores: pd.Series
    changed_targets: list[str]  # whose scores change sharply in the last term


class _RecordingGenerator(np.random.Generator):
    """A generator that keeps its last log-normal draws, which are the simulator's loadings."""

    def lognormal(self, *arguments: float) -> np.ndarray:
        self.loadings = super().lognormal(*arguments)
        return self.loadings


class _Standard:
    """The unchanged simulator. A subclass replaces functions of `simulator`, and may edit its output."""

    def __init__(self, simulator: ModuleType) -> None:
        self.simulator = simulator
        self.changed_indices = np.empty(0, dtype=int)

    def edit_output(self, sheets: pd.DataFrame, mapping: dict, teachers: np.ndarray) -> tuple[pd.DataFrame, dict]:
        return sheets, mapping


class _Skewed(_Standard):
    """All random effects have a long left tail (skewness -1.4), and their original variances."""

    def __init__(self, simulator: ModuleType) -> None:
        super().__init__(simulator)
        self.draw_normal_effects, simulator.draw_effects = simulator.draw_effects, self.draw_effects

    def draw_effects(self, rng: np.random.Generator, name: str, count: int) -> np.ndarray:
        sd = self.simulator.RANDOM_TERMS[name][0] ** 0.5
        quantiles = stats.norm.sf(self.draw_normal_effects(rng, name, count) / sd)
        return sd * stats.gamma(2, loc=-2).ppf(quantiles) / -(2**0.5)


class _NoCovariateEffects(_Standard):
    def __init__(self, simulator: ModuleType) -> None:
        super().__init__(simulator)
        simulator.COVARIATE_EFFECTS = dict.fromkeys(simulator.COVARIATE_EFFECTS, 0.0)


class _SharpChanges(_Standard):
    """In the last term, `CHANGING_SHARE` of the teachers rise or fall by `CHANGE_SIZE` on all scales."""

    def __init__(self, simulator: ModuleType) -> None:
        super().__init__(simulator)
        self.draw_steady_scores, simulator.draw_teacher_scores = simulator.draw_teacher_scores, self.draw_scores

    def draw_scores(self, rng: np.random.Generator, teacher_count: int, term_count: int) -> np.ndarray:
        scores = self.draw_steady_scores(rng, teacher_count, term_count)
        self.changed_indices = rng.choice(teacher_count, round(CHANGING_SHARE * teacher_count), replace=False)
        change = CHANGE_SIZE * self.simulator.RANDOM_TERMS["teacher"][0] ** 0.5
        scores[-1, self.changed_indices] += rng.choice([-change, change], (len(self.changed_indices), 1))
        return scores


class _Teams(_Standard):
    """Some courses have a second teacher or change teacher, and courses and terms have effects of their own.

    A team's sheet has a row per teacher. Its course questions follow the mean score of the two teachers.
    """

    def __init__(self, simulator: ModuleType) -> None:
        super().__init__(simulator)
        names = ("draw_teacher_scores", "draw_offerings", "draw_effects", "draw_answers")
        self.original = {name: getattr(simulator, name) for name in names}
        vars(simulator).update({name: getattr(self, name) for name in names})
        simulator.RANDOM_TERMS |= {"course": (COURSE_VARIANCE, 0.75), "term": (TERM_VARIANCE, 0.75)}

    def draw_teacher_scores(self, rng: np.random.Generator, teacher_count: int, term_count: int) -> np.ndarray:
        self.scores = self.original["draw_teacher_scores"](rng, teacher_count, term_count)
        return self.scores

    def draw_offerings(self, rng: np.random.Generator, teacher_count: int, term_count: int) -> pd.DataFrame:
        offerings = self.original["draw_offerings"](rng, teacher_count, term_count)
        self.course_codes, courses = pd.factorize(offerings["course"])
        department_count = max(1, teacher_count // 25)  # as in the simulator, which assigns teachers cyclically
        department_size = teacher_count // department_count
        shift = department_count * rng.integers(1, department_size, len(courses))[self.course_codes]
        colleague = (offerings["teacher_index"] + shift) % (department_count * department_size)
        kind = rng.random(len(courses))[self.course_codes]
        change_term = rng.integers(1, term_count, len(courses))[self.course_codes]
        is_reassigned = (kind > 1 - REASSIGNED_SHARE) & (offerings["term_index"] >= change_term)
        self.offerings = offerings.assign(
            teacher_index=offerings["teacher_index"].mask(is_reassigned, colleague),
            second_index=colleague.where(kind < TEAM_SHARE, -1),
        )
        return self.offerings

    def draw_effects(self, rng: np.random.Generator, name: str, count: int) -> np.ndarray:
        effects = self.original["draw_effects"](rng, name, count)
        if name == "sheet":
            self.sheet_effects = effects
        if name == "offering":
            for added, codes in (("course", self.course_codes), ("term", self.offerings["term_index"].to_numpy())):
                effects += self.original["draw_effects"](rng, added, codes.max() + 1)[codes]
        return effects

    def draw_answers(self, rng: np.random.Generator, latent: np.ndarray) -> np.ndarray:
        sheets = self.offerings.loc[self.offerings.index.repeat(self.offerings["sheet_count"])].reset_index()
        self.teams = teams = sheets[sheets["second_index"] >= 0]
        first, second = (self.scores[teams["term_index"], teams[name]] for name in ("teacher_index", "second_index"))
        second_latent = latent[teams.index] + second - first + (BLOCK_CORRELATION - 1) * self.sheet_effects[teams.index]
        second_latent += (1 - BLOCK_CORRELATION**2) ** 0.5 * self.original["draw_effects"](rng, "sheet", len(teams))
        latent[teams.index] += np.isin(self.simulator.SCALES, COURSE_SCALES) * (second - first) / 2
        answers = self.original["draw_answers"](rng, np.concatenate([latent, second_latent]))
        self.second_answers = answers[len(latent) :]
        return answers[: len(latent)]

    def edit_output(self, sheets: pd.DataFrame, mapping: dict, teachers: np.ndarray) -> tuple[pd.DataFrame, dict]:
        sheets = sheets.assign(response=sheets.index)
        course_items = [item for scale in COURSE_SCALES for item in mapping["scales"][scale]]
        second_rows = sheets.loc[self.teams.index].assign(teacher=teachers[self.teams["second_index"]])
        answers = pd.DataFrame(self.second_answers, self.teams.index, mapping["items"]).drop(columns=course_items)
        for questionnaire, scale in self.simulator.EXCLUDED_SCALE.items():
            answers.loc[
                self.teams["questionnaire"] == questionnaire, answers.columns.isin(mapping["scales"][scale])
            ] = np.nan
        second_rows[answers.columns] = answers.astype("Int64")
        questions = {item: {"about": "course"} for item in course_items}
        return pd.concat([sheets, second_rows]), mapping | {"response_id": "response", "questions": questions}


VARIANTS = {
    "standard": _Standard,
    "skewed": _Skewed,
    "no-covariate-effects": _NoCovariateEffects,
    "sharp-changes": _SharpChanges,
    "teams": _Teams,
}


def simulate_faculty(variant: str, teacher_count: int, seed: int) -> Faculty:
    """Simulate `TERM_COUNT` terms of one of `VARIANTS`."""
    simulator, rng = import_shared_module("simulate_faculty"), _RecordingGenerator(np.random.PCG64(seed))
    wrapper = VARIANTS[variant](simulator)
    sheets, mapping, truth = simulator.simulate_faculty(rng, teacher_count, TERM_COUNT)
    scores = pd.DataFrame.from_dict(list(truth["score"].values())[-1], orient="index")
    scores *= stats.gmean(rng.loadings.reshape(len(simulator.SCALES), -1), axis=1)
    teachers = scores.index.to_numpy()
    return Faculty(
        *wrapper.edit_output(sheets, mapping, teachers),
        scores.stack().rename_axis(["target", "scale"]),
        teachers[wrapper.changed_indices].tolist(),
    )
