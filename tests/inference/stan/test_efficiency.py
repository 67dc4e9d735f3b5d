"""A regression test of speed that counts gradients. test_memory_layout.py tests the cost of each gradient."""

import pytest


@pytest.mark.parametrize(
    ("fixture", "model"), [("linked_fit", "mix-grm-1"), ("linked_fit", "mix-grm-2"), ("observation_fit", "gt-gpcm")]
)
def test_gradients_per_effective_draw_are_bounded(request, fixture, model):
    """The count includes pilots and warm-up. Without the approximations and the tuning it exceeds 1,000."""
    fit = request.getfixturevalue(fixture).open_results().summary.models[model]
    assert fit.gradients / fit.min_ess < 150
