import re
from dataclasses import asdict

import pytest

from raterlens.inference.stan.toolchain import STAN_SOURCES
from raterlens.models.families import get_family
from raterlens.models.priors import Priors


def test_prior_scale_multiplies_only_standard_deviations():
    priors = Priors.from_family(get_family("grm"), 3)
    assert (priors.gap_mean, priors.share_concentration, priors.lkj_shape) == (0.5, 4, 1)
    assert (priors.gap_sd, priors.component_sd, priors.log_loading_sd) == pytest.approx((3, 6, 1.5))


def test_stan_sources_use_every_field_of_priors():
    source = "".join((STAN_SOURCES / name).read_text() for name in ("priors.stan", "pupil_likelihood.stan"))
    assert set(re.findall(r"\bprior_(\w+)", source)) == set(asdict(Priors.from_family(get_family("grm"))))
