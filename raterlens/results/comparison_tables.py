"""The comparison of models as tables."""

import pandas as pd

from raterlens.results.summary import Summary


def build_loo_table(summary: Summary) -> pd.DataFrame:
    """Return a row per model with the columns of Bee and Koch's table 1.

    Unusable models come last, without ELPD differences.
    """
    ranked = {row.model: row.model_dump(exclude={"model"}) for row in summary.ranking}
    rows = []
    for name in summary.models_by_rank:
        if loo := (model := summary.models[name]).loo:
            columns = loo.model_dump(exclude={"flagged", "refitted", "k_threshold"})
            differences = ranked.get(name, {})
            appended = {"k_threshold": loo.k_threshold, "k_above_threshold": len(loo.flagged), "usable": model.usable}
            rows.append({"model": name, "converged": model.converged} | columns | differences | appended)
    return pd.DataFrame(rows)


def build_stacking_table(summary: Summary) -> pd.DataFrame:
    rows = [(stack, *pair) for stack, weights in summary.stacking.items() for pair in weights.items()]
    return pd.DataFrame(rows, columns=["stack", "model", "weight"])
