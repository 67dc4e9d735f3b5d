"""Label result tables with display names, terms and the questionnaire's category numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raterlens.data.ratings import Item, Ratings
from raterlens.scoring.departments import find_home_departments

TERM_SEPARATOR = "; "
# By table, the columns that identify the ratings of a row, besides the term.
ROW_KEYS = {"targets": ["target"], "courses": ["target", "course"], "departments": ["department"]}


def get_answer_numbers(item: Item) -> list[float]:
    """Return the questionnaire's number of each category of `item`, from the worst to the best."""
    return list(item.scores[::-1] if item.reversed else item.scores)


def label_facets(table_name: str, table: pd.DataFrame, ratings: Ratings) -> pd.DataFrame:
    """Return `table` with display names and, depending on `table_name`, `covered_terms` or terms in time order."""
    if "target" in table:
        table = add_display_names(table, ratings.target.display_names)
    if ratings.term is None:
        return table
    term_index = {term: index for index, term in enumerate(ratings.terms_in_time_order)}
    if table_name in ROW_KEYS:
        return table.assign(covered_terms=_list_covered_terms(table, ROW_KEYS[table_name], ratings))
    if table_name == "terms":
        return _sort_within_groups(table, ["target"], table["term"].map(term_index))
    if table_name == "invariance":
        indices = table["group"].where(table["facet"] == "term").map(term_index)
        return _sort_within_groups(table, ["facet", "item"], indices.fillna(0))
    return table


def add_display_names(table: pd.DataFrame, display_names: Mapping[str, str]) -> pd.DataFrame:
    """Return `table` with an appended column `name`, which holds the `display_names` of its column `target`."""
    return table.assign(name=[display_names[target] for target in table["target"]])


def convert_to_questionnaire_numbers(
    table_name: str, table: pd.DataFrame, categories: Mapping[str, Sequence[float]], direction: int
) -> pd.DataFrame:
    """Return a copy of `table` in the questionnaire's numbers; only "category_frequencies" and "item_levels" change.

    `categories` has each item's numbers from the worst to the best, and `direction` is that of the scale.
    """
    table = table.copy()
    if table_name == "category_frequencies":
        cells = zip(table["item"], table["position"], strict=True)
        table.insert(2, "category", [int(categories[item][position - 1]) for item, position in cells])
    if table_name == "item_levels":
        for item, numbers in categories.items():
            if np.sign(numbers[-1] - numbers[0]) != direction:  # the scores mirror a reversed item
                rows = table["item"] == item
                scores = table.loc[rows, ["observed", "expected", "upper", "lower"]].to_numpy()
                table.loc[rows, ["observed", "expected", "lower", "upper"]] = numbers[0] + numbers[-1] - scores
    return table


def _list_covered_terms(table: pd.DataFrame, keys: list[str], ratings: Ratings) -> list[str]:
    """Return the joined names of the terms with ratings, for each row of `table` as identified by `keys`."""
    labels = {role: np.array(facet.labels, dtype=object)[facet.codes] for role, facet in ratings.facets.items()}
    if "department" in keys:
        home = find_home_departments(ratings)
        labels["department"] = np.array(home.labels, dtype=object)[home.codes[ratings.target.codes]]
    rated = set(zip(*(labels[role] for role in (*keys, "term")), strict=True))
    terms = ratings.terms_in_time_order
    return [
        TERM_SEPARATOR.join(term for term in terms if (*row, term) in rated)
        for row in table[keys].itertuples(index=False)
    ]


def _sort_within_groups(table: pd.DataFrame, keys: list[str], sort_key: pd.Series) -> pd.DataFrame:
    """Sort the rows by `sort_key` within each group of `keys`, keeping the order of the groups."""
    order = np.lexsort([sort_key, table.groupby(keys, sort=False).ngroup()])
    return table.iloc[order].reset_index(drop=True)


def summarize_scope(ratings: Ratings) -> dict[str, Any]:
    """Return the fields of a Summary that describe `ratings`."""
    return {
        "low_is_best": ratings.items[0].direction < 0,
        "categories": {item.name: get_answer_numbers(item) for item in ratings.items},
        "covered_terms": ratings.terms_in_time_order,
    }
