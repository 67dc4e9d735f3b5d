"""Differences from a mean of adjusted scores as table columns, and the standing that each implies."""

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.estimates import compute_interval_bounds
from raterlens.scoring.standing import classify_standing

STANDING_COLUMNS = {"average": "standing", "department": "department_standing"}  # by reference


def summarize_differences(differences: Floats, direction: int, interval: float, reference: str) -> pd.DataFrame:
    """Summarize (draw, row) `differences` on the questionnaire's scale, in columns named after `reference`.

    The differences keep the questionnaire's direction, while "above" always means better.
    """
    lower, upper = compute_interval_bounds(differences, interval)
    return pd.DataFrame(
        {
            f"p_above_{reference}": np.mean(differences * direction > 0, axis=0),
            f"{reference}_difference": differences.mean(axis=0),
            f"{reference}_difference_lower": lower,
            f"{reference}_difference_upper": upper,
        }
    )


def compare_with_average(adjusted: Floats, direction: int, interval: float) -> pd.DataFrame:
    """Compare each target's `adjusted` score, shape (draw, target), with the mean over all targets.

    That mean is the one that reports display. The score at the mean latent level differs where the response curve is
    nonlinear.
    """
    differences = adjusted - adjusted.mean(axis=1, keepdims=True)
    return summarize_differences(differences, direction, interval, "average")


def add_standings(table: pd.DataFrame, direction: int) -> pd.DataFrame:
    """Return `table` with a standing for each difference in it; None where a row has no difference."""
    standings = {}
    for reference, column in STANDING_COLUMNS.items():
        if f"{reference}_difference" in table:
            bounds = table[[f"{reference}_difference_{end}" for end in ("lower", "upper")]].to_numpy(float)
            values = [
                None if np.isnan(lower) else classify_standing(lower, upper, direction)
                for lower, upper in bounds.tolist()
            ]
            standings[column] = pd.Series(values, table.index, dtype=object)
    return table.assign(**standings)


def count_changed_standings(tables: dict[str, pd.DataFrame], recommended: str) -> dict[str, int]:
    """Return, by model, how many targets have another standing than in the `recommended` model's table."""
    return {name: int((table["standing"] != tables[recommended]["standing"]).sum()) for name, table in tables.items()}
