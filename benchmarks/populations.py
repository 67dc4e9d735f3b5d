"""Simulated ratings with their estimand: each teacher's mean answer in the whole population of raters.

This module does not import raterlens. A misspecification violates one assumption of the models.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from reference_data import load_simulator

Misspecification = Literal["none", "skewed", "lenient-choose-some", "lenient-choose-good"]
POPULATION_SIZE = 20_000  # Monte Carlo raters per true mean answer


@dataclass(frozen=True)
class SimulatedPopulation:
    frame: pd.DataFrame
    truth: pd.DataFrame  # by teacher: the latent score and the mean answer
    classes: pd.Series | None = None  # by student, from 1


def simulate_linked_survey(
    rng: np.random.Generator,
    misspecification: Misspecification,
    teachers: int,
    items: int,
    family: str = "grm",
    extreme_share: float = 0.38,
    midpoint_share: float = 0.0,
) -> SimulatedPopulation:
    """Simulate six students per teacher, who rate 2.3 teachers on average. Effect sizes are near Bee and Koch's.

    The classes are extreme, ordinary and midpoint responders. The last have a middle category 1.8 times as wide.
    """
    students, draw_effects, unit = (
        6 * teachers,
        partial(_draw_effects, rng, misspecification),
        1 if family == "grm" else 0.7,
    )
    score, leniency = draw_effects(teachers), draw_effects(students)
    odds = rng.lognormal(0, 0.6, teachers) * np.exp(
        np.outer(leniency, _draw_selection_bias(rng, misspecification, score))
    )
    student, teacher = _draw_assignments(rng, odds, 1 + rng.poisson(1.3, students))
    shares = [extreme_share, 1 - extreme_share - midpoint_share, midpoint_share]
    style = rng.choice(3, students, p=shares)
    loadings = np.array([load_simulator().loadings(rng, 0.25, items) for _ in range(3)])
    widths = np.array([1.68, 2.62, 2.62] if family == "grm" else [0.9, 1.9, 1.9])
    steps = np.array([[-1.5, -0.55, 0.45, 1.6]] * 2 + [[-1.5, -0.95, 0.85, 1.6]])
    thresholds = rng.normal(-3.5 * unit, 0.5, (items, 1)) + (widths[:, None] * steps)[:, None]

    def draw_responses(rng, score, leniency, style):
        factors = [
            0.85 * score,
            np.array([0.8, 1, 0.9])[style] * leniency,
            1.15 * _draw_effects(rng, misspecification, len(style)),
        ]
        eta = unit * np.column_stack(factors) @ loadings
        return load_simulator().draw_answers(rng, eta[..., None] - thresholds[style], family)

    def draw_population_responses(rng, score):
        return draw_responses(
            rng, score, _draw_effects(rng, misspecification, len(score)), rng.choice(3, len(score), p=shares)
        )

    answers = draw_responses(rng, score[teacher], leniency[student], style[student])
    return SimulatedPopulation(
        _build_table(answers, teacher=teacher, student=student),
        _compute_true_scores(score, 0.85 * unit, draw_population_responses),
        pd.Series(style + 1, _format_labels(np.arange(students))),
    )


def simulate_linked_terms(
    rng: np.random.Generator, teachers: int, terms: int, items: int, extreme_share: float
) -> SimulatedPopulation:
    """Simulate two courses per teacher and term, with about 9 linked students each, who rate 3 offerings on average.

    The truth is each teacher's latent score in the last term. Raters are as in `simulate_linked_survey`.
    """
    score = rng.normal(0, 0.75, (teachers, 1)) + rng.normal(0, 0.4, (teachers, terms))
    offering_level = np.repeat(score, 2, axis=0) + rng.normal(0, 0.3, (2 * teachers, 1))
    offering_level += rng.normal(0, 0.4, offering_level.shape)
    students = 3 * offering_level.size
    odds = np.tile(rng.lognormal(0, 0.3, offering_level.size), (students, 1))
    student, offering = _draw_assignments(rng, odds, 1 + rng.poisson(2, students))
    course, term = np.divmod(offering, terms)
    style = rng.choice(2, students, p=[extreme_share, 1 - extreme_share])
    leniency = rng.normal(0, 0.8 + 0.2 * style)
    factors = np.column_stack([offering_level[course, term], leniency[student], rng.normal(0, 1.15, len(student))])
    eta = factors @ np.array([load_simulator().loadings(rng, 0.25, items) for _ in range(3)])
    thresholds = rng.normal(-3.5, 0.5, (items, 1)) + np.outer([1.68, 2.62], [-1.5, -0.55, 0.45, 1.6])[:, None]
    answers = load_simulator().draw_answers(rng, eta[..., None] - thresholds[style[student]], "grm")
    return SimulatedPopulation(
        _build_table(answers, teacher=course // 2, course=course, term=term, student=student),
        pd.DataFrame({"score": score[:, -1]}, _format_labels(np.arange(teachers))),
    )


def simulate_anonymous_survey(
    rng: np.random.Generator, misspecification: Misspecification, teachers: int, items: int
) -> SimulatedPopulation:
    """Simulate one to four courses per teacher, with about 14 answer sheets each."""
    draw_effects = partial(_draw_effects, rng, misspecification)
    score, course_teacher = draw_effects(teachers), np.repeat(np.arange(teachers), rng.integers(1, 5, teachers))
    course = np.repeat(
        np.arange(len(course_teacher)), np.ceil(rng.lognormal(2.4, 0.7, len(course_teacher))).astype(int)
    )
    teacher, selection_share = course_teacher[course], 0.25 * misspecification.startswith("lenient")
    leniency = selection_share**0.5 * _draw_selection_bias(rng, misspecification, score)[teacher]
    leniency += (1 - selection_share) ** 0.5 * draw_effects(len(course))
    sample_answers = _create_answer_sampler(rng, items, "grm", [-4.5, -3.0, -1.4, 0.5])

    def draw_population_responses(rng, score):
        return sample_answers(rng, score + [0.7, 1.0, 1.2] @ _draw_effects(rng, misspecification, (3, len(score))))

    theta = (
        score[teacher] + 0.7 * draw_effects(len(course_teacher))[course] + leniency + 1.2 * draw_effects(len(course))
    )
    return SimulatedPopulation(
        _build_table(sample_answers(rng, theta), teacher=teacher, course=course),
        _compute_true_scores(score, 1, draw_population_responses),
    )


def simulate_observations(
    rng: np.random.Generator,
    misspecification: Misspecification,
    teachers: int,
    observers: int,
    observers_each: int,
    lessons: int,
    items: int,
) -> SimulatedPopulation:
    """Simulate `observers_each` of the `observers` scoring all `lessons` of each teacher."""
    draw_effects = partial(_draw_effects, rng, misspecification)
    score, leniency = draw_effects(teachers), draw_effects(observers)
    odds = np.exp(np.outer(_draw_selection_bias(rng, misspecification, score), leniency))
    pairs = _draw_assignments(rng, odds, np.full(teachers, observers_each))
    teacher, observer = np.repeat(pairs, lessons, axis=1)
    lesson = np.tile(np.arange(lessons), len(pairs[0]))
    errors = [
        leniency[observer],
        draw_effects(lessons)[lesson],
        draw_effects((teachers, observers))[teacher, observer],
        draw_effects((teachers, lessons))[teacher, lesson],
        draw_effects((observers, lessons))[observer, lesson],
        draw_effects(len(lesson)),
    ]
    sds = np.sqrt([0.2, 0.1, 0.25, 0.4, 0.05, 0.5])
    sample_answers = _create_answer_sampler(rng, items, "gpcm", [-2.0, -0.3, 1.5])

    def draw_population_responses(rng, score):
        return sample_answers(rng, score + sds @ _draw_effects(rng, misspecification, (len(sds), len(score))))

    frame = _build_table(
        sample_answers(rng, score[teacher] + sds @ errors), teacher=teacher, observer=observer, lesson=lesson
    )
    return SimulatedPopulation(frame, _compute_true_scores(score, 1, draw_population_responses))


def _draw_effects(
    rng: np.random.Generator, misspecification: Misspecification, size: int | tuple[int, int]
) -> np.ndarray:
    """Draw effects with mean 0 and variance 1; "skewed" gives them a long left tail."""
    return (2 - rng.gamma(2, size=size)) / 2**0.5 if misspecification == "skewed" else rng.normal(size=size)


def _draw_selection_bias(rng: np.random.Generator, misspecification: Misspecification, score: np.ndarray) -> np.ndarray:
    """Return each teacher's log-odds slope of being rated, per unit of rater leniency."""
    return {"lenient-choose-some": rng.normal(size=len(score)), "lenient-choose-good": score}.get(
        misspecification, 0 * score
    )


def _draw_assignments(rng: np.random.Generator, odds: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw `counts[row]` distinct columns per row of `odds`, and return the row and column indices."""
    chosen = [
        rng.choice(len(row_odds), count, False, row_odds / row_odds.sum())
        for row_odds, count in zip(odds, counts, strict=True)
    ]
    return np.repeat(np.arange(len(odds)), counts), np.concatenate(chosen)


def _create_answer_sampler(rng: np.random.Generator, items: int, family: str, steps: list[float]) -> Callable:
    loadings, thresholds = load_simulator().loadings(rng, 0.25, items), rng.normal(0, 0.5, (items, 1)) + steps
    return lambda rng, theta: load_simulator().draw_answers(
        rng, np.outer(theta, loadings)[..., None] - thresholds, family
    )


def _compute_true_scores(score: np.ndarray, sd: float, draw_population_responses: Callable) -> pd.DataFrame:
    grid = np.linspace(score.min(), score.max(), 20)
    # Common random numbers at every grid point, so that the curve is smooth.
    seed = np.random.SeedSequence(np.abs(1e9 * score).astype(int).tolist())
    curve = [
        draw_population_responses(np.random.default_rng(seed), np.full(POPULATION_SIZE, value)).mean() for value in grid
    ]
    columns = {"score": sd * score, "answer": np.interp(score, grid, curve)}
    return pd.DataFrame(columns, _format_labels(np.arange(len(score))))


def _build_table(answers: np.ndarray, **facets: np.ndarray) -> pd.DataFrame:
    return load_simulator().table(answers, **{name: _format_labels(codes) for name, codes in facets.items()})


def _format_labels(codes: np.ndarray) -> list[str]:
    return load_simulator().labels("N", codes)
