"""The prediction check of a linked survey, whose model has the raters' selection of teachers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data import Mapping, ratings_from_frame
from raterlens.evaluation import EvaluationData, EvaluationOptions
from raterlens.evaluation.planning import plan_scale
from raterlens.evaluation.prediction import HeldOutTerm
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.window import Window
from raterlens.models.parameters import Parameters
from tests.evaluation.faculty import TERMS
from tests.reference_model import compute_category_probabilities, draw_random_parameters


@pytest.mark.slow
def test_prediction_expects_a_teachers_raters_to_stay_as_lenient():
    rng, size = np.random.default_rng(1), 900
    sheets = pd.DataFrame(rng.integers(1, 6, (size, 2)), columns=["a", "b"]).assign(
        teacher=rng.choice([f"T{index:02d}" for index in range(20)], size),
        student=[f"S{index}" for index in rng.integers(300, size=size)],
        term=rng.choice(TERMS[:2], size),
    )
    mapping = Mapping.parse({"target": ["teacher"], "rater": "student", "term": "term", "items": ["a", "b"]})
    imported = ratings_from_frame(sheets.drop_duplicates(["teacher", "student"]), mapping)
    window = Window.select(EvaluationData.from_import(imported, mapping), EvaluationOptions())
    data = ScaleData.select(window, window.scales[0])
    assert plan_scale(data, "scale").build_posterior(data).layout.has_selection

    held_out = HeldOutTerm(data)
    ratings, layout = held_out.posterior.ratings, held_out.posterior.layout
    point = draw_random_parameters(rng, held_out.posterior)
    point = replace(point, selection=3 * point.selection)
    means = layout.compute_leniency_means(point.selection)
    leniency = pd.Series(means[ratings.rater.codes]).groupby(ratings.target.codes).mean().to_numpy()
    noise = rng.normal(0, [0, np.sqrt(point.sd_rater[0] ** 2 + means.var()), point.sd_residual], (20_000, 1, 3))
    eta = (noise + np.column_stack([point.effects, leniency, 0 * leniency])) @ point.loadings
    by_item = [compute_category_probabilities("grm", eta[..., k], point.thresholds[0, k]) for k in range(2)]
    expected = np.mean(by_item, axis=(0, 1)) @ np.arange(1, 6)
    actual = held_out.predict_means(Parameters.stack([point]), rng)[:, 0]
    np.testing.assert_allclose(actual, expected[held_out.predicted_units["target"]], atol=0.03)
