"""Predictions of an offering's raw mean that need no item response model, and the comparison of their errors."""

import numpy as np
import pandas as pd
import scipy  # loads `scipy.stats` on first use, so that an analysis starts a second sooner
from scipy import optimize, sparse
from scipy.sparse.linalg import splu

from raterlens.arrays import Floats, Ints
from raterlens.evaluation.prediction_results import Baseline, BaselineComparison

LOG_VARIANCE_BOUNDS = (-12.0, 4.0)  # relative to the variance of the offerings' means
RANDOM_EFFECTS = (["target"], ["target", "course"], ["target", "term"], ["term"])


def predict_baselines(earlier: pd.DataFrame, latest: pd.DataFrame) -> dict[Baseline, Floats]:
    """Return each baseline's prediction for the rows of `latest`, from `earlier`.

    Both have a row per offering, with the columns target, course and term. `earlier` also has its raw `mean`, the
    `answer_count`, and the `sampling_variance` of the mean, and contains every target of `latest`.
    """
    teacher_means, course_means = (_compute_raw_means(earlier, latest, keys) for keys in RANDOM_EFFECTS[:2])
    return {
        "raw_course": np.where(np.isnan(course_means), teacher_means, course_means),
        "raw_teacher": teacher_means,
        "shrunken": _predict_shrunken_means(earlier, latest),
    }


def compare_errors(errors: Floats, baseline_errors: Floats, clusters: Ints, interval: float) -> BaselineComparison:
    """Return the difference of two root mean square errors on the same rows, with a jackknife interval.

    The jackknife leaves out each of `clusters` in turn, because the errors of one teacher's offerings are correlated.
    """
    codes = np.unique(clusters, return_inverse=True)[1]
    cluster_count, squares = int(codes.max()) + 1, np.array([errors, baseline_errors]) ** 2
    error, baseline_error = np.sqrt(squares.mean(axis=1))
    sums = np.array([np.bincount(codes, row) for row in squares])
    left_out = np.sqrt((sums.sum(axis=1, keepdims=True) - sums) / (len(codes) - np.bincount(codes)))
    standard_error = np.sqrt((cluster_count - 1) * np.var(left_out[1] - left_out[0]))
    gain, margin = baseline_error - error, standard_error * scipy.stats.t.ppf((1 + interval) / 2, cluster_count - 1)
    return BaselineComparison(error=baseline_error, gain=gain, gain_lower=gain - margin, gain_upper=gain + margin)


def _compute_raw_means(earlier: pd.DataFrame, latest: pd.DataFrame, keys: list[str]) -> Floats:
    """Return the mean of all earlier answers that share `keys` with each row of `latest`; NaN if there are none."""
    sums = (
        earlier.assign(total=earlier["mean"] * earlier["answer_count"]).groupby(keys)[["total", "answer_count"]].sum()
    )
    matched = latest[keys].join(sums, on=keys)
    return (matched["total"] / matched["answer_count"]).to_numpy(float)


def _predict_shrunken_means(earlier: pd.DataFrame, latest: pd.DataFrame) -> Floats:
    """Return the best linear unbiased prediction under a mixed model of the offerings' means.

    The model has an intercept, `RANDOM_EFFECTS`, and an offering effect that adds to the known sampling variance. Its
    variances are estimated by restricted maximum likelihood.
    """
    center, unit = earlier["mean"].mean(), earlier["mean"].std(ddof=0) or 1.0
    values = ((earlier["mean"] - center) / unit).to_numpy()
    sampling_variance = earlier["sampling_variance"].to_numpy() / unit**2
    offerings = pd.concat([earlier, latest])
    rows, ones = np.arange(len(offerings)), np.ones(len(offerings))
    blocks = [sparse.csr_array((ones, (rows, offerings.groupby(keys).ngroup().to_numpy()))) for keys in RANDOM_EFFECTS]
    indicators = sparse.hstack(blocks, format="csr")
    known = indicators[: len(earlier)]

    def solve_equations(log_variances: Floats) -> tuple[float, Floats]:
        """Return the restricted deviance up to a constant, and the predictions."""
        precisions = np.repeat(np.exp(-log_variances[:-1]), [block.shape[1] for block in blocks])
        weights = 1 / (np.exp(log_variances[-1]) + sampling_variance)
        weighted = known.T.multiply(weights)
        factor = splu((weighted @ known + sparse.diags_array(precisions)).tocsc())
        columns = np.column_stack([np.ones(len(values)), values])
        effects = factor.solve(weighted @ columns)
        products = (weights * columns.T) @ (columns - known @ effects)
        intercept = products[0, 1] / products[0, 0]
        log_determinant = np.log(np.abs(factor.U.diagonal())).sum() - np.log(precisions).sum() - np.log(weights).sum()
        deviance = log_determinant + np.log(products[0, 0]) + products[1, 1] - intercept * products[0, 1]
        return deviance, intercept + indicators[len(earlier) :] @ (effects[:, 1] - intercept * effects[:, 0])

    start = np.log([0.4, 0.1, 0.1, 0.05, 0.2])
    optimum = optimize.minimize(
        lambda point: solve_equations(point)[0] / len(values), start, bounds=[LOG_VARIANCE_BOUNDS] * len(start)
    )
    return np.asarray(center + unit * solve_equations(optimum.x)[1])
