"""The self-check of an engine that approximates the posterior. Readers of results import it without Numba."""

from typing import Literal

from pydantic import BaseModel

AccuracyFailure = Literal["few_data", "no_fit", "quadrature", "skewness", "nonlinearity", "variances"]

# With less, the item parameters are too far from normal.
MIN_RATING_COUNT = 40
MIN_CELL_COUNT = 4
# In posterior standard deviations. Stan's own Monte Carlo error may reach 0.05 in a mean, and 0.1 in a 5% quantile.
MAX_QUADRATURE_ERROR = 0.02
MAX_SKEWNESS_ERROR = 0.1
MAX_NONLINEARITY_ERROR = 0.1
MAX_VARIANCES_ERROR = 0.05


class AccuracyResult(BaseModel):
    """The estimated errors of the cells' positions, as root mean squares in posterior standard deviations."""

    has_few_data: bool
    has_fit: bool  # if not, the iterations did not converge, and there are neither draws nor errors
    quadrature_error: float = 0.0  # of the means and standard deviations, against rules twice as fine
    nonlinearity_error: float = 0.0  # of the same, from treating positions as linear in the item parameters
    skewness_error: float = 0.0  # of the 5% and 95% quantiles, from treating the posterior as normal
    variances_error: float = 0.0  # the Monte Carlo error of the means, from the importance sample of the variances

    @property
    def failures(self) -> list[AccuracyFailure]:
        has_passed: dict[AccuracyFailure, bool] = {
            "few_data": not self.has_few_data,
            "no_fit": self.has_fit,
            "quadrature": self.quadrature_error <= MAX_QUADRATURE_ERROR,
            "skewness": self.skewness_error <= MAX_SKEWNESS_ERROR,
            "nonlinearity": self.nonlinearity_error <= MAX_NONLINEARITY_ERROR,
            "variances": self.variances_error <= MAX_VARIANCES_ERROR,
        }
        return [failure for failure in has_passed if not has_passed[failure]]
