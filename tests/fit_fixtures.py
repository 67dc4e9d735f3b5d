"""Fixtures of one small, converged analysis per kind of data, and their installation in a server's store.

Each fixture is a Workspace from the fit cache (tests/fit_cache.py). Tests share it, so they must not write to it;
`install_analysis` makes a copy.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter

from raterlens.analysis import REPORT_STEP, Options, Outcome, Workspace
from raterlens.analysis.scheduler import list_model_steps
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Covariate, Facet, Item, Ratings
from raterlens.models.simulation import build_numbered_facet, draw_answers
from raterlens_backend.datasets.management import compute_dataset_metadata
from raterlens_backend.imports.revisions import store_ratings
from raterlens_backend.storage.tables import Analysis, Dataset, Job, generate_id, get_utc_now
from tests.fit_cache import run_cached_steps

OUTCOMES_ADAPTER = TypeAdapter(dict[str, Outcome])

INJECTION_NAMES = ("<script>alert(1)</script>", "=1+1", "#import", "../x")
TEACHERS = (*INJECTION_NAMES, *(f"Teacher {number:02d}" for number in range(5, 17)))
# In both surveys the last two teachers have three and four raters, and the last is alone in a department.
SMALL_TEACHERS = TEACHERS[-2:]
DEPARTMENTS = ("Biology", "History", "Music")
DEPARTMENT_CODES = np.array([0, 1] * 7 + [0, 2])
TERMS = ("2025 autumn", "2026 spring")
ITEMS = ("Clarity", "Structure", "Pace", "Examples", "Feedback", "Support")
TRUE_SCORES = np.array([9, -12, 3, -3, 18, -18, 6, -6, 14, -14, 0, 11, -9, 1, 5, -5]) / 10


@pytest.fixture(scope="session")
def anonymous_fit(tmp_path_factory) -> Workspace:
    """A gt-grm fit of answer sheets with courses, departments, terms and enrolment."""
    return run_cached_fit(tmp_path_factory.mktemp("anonymous"), simulate_anonymous_survey(), Options(models=["gt-grm"]))


@pytest.fixture(scope="session")
def linked_fit(tmp_path_factory) -> Workspace:
    """Fits of mix-grm-1 and the recommended mix-grm-2 to a linked survey with departments."""
    options = Options(models=["mix-grm-1", "mix-grm-2"])
    return run_cached_fit(tmp_path_factory.mktemp("linked"), simulate_linked_survey(), options)


@pytest.fixture(scope="session")
def observation_fit(tmp_path_factory) -> Workspace:
    """A gt-gpcm fit of observed lessons with departments."""
    return run_cached_fit(
        tmp_path_factory.mktemp("observation"), simulate_observed_lessons(), Options(models=["gt-gpcm"])
    )


def install_analysis(store, workspace: Workspace, *, name: str = "Survey", named_raters: bool = False) -> Analysis:
    """Store the data set and the finished analysis as a worker would, and return the analysis row."""
    ratings, options, outcomes = workspace.ratings, workspace.options, load_outcomes(workspace)
    dataset = Dataset(
        id=generate_id(),
        name=name,
        target_word="teacher",
        named_raters=named_raters,
        facts=compute_dataset_metadata(ratings, {}).model_dump(),
    )
    steps = [step for model in options.models for step in list_model_steps(options, model, outcomes)]
    jobs = [
        Job(
            key=step.key,
            step=step.model_dump(mode="json"),
            queue="long",
            state="done",
            attempt=1,
            outcome=outcomes[step.key].model_dump(mode="json"),
        )
        for step in [*steps, REPORT_STEP]
    ]
    analysis = Analysis(
        id=generate_id(),
        dataset_id=dataset.id,
        options=options.model_dump(mode="json"),
        ratings=ratings.size,
        state="finished",
        started_at=get_utc_now(),
        ended_at=get_utc_now(),
        jobs=jobs,
    )
    with store_ratings(store, ratings, dataset.id, dataset.id) as session:
        ignore_outcomes = shutil.ignore_patterns("outcomes.json")
        shutil.copytree(workspace.root, store.directory.get_analysis_path(analysis), ignore=ignore_outcomes)
        session.add_all([dataset, analysis])
    return analysis


def simulate_anonymous_survey() -> Ratings:
    """Simulate two courses per term and teacher, except for SMALL_TEACHERS. Courses 01 and 06 have four sheets."""
    rng = np.random.default_rng(1)
    sheet_counts = np.array([*rng.integers(5, 8, 14 * 4), 3, 4])
    sheet_counts[[0, 5]] = 4
    course = np.repeat(np.arange(len(sheet_counts)), sheet_counts)
    target = np.array([*np.repeat(np.arange(14), 4), 14, 15])[course]
    term = course % 2
    level = TRUE_SCORES[target] + rng.normal(0, 0.6, len(sheet_counts))[course] + 0.4 * term
    level += rng.normal(0, 0.4, (16, 2))[target, term] + rng.normal(0, 1, len(course))
    ratings = _build_ratings(_simulate_answers(rng, level, 1.5, items=4), target)
    enrolment = (sheet_counts + rng.integers(0, 12, len(sheet_counts)))[course].astype(float)
    return replace(
        ratings, course=build_numbered_facet("Course ", course), term=Facet(term, TERMS), enrolment=enrolment
    )


def simulate_linked_survey() -> Ratings:
    """Simulate 70 students who rate three teachers each. Those with an even index favour the extreme categories."""
    rng = np.random.default_rng(1)
    rated_targets = np.array([rng.choice(14, 3, replace=False) for _ in range(70)])
    rated_targets[:3, 0], rated_targets[3:7, 0] = 14, 15
    target, rater = rated_targets.ravel(), np.repeat(np.arange(70), 3)
    level = TRUE_SCORES[target] + rng.normal(0, 0.8, 70)[rater] + rng.normal(0, 0.8, len(rater))
    answers = np.where(rater[:, None] % 2, _simulate_answers(rng, level, 2.4), _simulate_answers(rng, level, 0.6))
    covariates = (
        Covariate("Programme", (rater % 2).astype(float), ("Bachelor", "Master")),
        Covariate("Age", np.where(rater < 4, np.nan, rng.integers(18, 30, 70)[rater])),
    )
    return replace(_build_ratings(answers, target), rater=build_numbered_facet("S", rater), covariates=covariates)


def simulate_observed_lessons() -> Ratings:
    """Simulate four observers, the first the most severe, who score the same three lessons of every teacher."""
    rng = np.random.default_rng(1)
    target, rater, lesson = np.indices((16, 4, 3)).reshape(3, -1)
    level = TRUE_SCORES[target] + np.linspace(-0.8, 0.8, 4)[rater] + rng.normal(0, 0.5, len(target))
    level += rng.normal(0, 0.4, (16, 4))[target, rater] + rng.normal(0, 0.5, (16, 3))[target, lesson]
    ratings = _build_ratings(_simulate_answers(rng, level, 1.5, items=5, family="gpcm"), target)
    return replace(
        ratings, rater=build_numbered_facet("Observer ", rater), occasion=build_numbered_facet("Lesson ", lesson)
    )


def run_cached_fit(directory: Path, ratings: Ratings, options: Options, pupils: Pupils | None = None) -> Workspace:
    """Run an analysis in `directory` through the fit cache, and assert that every model converged."""
    workspace = Workspace.create(directory / "analysis", ratings, options, pupils)
    (workspace.root / "steps/outcomes.json").write_bytes(OUTCOMES_ADAPTER.dump_json(run_cached_steps(workspace)))
    for name, model in workspace.open_results().summary.models.items():
        assert model.converged, (name, model.error or model.notes)
    return workspace


def load_outcomes(workspace: Workspace) -> dict[str, Outcome]:
    return OUTCOMES_ADAPTER.validate_json((workspace.root / "steps/outcomes.json").read_bytes())


def _simulate_answers(rng, level, width, items=6, family="grm"):
    thresholds = np.linspace(-0.9, 0.1, items)[:, None] + width * np.linspace(-1.5, 1.5, 4)
    return draw_answers(rng, family, thresholds, np.outer(level, np.geomspace(0.8, 1.25, items)))


def _build_ratings(answers, target) -> Ratings:
    items = tuple(Item(name, (1.0, 2.0, 3.0, 4.0, 5.0)) for name in ITEMS[: answers.shape[1]])
    return Ratings(answers, items, Facet(target, TEACHERS), department=Facet(DEPARTMENT_CODES[target], DEPARTMENTS))
