"""The class-specific parts of a model's stored tables."""

import pandas as pd

from raterlens.language import Language, speaking
from raterlens.results.summary import ModelSummary

CLASS_VARIABLES = ("class_share", "easiness", "threshold", "sd_rater")  # of the table "parameters"


def add_class_names(raters: pd.DataFrame, fit: ModelSummary, language: Language = "en") -> pd.DataFrame:
    """Return `raters` with the column `class_name`, which is empty unless the classes of `fit` are interpreted."""
    with speaking(language):
        names = [str(each.label) if fit.classes_interpreted else "" for each in fit.classes]
    return raters.assign(class_name=[names[number - 1] for number in raters["class"]])


def remove_class_parameters(table_name: str, table: pd.DataFrame) -> pd.DataFrame | None:
    """Return `table` without anything that describes single classes, or None if that is all it has."""
    if table_name == "category_frequencies":
        return None
    if table_name == "raters":
        return table.drop(columns=table.filter(regex="^(p_)?class").columns)
    if table_name == "parameters":  # R-hat and ESS describe the sampler, so they remain
        is_class_row = table["variable"].isin(CLASS_VARIABLES)
        return table.assign(**{name: table[name].mask(is_class_row) for name in ("mean", "sd", "mcse")})
    return table
