"""Departments on the questionnaire's scale. Each target has equal weight, regardless of its rating count."""

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Facet, Ratings
from raterlens.estimates import compute_interval_bounds
from raterlens.scoring.comparisons import summarize_differences
from raterlens.scoring.level_shares import compute_level_shares


def find_home_departments(ratings: Ratings) -> Facet:
    """Return each target's department: the one with the largest share of its ratings."""
    assert ratings.department is not None
    modal_codes = compute_level_shares(ratings.target.codes, ratings.department.codes).argmax(axis=1)
    used_codes, codes = np.unique(modal_codes, return_inverse=True)
    return Facet(codes, tuple(ratings.department.labels[code] for code in used_codes))


def build_department_columns(ratings: Ratings, adjusted: Floats, interval: float) -> pd.DataFrame:
    """Return each target's department, its mean and the target's difference from it.

    `adjusted` has shape (draw, target). The difference is NaN for the only target of a department.
    """
    home = find_home_departments(ratings)
    means = _compute_department_means(home.codes, adjusted)[:, home.codes]
    difference_columns = summarize_differences(adjusted - means, ratings.items[0].direction, interval, "department")
    difference_columns.loc[home.counts[home.codes] == 1] = np.nan
    names = {"department": [home.labels[code] for code in home.codes], "department_mean": means.mean(axis=0)}
    return pd.DataFrame(names).join(difference_columns)


def build_departments_table(ratings: Ratings, raw: Floats, adjusted: Floats, interval: float) -> pd.DataFrame:
    """Return one row per department, compared with the mean over all targets.

    `raw` has the targets' raw means, and `adjusted` their adjusted scores, shape (draw, target).
    """
    home = find_home_departments(ratings)
    means = _compute_department_means(home.codes, adjusted)
    lower, upper = compute_interval_bounds(means, interval)
    differences = means - adjusted.mean(axis=1, keepdims=True)
    difference_columns = summarize_differences(differences, ratings.items[0].direction, interval, "average")
    if home.size == 1:
        difference_columns.loc[:] = np.nan
    table = {
        "department": home.labels,
        "targets": home.counts,
        "ratings": np.bincount(home.codes[ratings.target.codes]),
        "raw_mean": _compute_department_means(home.codes, raw),
        "adjusted_mean": means.mean(axis=0),
        "adjusted_lower": lower,
        "adjusted_upper": upper,
    }
    return pd.DataFrame(table).join(difference_columns)


def _compute_department_means(home: Ints, by_target: Floats) -> Floats:
    return np.asarray(compute_level_shares(home, np.arange(len(home))) @ by_target.T).T
