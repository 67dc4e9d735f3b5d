"""Small real fits of research questions, and the files that a user would upload for one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import Options, Workspace
from raterlens.data.ratings import Covariate, Facet
from raterlens.presentation.findings.source_findings import SEPARATE_ITEMS_MODEL, SHARED_ITEMS_MODEL
from raterlens.research.examples import (
    SimulatedStudy,
    simulate_pupil_study,
    simulate_source_study,
    simulate_training_study,
)
from raterlens.research.questions import Contrast, PowerPlan
from tests.fit_fixtures import INJECTION_NAMES, run_cached_fit

SCRIPT_NAME, FORMULA_NAME = INJECTION_NAMES[:2]
PHASE = f"Phase {SCRIPT_NAME}"


def simulate_trained_teachers() -> SimulatedStudy:
    """Simulate a training effect of 1, no effect of class size, and 8 outcome points per unit of teacher score."""
    rng = np.random.default_rng(1)
    study = simulate_training_study(rng, teachers=20, observers=2, lessons=4, items=4, effect=1.0, noise=0.5)
    size = rng.integers(15, 35, 20)[study.ratings.target.codes].astype(float)
    covariates = (replace(study.ratings.covariates[0], name=PHASE), Covariate(FORMULA_NAME, size))
    pupils = simulate_pupil_study(rng, teachers=20, pupils=300, slope=0).pupils
    gain = 8 * study.scores[pupils.target.codes]
    outcome = replace(pupils.outcome, values=(pupils.outcome.values + gain).round(1))
    return SimulatedStudy(replace(study.ratings, covariates=covariates), study.scores, replace(pupils, outcome=outcome))


def build_ratings_csv(study: SimulatedStudy) -> bytes:
    ratings = study.ratings
    frame = pd.DataFrame(ratings.answers + 1, columns=[item.name for item in ratings.items])
    facets = {"teacher": ratings.target, "observer": ratings.rater, "lesson": ratings.occasion}
    columns = {name: np.array(facet.labels)[facet.codes] for name, facet in facets.items()}
    return frame.assign(**columns, Phase=_get_cell_values(ratings.covariates[0])).to_csv(index=False).encode()


def build_pupils_csv(study: SimulatedStudy) -> bytes:
    """Return the pupils as CSV, with a name column and three pupils of an unrated teacher."""
    pupils = study.pupils
    teachers = np.array(pupils.target.labels)[pupils.target.codes]
    teachers[:3] = "Teacher 99"
    columns = {"pupil": [f"Pupil {number}" for number in range(pupils.size)], "teacher": teachers}
    columns |= {column.name: _get_cell_values(column) for column in (pupils.outcome, *pupils.covariates)}
    return pd.DataFrame(columns).to_csv(index=False).encode()


@pytest.fixture(scope="session")
def question_fit(tmp_path_factory) -> Workspace:
    """A fit with covariates, one of them removed from the scores, with pupils and a small power simulation."""
    study = simulate_trained_teachers()
    options = Options(
        covariates=[PHASE, FORMULA_NAME],
        removed_covariates=[FORMULA_NAME],
        contrasts=[Contrast(covariate=PHASE, plus=["after"], minus=["before"])],
        interactions=["Support"],
        power=PowerPlan(targets=[10], reliabilities=[0.99], replications=5),
    )
    return run_cached_fit(tmp_path_factory.mktemp("question"), study.ratings, options, study.pupils)


@pytest.fixture(scope="session")
def sources_fit(tmp_path_factory) -> Workspace:
    """Fits of three sources, whose observers answer one point higher on the first item and lower on the second."""
    sizes = {"teachers": 14, "students": 4, "lessons": 2, "items": 4}
    ratings = simulate_source_study(np.random.default_rng(1), **sizes, same_items=True).ratings
    answers = np.clip(ratings.answers + np.outer(ratings.source.codes == 1, [1, -1, 0, 0]), 0, 3)
    source = Facet(ratings.source.codes, (SCRIPT_NAME, *ratings.source.labels[1:]))
    ratings = replace(ratings, answers=answers.astype(ratings.answers.dtype), source=source)
    return run_cached_fit(
        tmp_path_factory.mktemp("sources"), ratings, Options(models=[SHARED_ITEMS_MODEL, SEPARATE_ITEMS_MODEL])
    )


def _get_cell_values(covariate: Covariate) -> np.ndarray:
    return np.array(covariate.levels)[covariate.values.astype(int)] if covariate.levels else covariate.values
