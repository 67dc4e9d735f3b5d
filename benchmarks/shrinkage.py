"""Baseline scores that need no IRT model: linearly shrunken raw means."""

import numpy as np
import pandas as pd


def compute_shrunken_means(values: pd.Series, groups: pd.Series) -> pd.Series:
    """Return each group's mean, shrunk towards the grand mean by a one-way random-effects ANOVA."""
    by_group = values.groupby(groups)
    counts, means, value_count = by_group.size(), by_group.mean(), len(values)
    within = ((values - by_group.transform("mean")) ** 2).sum() / (value_count - len(counts))
    squares = (counts * (means - values.mean()) ** 2).sum()
    between = max((squares - (len(counts) - 1) * within) / (value_count - (counts**2).sum() / value_count), 1e-9)
    weights = between / (between + within / counts)
    grand_mean = (weights * means).sum() / weights.sum()
    return grand_mean + weights * (means - grand_mean)


def compute_oracle_means(means: pd.Series, counts: pd.Series, truth: pd.Series) -> pd.Series:
    """Return `means` shrunk with weights a * n / (n + b), where a and b minimize the squared error from `truth`.

    The error is a lower bound for this form. The ANOVA shrinks too little where values are correlated, as by a shared
    observer.
    """
    candidates = []
    for b in [0, *np.geomspace(0.25, 64, 17)]:
        weights = counts / (counts + b)
        grand_mean = np.average(means, weights=weights)
        deviations = weights * (means - grand_mean)
        candidates.append(grand_mean + deviations * (deviations @ (truth - grand_mean)) / (deviations @ deviations))
    return min(candidates, key=lambda candidate: np.sum((candidate - truth) ** 2))
