"""Detection, by hierarchical stacking, of a group of raters that another model predicts better.

Doctoral students answer by the partial credit model and all others by the graded response model. Both models
are fitted to all raters. Shoe size is a noise covariate, so stacking by it alone must detect no group.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from fits import run_analysis

from raterlens.comparison.hierarchical_stacking import build_weights_table
from raterlens.data.ratings import Covariate
from raterlens.presentation.findings.stacking_findings import fit_labelled_stacking
from raterlens.research.misfit_examples import simulate_two_family_study

CASES = [{"seed": 1}]


def run_case(seed: int) -> Iterator[dict]:
    rng = np.random.default_rng(seed)
    ratings = simulate_two_family_study(rng)
    sizes = rng.integers(36, 47, ratings.rater.size)[ratings.rater.codes].astype(float)
    ratings = replace(ratings, covariates=(*ratings.covariates, Covariate("Shoe size", sizes)))
    with run_analysis(ratings, models=["mix-grm-1", "mix-gpcm-1"]) as results:
        for names in (["Programme", "Shoe size"], ["Shoe size"]):
            found = fit_labelled_stacking(results, names)
            for row in build_weights_table(found).to_dict("records"):
                yield {"stacked by": ", ".join(names), "gain": found.gain, "its SE": found.gain_se} | row


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows.set_index(["seed", "stacked by"])
