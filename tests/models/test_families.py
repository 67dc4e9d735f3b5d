import numpy as np
import pytest

from raterlens.language import LANGUAGES
from raterlens.models.families import FAMILIES
from raterlens.models.priors import Priors
from raterlens.models.simulation import draw_answers
from raterlens.models.specification import MODELS, Model
from tests.reference_model import REFERENCE_FAMILIES, compute_category_probabilities


def test_every_family_has_a_reference_and_a_unique_stan_id():
    assert set(FAMILIES) == set(REFERENCE_FAMILIES)
    assert len({family.stan_id for family in FAMILIES.values()}) == len(FAMILIES)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_has_models_and_a_label_in_every_language(name):
    assert {MODELS[model].family for model in (f"mix-{name}-1", f"mix-{name}-3", f"gt-{name}")} == {name}
    assert set(FAMILIES[name].labels) == set(LANGUAGES)


@pytest.mark.parametrize("name", FAMILIES)
def test_expected_slope_matches_finite_differences(name):
    eta, thresholds = np.linspace(-6, 6, 13)[:, None], np.array([-2.0, -0.3, 0.4, 2.5])
    low, middle, high = (compute_category_probabilities(name, eta + step, thresholds) for step in (-1e-5, 0, 1e-5))
    # The last category is one that only other items have.
    slope = FAMILIES[name].compute_expected_slope(np.pad(middle, [(0, 0), (0, 0), (0, 1)]))
    np.testing.assert_allclose(slope, (high - low) @ np.arange(5) / 2e-5, atol=1e-8)


def test_unknown_family_raises_value_error():
    with pytest.raises(ValueError, match="Unknown response family 'probit'"):
        draw_answers(np.random.default_rng(0), "probit", np.zeros((1, 1)), np.zeros((1, 1)))
    with pytest.raises(ValueError, match="Unknown response family 'probit'"):
        Priors.from_family(Model("gt-probit", "gt", "probit").response_family)
