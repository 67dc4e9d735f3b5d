"""Convergence of the bundled examples and the public data sets with default settings, over several seeds."""

from collections.abc import Iterator
from itertools import product

import pandas as pd
from fits import sample_models
from reference_data import PUBLIC_DATASETS, load_public_ratings

from raterlens.analysis import ModelInput, Options, topics
from raterlens.models.simulation import EXAMPLE_MODELS, example_ratings

DATASETS = ("survey", *topics.TOPICS, "autonomy-support", "swmd", "ratings1", "ratings3")
CASES = [{"data": data, "seed": seed} for data, seed in product(DATASETS, range(1, 6))]


def run_case(data: str, seed: int) -> Iterator[dict]:
    if data == "survey":
        model_input = ModelInput(example_ratings(), Options(models=EXAMPLE_MODELS))
    else:
        model_input = (
            ModelInput(load_public_ratings(data), Options())
            if data in PUBLIC_DATASETS
            else topics.build_example_input(data)
        )
    for fit in sample_models(
        model_input.ratings, model_input.options.model_copy(update={"seed": seed}), model_input.pupils
    ):
        yield {
            "model": fit.posterior.model.name,
            "converged": fit.convergence.converged,
            "R-hat": fit.convergence.max_rhat,
            "gradients": fit.gradient_count,
            "CPU seconds": fit.cpu_seconds,
        }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    measures = {"converged": ["sum", "count"], "R-hat": "max", "gradients": "max"}
    yield rows.groupby(["data", "model"], sort=False).agg(measures | {"CPU seconds": ["median", "max"]})
