"""The supported number of classes, and which models' classes are interpreted, from constructed pointwise ELPDs."""

import numpy as np
import pytest

from raterlens.comparison.class_support import find_class_support
from raterlens.comparison.ranking import rank_models, recommend_model
from raterlens.models.specification import MODELS
from raterlens.presentation.findings.class_support_findings import list_class_support_findings
from raterlens.results.class_interpretation import restrict_interpretation
from raterlens.results.summary import ModelSummary, Summary

UNIT_COUNT = 400
MIXTURES = [name for name, model in MODELS.items() if model.kind == "mix"]


def build_elpd(totals):
    """Return pointwise values with the sums `totals`, whose paired differences have a standard error of 5."""
    phases = np.linspace(0, 2 * np.pi, UNIT_COUNT, endpoint=False)
    return {
        name: total / UNIT_COUNT + 5 / np.sqrt(UNIT_COUNT) * np.sin((index + 1) * phases)
        for index, (name, total) in enumerate(totals.items())
    }


def find_support(totals):
    """Compare GRM mixtures with the ELPD `totals` by class count. None stands for an unusable fit."""
    totals = {f"mix-grm-{count}": total for count, total in totals.items()}
    usable = {name: total for name, total in totals.items() if total is not None}
    return find_class_support(rank_models(build_elpd(usable)), totals)


@pytest.mark.parametrize(
    ("totals", "headline", "detail"),
    [
        ({1: -200, 2: 0, 3: -1}, "support two classes of raters.", "three classes, predictions are no better"),
        (
            {1: -200, 2: 0, 3: 1},
            "support two classes of raters.",
            "hardly better (ELPD 1.0 higher, standard error 5.0)",
        ),
        ({1: 0, 2: -1, 3: -30}, "support one class of raters.", "no better (ELPD 30.0 below the best"),
        ({1: 0, 2: 1, 3: 2}, "support one class of raters.", "two classes, predictions are not clearly better"),
        ({1: -30, 2: 0}, "at least two classes of raters.", "one class, predictions are clearly worse (ELPD 30.0"),
        ({1: 0, 2: 8, 3: 7}, "one class of raters, and cannot tell whether there are more.", "may be chance (ELPD 8.0"),
        ({1: -200, 2: -50, 3: 0}, "at least three classes of raters.", "No model with more classes was fitted."),
        ({1: -200, 2: 0, 3: None}, "at least two classes of raters.", "No model with three classes converged"),
        ({1: -200, 2: None, 3: 0}, "at least two classes of raters.", "No model with two classes converged"),
        ({2: 0, 3: -1}, "at most two classes of raters.", "no better"),
        ({1: 0, 2: None, 3: None}, "cannot tell how many classes of raters there are.", "could not be tested"),
    ],
)
def test_conclusion_is_worded_by_what_the_comparison_shows(totals, headline, detail):
    (finding,) = list_class_support_findings(Summary.model_construct(class_support=find_support(totals)))
    assert finding.headline.endswith(headline)
    assert detail in finding.detail


def test_single_class_count_gives_no_conclusion():
    assert find_support({2: 0}) is None
    assert find_class_support([], MIXTURES) is None


def list_reasons(totals, fits=None):
    elpd = build_elpd(totals)
    models = {name: ModelSummary(converged=True) for name in totals} | (fits or {})
    restricted = restrict_interpretation(models, elpd, find_class_support(rank_models(elpd), models))
    return {name: (r.code, r.alternative) for name, fit in restricted.items() if (r := fit.uninterpreted_reason)}


def test_classes_are_not_interpreted_if_fewer_predict_as_well():
    totals = {"mix-grm-1": -100, "mix-grm-2": 0, "mix-grm-3": 2, "mix-gpcm-1": -300, "mix-gpcm-2": -95}
    assert list_reasons(totals) == {
        "mix-grm-3": ("fewer_classes_suffice", "mix-grm-2"),
        "mix-gpcm-2": ("another_model_predicts_better", "mix-grm-2"),
    }


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"converged": False, "usable": True}, "classes_not_converged"),
        ({"converged": True, "has_unsupported_class": True}, "classes_overlap"),
    ],
)
def test_reason_points_only_to_a_model_whose_classes_are_interpreted(fields, code):
    totals, fits = {"mix-grm-1": -100, "mix-grm-2": 0}, {"mix-grm-2": ModelSummary(**fields)}
    assert list_reasons(totals, fits) == {"mix-grm-2": (code, None)}
    assert list_reasons(totals | {"mix-gpcm-2": -20}, fits) == {"mix-grm-2": (code, "mix-gpcm-2")}


@pytest.mark.parametrize("seed", range(30))
def test_supported_model_is_the_recommended_one_and_no_larger_one_is_interpreted(seed):
    rng = np.random.default_rng(seed)
    totals = dict(zip(MIXTURES, rng.normal(0, 12, len(MIXTURES)), strict=True))
    ranking = rank_models(build_elpd(totals))
    recommended, _reason = recommend_model(ranking, {name: MODELS[name].class_count for name in MIXTURES})
    support, reasons = find_class_support(ranking, MIXTURES), list_reasons(totals)
    assert support.model == recommended
    assert recommended not in reasons
    for name, (code, _alternative) in reasons.items():
        assert (code == "fewer_classes_suffice") == (MODELS[name].class_count > support.class_count)
        assert code == "fewer_classes_suffice" or totals[name] < max(totals.values())
    assert all(name in reasons for name in MIXTURES if MODELS[name].class_count > support.class_count)


@pytest.mark.parametrize("is_converged", [True, False])
def test_fit_of_an_earlier_format_is_usable_and_interpreted_only_if_converged(is_converged):
    share = dict.fromkeys(("mean", "median", "lower", "upper", "sd"), 0.5)
    fit = ModelSummary.model_validate({"converged": is_converged, "class_shares": [share, share]})
    assert (fit.usable, fit.classes_interpreted) == (is_converged, is_converged)
    assert ModelSummary.model_validate_json(fit.model_dump_json()) == fit


@pytest.mark.parametrize(
    ("is_converged", "is_usable", "expected"),
    [(True, True, (1.4, 50)), (False, True, (1.004, 800)), (False, False, (1.4, 50))],
)
def test_invariant_diagnostics_are_decisive_only_if_they_alone_pass(is_converged, is_usable, expected):
    diagnostics = {"max_rhat": 1.4, "min_ess": 50, "invariant_rhat": 1.004, "invariant_ess": 800}
    assert ModelSummary(converged=is_converged, usable=is_usable, **diagnostics).decisive_rhat_and_ess == expected
