"""Statistics of a data set that need no model fit: raw means, the design check and classical reliability."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.data import Design, Ratings, check_design, compute_joint_codes, load_ratings, select_items
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.presentation import describe_limitations
from raterlens.reliability import ClassicalAnalysis, DStudy, classical_analysis
from raterlens.scoring import compute_raw_means
from raterlens_backend.datasets.management import DatasetView, Scale, load_scale_ratings, read_ratings_file
from raterlens_backend.storage.store import Store


def build_raw_mean_table(store: Store, dataset: DatasetView, scale: Scale) -> pd.DataFrame:
    """Return each target's raw mean and its numbers of ratings and raters on `scale`."""
    ratings = load_scale_ratings(store, dataset, scale)
    target = ratings.target
    return pd.DataFrame(
        {
            "target": target.labels,
            "name": list(target.display_names.values()),
            "ratings": target.counts,
            "raters": count_distinct_raters(ratings),
            "raw_mean": compute_raw_means(ratings),
        }
    )


def count_distinct_raters(ratings: Ratings) -> list[int] | None:
    """Return the number of distinct raters by target, or None if the ratings identify no raters."""
    if ratings.rater is None:
        return None
    pairs = compute_joint_codes([ratings.target.codes, ratings.rater.codes])
    first_of_pair = np.unique(pairs, return_index=True)[1]
    return list(np.bincount(ratings.target.codes[first_of_pair]))


def check_scale_design(store: Store, dataset: DatasetView, scale: Scale, terms: list[str] | None) -> Design:
    return check_design(load_scale_ratings(store, dataset, scale), terms)


def get_classical_analysis(store: Store, dataset: DatasetView, scale: Scale) -> ClassicalAnalysis | None:
    """Return the cached classical analysis of `scale`, or None if the design confounds targets with error."""
    return read_ratings_file(store, dataset, lambda path: _compute_classical_analysis(path, tuple(scale.items)))


def get_classical_dstudy(store: Store, dataset: DatasetView, scale: Scale) -> DStudy:
    """Return the D-study of the raw means, or raise InputError with the reason why there is none."""
    analysis = get_classical_analysis(store, dataset, scale)
    if analysis is None:
        raise InputError(_("These ratings cannot tell targets from error, so they support no D-study."))
    if analysis.dstudy is None:
        raise InputError(" ".join(describe_limitations(analysis, dataset.get_words(scale))))
    return analysis.dstudy


@lru_cache(maxsize=256)
def _compute_classical_analysis(ratings_file: Path, items: tuple[str, ...]) -> ClassicalAnalysis | None:
    """Analyse `items` of `ratings_file`. The file is immutable, so its path is a valid cache key."""
    return classical_analysis(select_items(load_ratings(ratings_file), items))
