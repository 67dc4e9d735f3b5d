"""Simulated studies with known parameters, one for each kind of question. They are small by default."""

from dataclasses import dataclass, replace

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.effects import compute_joint_codes
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Covariate, Facet, Item, Ratings
from raterlens.models.simulation import build_numbered_facet, draw_answers

EXAMPLE_SOURCES = ("Students", "Observers", "Self-ratings")
SOURCE_CORRELATIONS = np.array([[1, 0.6, 0.2], [0.6, 1, 0.3], [0.2, 0.3, 1]])


@dataclass(frozen=True)
class SimulatedStudy:
    ratings: Ratings
    scores: Floats  # the targets' true effects, of standard deviation 1; by source if there are several
    pupils: Pupils | None = None


def simulate_training_study(
    rng: np.random.Generator,
    *,
    teachers: int = 20,
    observers: int = 3,
    lessons: int = 6,
    items: int = 8,
    effect: float = 0.6,
    noise: float = 1.0,
) -> SimulatedStudy:
    """Simulate observed lessons whose later half, after a training, is better by `effect` standard deviations."""
    teacher, observer, lesson = np.indices((teachers, observers, lessons)).reshape(3, -1)
    scores, is_after = rng.normal(size=teachers), lesson >= lessons / 2
    theta = scores[teacher] + effect * is_after + noise * _draw_observation_errors(rng, teacher, observer, lesson)
    ratings = Ratings(
        _draw_gpcm_answers(rng, theta, *_draw_item_parameters(rng, items)),
        create_numbered_items(items),
        build_numbered_facet("Teacher ", teacher),
        build_numbered_facet("Observer ", observer),
        occasion=build_numbered_facet("Lesson ", lesson),
        covariates=(Covariate("Phase", 1.0 * is_after, ("before", "after")),),
    )
    return SimulatedStudy(ratings, scores)


def simulate_pupil_study(
    rng: np.random.Generator,
    *,
    teachers: int = 40,
    pupils: int = 720,
    observers: int = 2,
    lessons: int = 3,
    items: int = 8,
    slope: float = 4.0,
    noise: float = 1.5,
) -> SimulatedStudy:
    """Simulate a posttest with `slope` points per standard deviation of the latent score.

    The slope is 2 points higher for pupils whose covariate "Support" is "extra".
    """
    sizes = {"teachers": teachers, "observers": observers, "lessons": lessons, "items": items}
    study = simulate_training_study(rng, **sizes, effect=0, noise=noise)
    teacher = np.arange(pupils) % teachers
    pretest, has_support = rng.normal(50, 10, pupils), rng.random(pupils) < 0.3
    posttest = 20 + 0.7 * pretest - 3 * has_support + (slope + 2 * (has_support - 0.3)) * study.scores[teacher]
    posttest += rng.normal(0, 2, teachers)[teacher] + rng.normal(0, 6, pupils)
    covariates = (Covariate("Pretest", pretest.round(1)), Covariate("Support", 1.0 * has_support, ("none", "extra")))
    return SimulatedStudy(
        replace(study.ratings, covariates=()),
        study.scores,
        Pupils(build_numbered_facet("Teacher ", teacher), Covariate("Posttest", posttest.round(1)), covariates),
    )


def simulate_source_study(
    rng: np.random.Generator,
    *,
    teachers: int = 25,
    students: int = 6,
    lessons: int = 3,
    items: int = 6,
    same_items: bool = False,
) -> SimulatedStudy:
    """Simulate lessons that are each rated by the teacher's students, by three observers and by the teacher."""
    scores = rng.multivariate_normal(np.zeros(len(EXAMPLE_SOURCES)), SOURCE_CORRELATIONS, teachers)
    common, parts, rater_count = _draw_item_parameters(rng, items), [], 0
    for source, (count, mean) in enumerate([(students, 0.3), (3, -0.5), (1, 0.4)]):
        teacher, rater, lesson = np.indices((teachers, count, lessons)).reshape(3, -1)
        if EXAMPLE_SOURCES[source] != "Observers":
            rater = teacher * count + rater
        # In self-ratings, the rater effect is confounded with the target effect.
        errors = _draw_observation_errors(rng, teacher, rater, lesson, has_rater_effects=count > 1)
        answers = _draw_gpcm_answers(
            rng, mean + scores[teacher, source] + errors, *(common if same_items else _draw_item_parameters(rng, items))
        )
        parts.append((answers, teacher, rater_count + rater, lesson, np.full(len(rater), source)))
        rater_count += rater.max() + 1
    answers, teacher, rater, lesson, source_codes = (np.concatenate(part) for part in zip(*parts, strict=True))
    ratings = Ratings(
        answers,
        create_numbered_items(items),
        build_numbered_facet("Teacher ", teacher),
        build_numbered_facet("Rater ", rater),
        occasion=build_numbered_facet("Lesson ", lesson),
        source=Facet(source_codes, EXAMPLE_SOURCES),
    )
    return SimulatedStudy(ratings, scores)


def _draw_observation_errors(
    rng: np.random.Generator, teacher: Ints, rater: Ints, lesson: Ints, has_rater_effects: bool = True
) -> Floats:
    components = [([lesson], 0.15), ([teacher, lesson], 0.6), ([np.arange(len(rater))], 0.5)]
    components += [([rater], 0.4), ([teacher, rater], 0.4), ([rater, lesson], 0.1)] * has_rater_effects
    groupings = [(compute_joint_codes(facets), sd) for facets, sd in components]
    return np.asarray(sum(rng.normal(0, sd, codes.max() + 1)[codes] for codes, sd in groupings))


def _draw_item_parameters(rng: np.random.Generator, item_count: int) -> tuple[Floats, Floats]:
    log_loadings = rng.normal(0, 0.25, item_count)
    thresholds = rng.normal(-0.3, 0.6, (item_count, 1)) + np.linspace(-1.4, 1.4, 3)
    return np.exp(log_loadings - log_loadings.mean()), thresholds


def _draw_gpcm_answers(rng: np.random.Generator, theta: Floats, loadings: Floats, thresholds: Floats) -> Ints:
    return draw_answers(rng, "gpcm", thresholds, np.outer(theta, loadings))


def create_numbered_items(count: int, categories: int = 4) -> tuple[Item, ...]:
    scores = tuple(map(float, range(1, categories + 1)))
    return tuple(Item(f"Item {number}", scores) for number in range(1, count + 1))
