"""The prediction check's baselines and intervals, against dense algebra and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from threadpoolctl import threadpool_limits

from raterlens.evaluation.prediction_baselines import compare_errors, predict_baselines

KEYS = ["target", "course", "term"]


def test_raw_baselines_weight_answers_and_fall_back_to_the_teacher():
    earlier = pd.DataFrame(
        [(0, 0, 0, 2.0, 10), (0, 0, 1, 4.0, 30), (0, 1, 1, 1.0, 10), (1, 2, 0, 5.0, 10)],
        columns=[*KEYS, "mean", "answer_count"],
    ).assign(sampling_variance=0.1)
    # The last row is a colleague's former course.
    predictions = predict_baselines(earlier, pd.DataFrame([(0, 0, 2), (0, 3, 2), (1, 0, 2)], columns=KEYS))
    np.testing.assert_allclose(predictions["raw_teacher"], [3, 3, 5])
    np.testing.assert_allclose(predictions["raw_course"], [3.5, 3, 5])


def test_shrunken_baseline_equals_the_dense_reml_prediction():
    rng = np.random.default_rng(1)
    target, course, term = np.indices((20, 2, 4)).reshape(3, -1)
    groupings = [target, 2 * target + course, 4 * target + term, term, np.arange(len(target))]
    noise = rng.uniform(0.01, 0.2, len(target))
    means = 3 + rng.normal(0, noise**0.5) + sum(rng.normal(0, 0.3, codes.max() + 1)[codes] for codes in groupings)
    table = pd.DataFrame({"target": target, "course": course, "term": term, "mean": means})
    table = table.assign(answer_count=10, sampling_variance=noise)
    is_earlier = (term < 3) & (rng.random(len(target)) < 0.9)
    values, matches = means[is_earlier], np.array([np.equal.outer(codes, codes) for codes in groupings])

    def solve_dense(log_variances):
        covariance = (np.tensordot(np.exp(log_variances), matches, 1) + np.diag(noise))[:, is_earlier]
        precision = np.linalg.inv(covariance[is_earlier])
        residuals = values - precision.sum(axis=0) @ values / precision.sum()
        deviance = residuals @ precision @ residuals + np.log(precision.sum()) - np.linalg.slogdet(precision)[1]
        return deviance, values[0] - residuals[0] + covariance[term == 3] @ precision @ residuals

    with threadpool_limits(1):  # BLAS threads slow small matrices down on a busy machine
        expected = solve_dense(optimize.minimize(lambda point: solve_dense(point)[0], np.full(5, -2.0)).x)[1]
    predictions = predict_baselines(table[is_earlier], table.loc[term == 3, KEYS])
    np.testing.assert_allclose(predictions["shrunken"], expected, atol=0.003)


@pytest.mark.parametrize("cluster_count", [10, 60])
def test_interval_covers_the_true_gain_with_errors_correlated_within_teachers(cluster_count):
    rng, clusters = np.random.default_rng(2), np.repeat(np.arange(cluster_count), 4)
    shape = (1000, 3, cluster_count)
    shared, own, baseline = np.moveaxis(
        0.8 * rng.normal(size=shape)[..., clusters] + 0.6 * rng.normal(size=(*shape[:2], len(clusters))), 1, 0
    )
    true_gain = np.hypot(1, 0.6) - np.hypot(1, 0.4)
    comparisons = [
        compare_errors(errors, baseline_errors, clusters, 0.9)
        for errors, baseline_errors in zip(shared + 0.4 * own, shared + 0.6 * baseline, strict=True)
    ]
    coverage = np.mean([each.gain_lower < true_gain < each.gain_upper for each in comparisons])
    assert coverage == pytest.approx(0.9, abs=0.03)


def test_verdict_follows_the_sign_of_the_interval():
    errors, clusters = np.random.default_rng(3).normal(size=40), np.arange(40)
    verdicts = [
        compare_errors(errors, other, clusters, 0.9).verdict for other in (2 * errors, errors / 2, errors[::-1])
    ]
    assert verdicts == ["better", "worse", "unclear"]
