"""The blocks that each block of the evaluated term is compared with: similar offerings, and the course's last run."""

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.evaluation.scale_data import NO_UNIT, ScaleData
from raterlens.evaluation.similar_groups import ComparedResult, SimilarGroups, build_group_keys


def compare_with_similar(data: ScaleData, adjusted: Floats) -> tuple[pd.DataFrame, Floats]:
    """Return the `similar_` columns that describe each scored block's group, and the draws of the group's mean.

    `adjusted` and the draws have shape (block, draw); the draws are NaN without a group.
    """
    blocks = data.scored_blocks
    offerings = data.window.offering_table.iloc[blocks["offering"].to_numpy()]
    keys = map(build_group_keys, offerings["course_type"], offerings["department"])
    results = map(ComparedResult, blocks["offering"], blocks["target"], keys, blocks["own_unit"] == NO_UNIT)
    groups = SimilarGroups(list(results))
    rows = [
        (each.level, each.is_widened, each.teacher_count, each.offering_count) if each else (None, False, None, None)
        for each in groups.selected
    ]
    table = pd.DataFrame(rows, columns=["group", "is_widened", "teachers", "offerings"], dtype=object)
    table = table.astype({"is_widened": bool, "teachers": float, "offerings": float})
    return table.add_prefix("similar_"), groups.compute_means(adjusted)


def find_last_runs(data: ScaleData) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the `previous_` columns that describe each scored block's last run, and the blocks of those runs.

    The last run is in the latest earlier term in which the course has a figure. It is the teacher's own block if there
    is one, else all blocks. The second table has the index of the scored block that a row belongs to as `row`.
    """
    window, blocks, current = data.window, data.blocks, data.scored_blocks
    earlier = blocks[(blocks["ratings"] > 0) & (blocks["term"] < window.evaluated_term_index)]
    if window.ratings.course and NOT_GIVEN in window.ratings.course.labels:
        earlier = earlier[earlier["course"] != window.ratings.course.labels.index(NOT_GIVEN)]
    earlier = earlier[earlier["term"] == earlier.groupby("course")["term"].transform("max")]
    rows = pd.DataFrame({"course": current["course"], "teacher": current["target"], "row": np.arange(len(current))})
    pairs = rows.merge(earlier, on="course")
    pairs["is_own"] = pairs["teacher"] == pairs["target"]
    pairs = pairs[pairs["is_own"] | ~pairs.groupby("row")["is_own"].transform("any")].sort_values(["row", "target"])
    terms, teachers, is_own = np.full(len(current), None), np.full(len(current), None), np.zeros(len(current), bool)
    indices = pairs["row"].to_numpy()
    terms[indices], is_own[indices] = np.array(window.terms, dtype=object)[pairs["term"]], pairs["is_own"]
    for index, target in zip(indices.tolist(), pairs["target"].tolist(), strict=True):
        teachers[index] = (*(teachers[index] or ()), window.ratings.target.labels[target])
    return pd.DataFrame({"term": terms, "targets": teachers, "is_own": is_own}).add_prefix("previous_"), pairs
