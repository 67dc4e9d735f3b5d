"""Simulated studies with a known misfit, for the invariance check and for hierarchical stacking."""

from dataclasses import replace

import numpy as np

from raterlens.data.ratings import Covariate, Ratings
from raterlens.models.simulation import build_numbered_facet, draw_answers
from raterlens.research.examples import create_numbered_items

PROGRAMMES = ("Bachelor", "Master", "Doctoral")


def simulate_dif_study(rng: np.random.Generator, *, teachers: int = 24, items: int = 6) -> Ratings:
    """Simulate three observers and three lessons, with the second observer more severe on the third item only."""
    teacher, observer, lesson = np.indices((teachers, 3, 3)).reshape(3, -1)
    level = rng.normal(0, 1, teachers)[teacher] + rng.normal(0, 0.4, 3)[observer]
    level += rng.normal(0, 0.5, (teachers, 3))[teacher, lesson] + rng.normal(0, 0.5, len(teacher))
    eta = np.outer(level, rng.lognormal(0, 0.2, items))
    eta[observer == 1, 2] -= 1.5
    answers = draw_answers(rng, "gpcm", rng.normal(-0.3, 0.4, (items, 1)) + np.linspace(-1.4, 1.4, 3), eta)
    return Ratings(
        answers,
        create_numbered_items(items, 4),
        build_numbered_facet("Teacher ", teacher),
        build_numbered_facet("Observer ", observer),
        occasion=build_numbered_facet("Lesson ", lesson),
    )


def simulate_two_family_study(
    rng: np.random.Generator, *, teachers: int = 25, students: int = 450, items: int = 10
) -> Ratings:
    """Simulate a survey in which doctoral students follow the GPCM and all others the GRM."""
    teacher = np.concatenate([rng.choice(teachers, 3, replace=False) for _ in range(students)])
    student = np.repeat(np.arange(students), 3)
    level = rng.normal(0, 0.9, teachers)[teacher] + rng.normal(0, 0.7, students)[student]
    eta = np.outer(level + rng.normal(0, 0.7, len(student)), rng.lognormal(0, 0.15, items))
    location, programme = rng.normal(-0.5, 0.3, (items, 1)), student % len(PROGRAMMES)
    graded = draw_answers(rng, "grm", location + np.linspace(-1.5, 1.5, 4), 1.6 * eta)
    partial_credit = draw_answers(rng, "gpcm", location + np.linspace(-0.3, 0.3, 4), 0.7 * eta)
    answers = np.where(programme[:, None] == PROGRAMMES.index("Doctoral"), partial_credit, graded)
    ratings = Ratings(
        answers,
        create_numbered_items(items, 5),
        build_numbered_facet("Teacher ", teacher),
        build_numbered_facet("S", student),
    )
    return replace(ratings, covariates=(Covariate("Programme", programme.astype(float), PROGRAMMES),))
