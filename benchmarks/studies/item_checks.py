"""Detection and false-positive rates of the item checks.

Observed lessons and linked surveys alternate. In every second pair, the first item is easier for one
observer or department, and the second saturates in the upper half of the scale.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from fits import run_analysis

from raterlens.data.ratings import Item, Ratings
from raterlens.models.simulation import build_numbered_facet, draw_answers

CASES = [{"seed": seed} for seed in range(24)]
ITEMS = tuple(Item(name, (1.0, 2.0, 3.0, 4.0, 5.0)) for name in ("shifted", "bent", *"ABCDEF"))
SHIFT = {"gpcm": 0.7, "grm": 1.0}  # in logits; each corresponds to about 0.5 scale points


def simulate_lessons(rng, has_misfit):
    target, rater, lesson = np.indices((30, 4, 3)).reshape(3, -1)
    level = rng.normal(0, 1, 30)[target] + rng.normal(0, 0.5, 4)[rater] + rng.normal(0, 0.5, len(target))
    level += rng.normal(0, 0.4, (30, 4))[target, rater] + rng.normal(0, 0.4, (30, 3))[target, lesson]
    ratings = Ratings(
        simulate_answers(rng, "gpcm", level, rater == 0, has_misfit), ITEMS, build_numbered_facet("Teacher ", target)
    )
    return replace(
        ratings, rater=build_numbered_facet("Observer ", rater), occasion=build_numbered_facet("Lesson ", lesson)
    ), "gt-gpcm"


def simulate_linked_survey(rng, has_misfit):
    target = np.concatenate([rng.choice(32, 3, replace=False) for _ in range(160)])
    rater, department = np.repeat(np.arange(160), 3), target % 4
    level = rng.normal(0, 1, 32)[target] + rng.normal(0, 0.8, 160)[rater] + rng.normal(0, 0.8, len(target))
    ratings = Ratings(
        simulate_answers(rng, "grm", level, department == 0, has_misfit),
        ITEMS,
        build_numbered_facet("Teacher ", target),
    )
    return replace(
        ratings, rater=build_numbered_facet("S", rater), department=build_numbered_facet("Unit ", department)
    ), "mix-grm-1"


def simulate_answers(rng, family, level, is_in_group, has_misfit):
    eta = np.outer(level, rng.lognormal(0, 0.15, len(ITEMS)))
    if has_misfit:
        eta[:, 0] += SHIFT[family] * is_in_group
        eta[:, 1] = 1.5 * np.minimum(eta[:, 1], 0)
    thresholds = rng.normal(-0.5, 0.3, (len(ITEMS), 1)) + 1.3 * np.linspace(-1.5, 1.5, 4)
    return draw_answers(rng, family, thresholds, eta)


def run_case(seed: int) -> Iterator[dict]:
    has_misfit = seed % 4 >= 2
    ratings, model = (simulate_lessons, simulate_linked_survey)[seed % 2](np.random.default_rng(seed), has_misfit)
    with run_analysis(ratings, models=[model], loo=False) as results:
        case_fields = {"converged": results.summary.models[model].converged, "planted": has_misfit}
        for check in ("invariance", "item_fit", "category_frequencies"):
            for item, is_flagged in results.table(model, check).groupby("item")["flagged"].any().items():
                kind = item if has_misfit and item in ("shifted", "bent") else "sound"
                yield case_fields | {"check": check, "item": kind, "flagged": is_flagged}


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.groupby(["check", "planted", "item"])[["flagged"]].agg(["sum", "count"])
    fitting_items = rows[rows["item"] == "sound"].rename(columns={"flagged": "any sound item flagged"})
    by_simulation = fitting_items.groupby(["check", "seed"])[["any sound item flagged", "converged"]].any()
    yield by_simulation.groupby("check").agg(["sum", "count"])
