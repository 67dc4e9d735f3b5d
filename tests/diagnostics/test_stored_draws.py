"""The draws file for ArviZ and the mixing tables of real fits."""

from io import BytesIO

import arviz_stats
import numpy as np
import pytest
import xarray

from raterlens.comparison.loo import compute_psis_loo
from tests.fit_fixtures import ITEMS, TEACHERS

FITS = [("linked_fit", "mix-grm-2", "rater"), ("observation_fit", "gt-gpcm", "rating")]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(("fixture", "model", "unit"), FITS)
def test_arviz_loo_of_draws_file_matches_results(request, fixture, model, unit):
    results = request.getfixturevalue(fixture).open_results()
    with xarray.open_datatree(BytesIO(results.read_file(f"{model}/draws.nc")), engine="h5netcdf") as tree:
        arviz_loo, stored_loo = arviz_stats.loo(tree, pointwise=True), results.table(model, "pointwise_loo")
        assert tree.log_likelihood[unit].values.tolist() == stored_loo["unit"].tolist()
        recomputed = compute_psis_loo(tree.log_likelihood["answers"].values)
    np.testing.assert_allclose(recomputed.elpd, stored_loo["elpd"], atol=1e-3)  # the file's values are rounded
    # ArviZ uses one relative efficiency for all units, so its Pareto tail lengths differ.
    assert np.all(np.abs(arviz_loo.elpd_i - stored_loo["elpd"]) < recomputed.mcse)
    loo = results.summary.models[model].loo
    assert arviz_loo.elpd == pytest.approx(loo.elpd, abs=loo.mcse)


def test_posterior_group_has_labelled_dimensions_and_matches_results(linked_fit):
    results = linked_fit.open_results()
    fit = results.summary.models["mix-grm-2"]
    with xarray.open_datatree(results.get_draws_path("mix-grm-2")) as tree:
        means = tree.posterior.to_dataset().mean(["chain", "draw"])
        assert tree.sample_stats["diverging"].dtype == bool
        assert len(arviz_stats.summary(tree, var_names=["class_share"])) == 2
    assert means["target"].values.tolist() == list(TEACHERS)
    np.testing.assert_allclose(means["target_effect"], results.targets("mix-grm-2")["score"], atol=0.05)
    selected = means.sel(item=ITEMS[2], response_class=2, step=4)
    assert selected["threshold"] - selected["easiness"] == pytest.approx(fit.items[2].thresholds[1][3].mean, abs=0.05)
    assert selected["loading"].sel(factor="rater") == pytest.approx(fit.items[2].loadings["rater"].mean, abs=0.05)


@pytest.mark.parametrize(("fixture", "model", "_"), FITS)
def test_parameter_and_chain_tables_match_convergence_summary(request, fixture, model, _):
    results = request.getfixturevalue(fixture).open_results()
    fit = results.summary.models[model]
    parameters, chains = results.table(model, "parameters"), results.table(model, "chains")
    assert parameters["rhat"].max() == pytest.approx(fit.max_rhat)
    assert parameters["ess"].min() == pytest.approx(fit.min_ess)
    assert (chains["bfmi"].min(), chains["draws"].sum()) == (pytest.approx(fit.min_bfmi), fit.draws)
    assert parameters.set_index("parameter")["rhat"].idxmax() in results.table(model, "traces")
