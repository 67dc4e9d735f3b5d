"""Read results of format 1 as format 2. The stored files are not modified."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.data.ratings import Ratings
from raterlens.data.storage import load_ratings
from raterlens.results.summary import Summary
from raterlens.scoring.comparisons import add_standings, compare_with_average, count_changed_standings
from raterlens.scoring.labels import add_display_names, convert_to_questionnaire_numbers, label_facets, summarize_scope
from raterlens.tables import read_table


def upgrade_summary(summary: Summary, directory: Path, ratings_path: Path | None) -> Summary:
    """Return `summary` with the fields of format 2, and `changed_standings` recomputed from draws in `directory`."""
    if ratings := _load_ratings(ratings_path):
        summary = summary.model_copy(update=summarize_scope(ratings))
    elif model := next((name for name, fit in summary.models.items() if fit.items), None):
        # The Python function `analyze` stored no ratings. Their direction is known, but not their numbers.
        with np.load(directory / model / "scores.npz") as scores:
            direction = int(scores["direction"])
        categories = {
            item.name: list(range(1, len(item.thresholds[0]) + 2))[::direction] for item in summary.models[model].items
        }
        summary = summary.model_copy(update={"low_is_best": direction < 0, "categories": categories})
    tables = {
        name: add_standings(
            _compare_stored_scores_with_average(directory / name, summary.record.interval), summary.direction
        )
        for name in summary.changed_standings
    }
    changed = count_changed_standings(tables, str(summary.recommended))
    return summary.model_copy(update={"changed_standings": changed})


def upgrade_table(path: Path, summary: Summary, ratings_path: Path | None) -> pd.DataFrame:
    """Read the table at `path` with the columns of format 2. `summary` is the result of `upgrade_summary`."""
    name, table = path.stem, read_table(path)
    if name == "targets":
        table = _split_subject_adjustment(table, path.parent).drop(columns="p_above_average")
        table = table.join(_compare_stored_scores_with_average(path.parent, summary.record.interval))
    if name == "category_frequencies":
        table = table.rename(columns={"category": "position"})
    table = convert_to_questionnaire_numbers(name, table, summary.categories, summary.direction)
    if ratings := _load_ratings(ratings_path):
        return label_facets(name, table, ratings)
    return (
        add_display_names(table, {target_id: target_id for target_id in table["target"]})
        if "target" in table
        else table
    )


def _split_subject_adjustment(targets: pd.DataFrame, model_directory: Path) -> pd.DataFrame:
    """Separate `which_courses` from `how_few`, using the stored scores of each target's terms or courses.

    That is approximate: a target's own occasions stay in `how_few`. With linked raters, `who_rated` keeps
    the effects of terms and courses that targets share, and `how_few` offsets them.
    """
    subject_means = pd.Series(np.nan, targets.index)
    for path in (model_directory / f"{name}.table" for name in ("terms", "courses")):
        if path.exists():
            parts = read_table(path)
            totals = (parts["adjusted_mean"] * parts["ratings"]).groupby(parts["target"]).sum(min_count=1)
            subject_means = subject_means.fillna(targets["target"].map(totals) / targets["ratings"])
    which_courses, who_rated = (targets["adjusted_mean"] - subject_means).fillna(0), targets["who_rated"]
    if not (model_directory / "raters.table").exists():
        who_rated = who_rated.where(subject_means.isna(), 0)
    how_few = targets["how_few"] + targets["who_rated"] - who_rated - which_courses
    return targets.assign(who_rated=who_rated, how_few=how_few, which_courses=which_courses)


# No file of format 1 is written any more, so paths are safe keys.
@lru_cache(maxsize=64)
def _compare_stored_scores_with_average(model_directory: Path, interval: float) -> pd.DataFrame:
    with np.load(model_directory / "scores.npz") as scores:
        return compare_with_average(scores["adjusted"].astype(float), int(scores["direction"]), interval)


@lru_cache(maxsize=4)
def _load_ratings(path: Path | None) -> Ratings | None:
    return load_ratings(path) if path and path.exists() else None
