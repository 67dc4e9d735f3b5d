"""Loading of the modules and Numba kernels that steps need, so that forked processes start immediately."""

from functools import cache

import numpy as np

from raterlens.analysis.running import load_analysis_step_functions
from raterlens.data.design import derive_design
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.modes import expand_likelihood_at_modes
from raterlens.messages import load_message_types
from raterlens.models.posterior import Posterior
from raterlens.models.responses import build_response_table, compute_category_probabilities, compute_item_information
from raterlens.models.simulation import example_ratings, simulate_survey
from raterlens.models.specification import MODELS
from raterlens.scoring.answer_curves import Curves


def load_kernels() -> None:
    """Compile or load the kernels of analyses and evaluations, and import their steps' modules."""
    load_analysis_kernels()
    load_evaluation_kernels()


@cache
def load_analysis_kernels() -> None:
    load_sampling_kernels()
    load_analysis_step_functions()
    _load_shared_kernels()
    table, eta = build_response_table("grm", np.tile([-1.0, 1.0], (2, 1))), np.zeros((2, 2))
    for kernel in (compute_category_probabilities, compute_item_information):
        kernel(table, eta)


@cache
def load_sampling_kernels() -> None:
    """Load only what an analysis needs before its score steps."""
    load_message_types()  # every step reads the stored design, whose notes need these imports
    model = MODELS["mix-grm-1"]
    posterior = Posterior.from_ratings(example_ratings(), model)
    point = build_initial_parameters(posterior, 0, np.random.default_rng(0))
    Quadrature(posterior.layout, model).evaluate_point(point)
    expand_likelihood_at_modes(posterior.layout, model.family, point)


@cache
def load_evaluation_kernels() -> None:
    from raterlens.inference.nested.engine import fit_nested  # an analysis starts a second sooner without it

    _load_shared_kernels()
    ratings = simulate_survey(np.random.default_rng(0), targets=8, raters=20, items=("a", "b")).ratings
    posterior = Posterior.from_ratings(ratings, MODELS["gt-grm"], design=derive_design(ratings, ["target"]))
    fit_nested(posterior, np.random.default_rng(0))


def _load_shared_kernels() -> None:
    load_message_types()  # every step reads the stored design, whose notes need these imports
    for dtype in (np.float32, np.float64):
        Curves(0.0, 1.0, np.zeros((2, 2))).evaluate(np.zeros((2, 2), dtype))
