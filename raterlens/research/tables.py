"""A model's research results as flat tables, for CSV files and spreadsheets."""

from typing import Any

import pandas as pd
from pydantic import BaseModel

from raterlens.estimates import Estimate
from raterlens.research.answers import Answers, EffectEstimate, Estimand, Power, get_interval_sign

RESEARCH_TABLES = ("effects", "pupil_variation", "sources", "source_pairs", "source_items", "power")


def build_research_tables(answers: Answers, power: Power | None, converged: bool) -> dict[str, pd.DataFrame]:
    """Return the non-empty `RESEARCH_TABLES` by name. Each has a column `converged`, since it is exported alone."""
    pupils, sources = answers.pupils, answers.sources
    effects = [*answers.covariates, *(pupils.effects if pupils else ())]
    rows = {"effects": [_flatten_record(effect) | {"finding": _format_direction(effect)} for effect in effects]}
    if pupils:
        rows["pupil_variation"] = [_flatten_record(pupils)]
    if sources:
        rows["sources"] = [_flatten_record(source) for source in sources.sources]
        rows["source_pairs"] = [_flatten_record(pair) for pair in sources.pairs]
        rows["source_items"] = [
            {"source": source.name, "item": item, "loading": loading, "location": location}
            for source in sources.sources
            for item, loading, location in zip(sources.items, source.loadings, source.locations, strict=True)
        ]
    if power:
        rows["power"] = [
            _flatten_record(each) | _flatten_record(effect) for each in power.scenarios for effect in each.effects
        ]
    return {name: pd.DataFrame(records).assign(converged=converged) for name, records in rows.items() if records}


def _format_direction(effect: EffectEstimate) -> str:
    """Return "better", "worse" or, if the interval of `effect` includes zero, "unclear".

    For an effect on the pupils' outcome, the first two are "higher" and "lower".
    """
    names = ("lower", "unclear", "higher") if effect.quantity.outcome else ("worse", "unclear", "better")
    return names[1 + get_interval_sign(effect.estimate)]


def _flatten_record(record: BaseModel | dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten `record` into one row with `prefix` on its keys, skipping lists, tuples and None.

    An `Estimate` gives its median and bounds.
    """
    row: dict[str, Any] = {}
    for field, value in dict(record).items():
        name = prefix + field
        if isinstance(value, Estimand):
            row |= dict(value) | {"plus": " | ".join(value.plus), "minus": " | ".join(value.minus)}
            row |= {"outcome": value.outcome or "latent score", "covariate": value.covariate or "latent score"}
        elif isinstance(value, Estimate):
            row |= {name: value.median, f"{name}_lower": value.lower, f"{name}_upper": value.upper}
        elif isinstance(value, BaseModel | dict):
            row |= _flatten_record(value, f"{name}_")
        elif value is not None and not isinstance(value, list | tuple):
            row[name] = value
    return row
