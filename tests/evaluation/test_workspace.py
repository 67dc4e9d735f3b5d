"""An evaluation's inputs and schedule, without a fit."""

import numpy as np
import pandas as pd
import pytest

from raterlens import evaluate
from raterlens.analysis import (
    EvaluationWorkspace,
    ModelInput,
    Outcome,
    compute_progress,
    estimate_peak_bytes,
    list_next_steps,
    open_workspace,
    parse_options,
)
from raterlens.data import Mapping, ratings_from_frame
from raterlens.errors import InputError
from raterlens.evaluation import EvaluationData, EvaluationOptions, list_circumstances, open_evaluation
from raterlens.evaluation.window import Window
from raterlens.inference.accuracy import AccuracyResult
from tests.evaluation.faculty import CIRCUMSTANCES, simulate_faculty

FACULTY = simulate_faculty()
DATA = FACULTY.to_data()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluation") / "workspace"
    EvaluationWorkspace.create(root, DATA, EvaluationOptions(removed_circumstances=CIRCUMSTANCES, seed=7))
    return open_workspace(root)


def test_only_a_scale_that_fails_its_check_is_handed_over_to_stan(workspace):
    options = parse_options(workspace.options.model_dump(mode="json"))
    steps = list_next_steps(options, {})
    assert [(step.kind, step.engine) for step in steps] == [("integrate", "quadrature")] * 4
    outcomes = {
        step.key: Outcome(accuracy=AccuracyResult(has_few_data=step is steps[1], has_fit=True)) for step in steps
    }
    following = {step.model: (step.kind, step.engine) for step in list_next_steps(options, outcomes)}
    assert following == {step.model: ("score", "quadrature") for step in steps} | {steps[1].model: ("pilot", "stan")}
    progress = compute_progress(options, outcomes, {}).models
    assert progress[steps[1].model].fraction < progress[steps[0].model].fraction < 1


def test_full_analysis_has_the_posterior_of_the_evaluation(workspace):
    ratings, options = workspace.build_analysis_input("content")
    actual = ModelInput.from_options(ratings, options).build_posterior(options.models[0])
    expected = workspace.build_posterior(workspace.options.fits[1].key)
    assert (actual.model, actual.layout.effect_names) == (expected.model, expected.layout.effect_names)
    for name in ("answers", "level", "covariates"):
        np.testing.assert_array_equal(getattr(actual.layout, name), getattr(expected.layout, name))
    assert (options.seed, options.removed_covariates) == (7, ("log2(enrolment)", "compulsory", "interest"))
    np.testing.assert_allclose(2 ** ratings.covariates[0].values, ratings.enrolment)
    team_sheets = FACULTY.sheets.query("course == 'C048' and teacher == 'T000'")[["structure", "learning"]]
    assert ratings.target.counts[ratings.target.labels.index("[T000 + T001]")] == len(team_sheets.dropna(how="all"))
    with pytest.raises(InputError, match="no scale 'other'"):
        workspace.build_analysis_input("other")


def test_quadrature_needs_less_memory_than_stan(workspace):
    posterior = workspace.build_posterior("scale-1")
    assert estimate_peak_bytes(posterior, engine="quadrature") < estimate_peak_bytes(posterior)


def test_covariate_that_repeats_the_enrolment_is_the_class_size():
    data = FACULTY.to_data(covariates=["size"])
    assert [(each.name, each.kind) for each in list_circumstances(data)] == [
        ("enrolment", "class_size"),
        ("interest", "background"),
        ("compulsory", "attribute"),
        ("course_type", "course_type"),
    ]
    window = Window.select(data, EvaluationOptions(removed_circumstances=("Size", "enrolment", "INTEREST")))
    assert window.options.removed_circumstances == ("enrolment", "interest")


@pytest.mark.parametrize(("named_raters", "expected"), [(False, {"B"}), (True, {"A", "B"})])
def test_linked_rater_counts_once_towards_the_minimum(named_raters, expected):
    frame = pd.DataFrame({"teacher": [*"AAAAAABBB"], "rater": [*"xyxyxyxyz"], "lesson": [*"112233111"]})
    mapping = Mapping(target=["teacher"], rater="rater", occasion="lesson", items=["q"], scale_range=(1, 5))
    data = EvaluationData.from_import(ratings_from_frame(frame.assign(q=[1, 2, 3, 4, 5, 4, 3, 2, 1]), mapping), mapping)
    window = Window.select(data, EvaluationOptions(minimum_raters=3, named_raters=named_raters))
    assert set(window.blanked_ratings.select_scored().target.labels) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"term": "2030 spring"}, "no term '2030 spring'. Their terms are '2025 spring'"),
        ({"removed_circumstances": ["weather"]}, "no circumstance 'weather' to remove. These data have: 'enrolment'"),
    ],
)
def test_bad_options_store_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(DATA, tmp_path / "out", EvaluationOptions(**options))
    assert not list(tmp_path.iterdir())


def test_foreign_directory_is_neither_replaced_nor_opened(tmp_path):
    (tmp_path / "evaluation").mkdir()
    with pytest.raises(InputError, match="holds no evaluation"):
        evaluate(DATA, tmp_path)
    with pytest.raises(InputError, match="holds no evaluation"):
        open_evaluation(tmp_path)


def test_newer_format_is_refused(tmp_path):
    (tmp_path / "evaluation").mkdir()
    (tmp_path / "evaluation/evaluation.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer version"):
        _ = open_evaluation(tmp_path).summary
