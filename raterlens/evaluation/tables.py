"""The tables of an evaluation, from each scale's raw figures and, if it has a fit, its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.evaluation.planning import ScalePlan, find_inseparable_units
from raterlens.evaluation.scale_data import LONG_RUN, NO_UNIT, ScaleData
from raterlens.evaluation.scale_scores import SCORE_COLUMNS, ScaleScores
from raterlens.evaluation.stored import FEW_RATERS, QUANTILE_PROBABILITIES, QUANTILES_NAME
from raterlens.evaluation.table_files import save_table

OFFERING_SCORE_COLUMNS = [
    *("offering", "target", "course", "term", "scale", "ratings", "raw_mean", *SCORE_COLUMNS[:3], "withheld"),
    *(*SCORE_COLUMNS[3:], "team_part", "is_inseparable", "circumstances", "which_questions", "pooling"),
    *("similar_group", "similar_is_widened", "similar_teachers", "similar_offerings", "similar_mean"),
    *("similar_difference", "similar_difference_lower", "similar_difference_upper", "p_above_similar"),
    *("previous_term", "previous_targets", "previous_is_own", "previous_mean", "previous_lower", "previous_upper"),
    *("previous_difference", "previous_difference_lower", "previous_difference_upper", "p_above_previous"),
]
TEACHER_SCORE_COLUMNS = [
    "target",
    "term",
    "scale",
    "ratings",
    "raw_mean",
    *SCORE_COLUMNS,
    "offerings",
    "is_inseparable",
]
PART_COLUMNS = ["offering", "target", "scale", "circumstance", "part"]
TEAM_PARTS = np.array([None, "block", "course", "block_and_course"])  # by own unit + 2 * team unit


@dataclass(frozen=True)
class ScaleResult:
    data: ScaleData
    plan: ScalePlan
    scores: ScaleScores | None  # None without a fit


def write_tables(results: Sequence[ScaleResult], directory: Path) -> None:
    """Write the tables that `Evaluation` reads to `directory`."""
    save_table(results[0].data.window.offering_table, directory / "offerings.zip")
    offerings = pd.concat(map(_tabulate_offerings, results)).reindex(columns=OFFERING_SCORE_COLUMNS)
    for name in ("similar_is_widened", "previous_is_own"):
        offerings[name] = offerings[name].eq(True)
    text_columns = dict.fromkeys(("similar_group", "previous_term", "previous_targets"), object)
    save_table(offerings.astype(text_columns), directory / "offering_scores.zip")
    teachers = pd.concat(map(_tabulate_teachers, results)).reindex(columns=TEACHER_SCORE_COLUMNS)
    save_table(teachers, directory / "teacher_scores.zip")
    parts = [table for result in results for table in _list_circumstance_parts(result)]
    save_table(pd.concat(parts) if parts else pd.DataFrame(columns=PART_COLUMNS), directory / "circumstance_parts.zip")
    np.save(directory / QUANTILES_NAME, np.vstack([_get_listed_quantiles(result) for result in results]))


def _identify_blocks(data: ScaleData, blocks: pd.DataFrame) -> pd.DataFrame:
    labels = np.array(data.window.ratings.target.labels, dtype=object)
    return blocks[["offering"]].assign(target=labels[blocks["target"]], scale=data.scale.name)


def _tabulate_offerings(result: ScaleResult) -> pd.DataFrame:
    data, blocks = result.data, result.data.listed_blocks
    has_own, has_team = (blocks[name].to_numpy() != NO_UNIT for name in ("own_unit", "team_unit"))
    is_inseparable = np.append(find_inseparable_units(data, result.plan), False)
    table = _identify_blocks(data, blocks).assign(
        course=data.window.offering_table["course"].to_numpy()[blocks["offering"]],
        term=data.window.options.term,
        ratings=blocks["ratings"].where(has_own | has_team).astype(float),
        raw_mean=data.compute_raw_means(blocks),
        withheld=np.array([FEW_RATERS, None])[1 * (has_own | has_team)],
        team_part=TEAM_PARTS[(has_own + 2 * has_team) * blocks["is_team"].to_numpy()],
        is_inseparable=is_inseparable[np.where(has_own, blocks["own_unit"], blocks["team_unit"])],
    )
    return table.join(result.scores.blocks.set_axis(data.scored_blocks.index)) if result.scores else table


def _tabulate_teachers(result: ScaleResult) -> pd.DataFrame:
    data, totals = result.data, result.data.teacher_totals
    terms = np.array([*data.window.terms, None], dtype=object)  # the last entry is that of LONG_RUN
    table = totals[["ratings", "offerings"]].assign(
        target=np.array(data.window.ratings.target.labels, dtype=object)[totals["target"]],
        term=terms[totals["term"]],
        scale=data.scale.name,
        raw_mean=totals["answer_sum"] / totals["answer_count"],
        is_inseparable=find_inseparable_units(data, result.plan)[totals["unit"]],
    )
    table = table.join(result.scores.teachers) if result.scores else table
    # Without a term facet, the only term's row would repeat the long-run row.
    return table if data.window.terms else table[totals["term"] == LONG_RUN]


def _list_circumstance_parts(result: ScaleResult) -> list[pd.DataFrame]:
    if not result.scores:
        return []
    identifiers = _identify_blocks(result.data, result.data.scored_blocks)
    parts = result.scores.circumstance_parts
    return [identifiers.assign(circumstance=str(name), part=parts[name].to_numpy()) for name in parts]


def _get_listed_quantiles(result: ScaleResult) -> Floats:
    blocks = result.data.listed_blocks
    quantiles = np.full((len(blocks), len(QUANTILE_PROBABILITIES)), np.nan, dtype=np.float32)
    if result.scores:
        quantiles[blocks["ratings"] > 0] = result.scores.quantiles
    return quantiles
