"""The groups of coordinates that the preconditioner gives longer steps, or decorrelates."""

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.stan.coordinates import estimate_initial_scales
from raterlens.models.posterior import Posterior

MAX_STEP_MULTIPLIER = 1.8
MAX_LEADING_COORDINATES = 300


def compute_step_multipliers(posterior: Posterior) -> Floats:
    """Return each coordinate's step size relative to that of the effects outside the convergence check.

    The values range from 1 to MAX_STEP_MULTIPLIER. The energy error grows with the fourth power of the step size, so
    both groups contribute equally to it. Effects with far fewer levels than the target's count as checked: they add
    little error, and the targets' scores depend on them.
    """
    layout = posterior.layout
    sizes, is_target = np.diff(layout.effect_start), np.array(layout.effect_names) == "target"
    is_coarse = sizes <= sizes[is_target].max() / 10
    is_checked = np.repeat([True, *(is_target | is_coarse)], np.diff([0, *layout.effect_start]))
    is_checked = np.pad(
        is_checked, (len(estimate_initial_scales(posterior)) - len(is_checked), 0), constant_values=True
    )
    other_count = np.sum(~is_checked) + layout.leniency_count + layout.residual_count
    return np.where(is_checked, np.clip((other_count / is_checked.sum()) ** 0.25, 1, MAX_STEP_MULTIPLIER), 1)


def count_leading_coordinates(posterior: Posterior) -> int:
    """Count all structural coordinates and coefficients, plus the leading effects within MAX_LEADING_COORDINATES."""
    ends = posterior.structural_parameter_count + posterior.layout.effect_start
    return int(ends[ends <= MAX_LEADING_COORDINATES].max(initial=ends[0]))
