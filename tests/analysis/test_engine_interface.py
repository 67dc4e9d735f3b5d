"""Analyses with a second inference engine, and the single derivation of their design. No test runs CmdStan."""

import cProfile
from dataclasses import replace

import numpy as np
import pytest

from raterlens.analysis import Options, Outcome, Step, Workspace, analyze, list_next_steps, run_step
from raterlens.analysis.engines import ENGINES, EngineEntry
from raterlens.data.design import derive_design
from raterlens.data.effects import derive_effects
from raterlens.data.ratings import Covariate
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.convergence import check_convergence
from raterlens.inference.engine import Engine, FitResult
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.stan import toolchain
from raterlens.models.parameters import Parameters
from raterlens.models.simulation import simulate_survey

DRAW_COUNT = CHAIN_COUNT * 300
SURVEY = simulate_survey(np.random.default_rng(1), targets=10, raters=60, items=tuple("abcd"), widths=(1.5,))


class NormalEngine(Engine):
    """A one-step engine with independent normal draws of the target effects, and fixed other parameters."""

    def iterate_stages(self, model, budget, outcomes):
        yield [Step(kind="approximate", model=model.name)]

    def run_step(self, context):
        ratings = context.posterior.ratings
        means = np.bincount(ratings.target.codes, ratings.answers.mean(axis=1)) / ratings.target.counts
        effects = context.rng.normal(means - means.mean(), 0.2, (DRAW_COUNT, len(means)))
        np.save(context.output_directory / "effects.npy", effects)
        draws = self._build_draws(context.posterior, effects)
        return Outcome(convergence=check_convergence(context.posterior.layout, draws, {}, effects))

    def load_fit(self, context):
        directory = context.get_step_directory(Step(kind="approximate", model=context.step.model))
        return FitResult(self._build_draws(context.posterior, np.load(directory / "effects.npy")))

    def refit(self, *arguments):
        return None, 0

    def _build_draws(self, posterior, target_effects):
        draws = Parameters.stack([build_initial_parameters(posterior, 0, np.random.default_rng(0))] * DRAW_COUNT)
        layout = posterior.layout
        draws.effects[:, layout.get_level_slice(layout.effect_names.index("target"))] = target_effects
        return draws


@pytest.fixture(autouse=True)
def register_engine(monkeypatch):
    """Register NormalEngine with priority over Stan, and make every use of CmdStan fail."""
    stan = ENGINES["stan"]
    monkeypatch.delitem(ENGINES, "stan")
    monkeypatch.setitem(ENGINES, "normal", EngineEntry(f"{__name__}:NormalEngine"))
    monkeypatch.setitem(ENGINES, "stan", stan)
    monkeypatch.setattr(toolchain, "compile_program", lambda: pytest.fail("CmdStan was requested."))
    monkeypatch.setattr(toolchain, "is_program_compiled", lambda: False)


def test_second_engine_produces_scores_without_cmdstan(tmp_path):
    progress = []
    results = analyze(SURVEY.ratings, tmp_path, Options(models=["gt-grm"]), cores=1, on_progress=progress.append)
    fit, targets = results.summary.models["gt-grm"], results.targets("gt-grm")
    assert fit.converged, fit.error or fit.notes
    assert (results.summary.recommended, fit.draws, fit.min_bfmi) == ("gt-grm", DRAW_COUNT, None)
    assert np.corrcoef(targets["score"], SURVEY.scores)[0, 1] > 0.7
    assert targets.eval("adjusted_lower < adjusted_mean < adjusted_upper").all()
    fractions = [each.fraction for each in progress]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_scheduler_falls_back_to_stan_without_a_converged_fit():
    options = Options(models=["gt-grm"])
    [first] = list_next_steps(options, {})
    [second] = list_next_steps(options, {first.key: Outcome()})
    assert [(step.engine, step.kind) for step in (first, second)] == [("normal", "approximate"), ("stan", "pilot")]


def test_design_is_derived_once_per_analysis(tmp_path):
    covariate = Covariate("size", np.random.default_rng(2).normal(size=SURVEY.ratings.size))
    ratings = replace(SURVEY.ratings, covariates=(covariate,))
    options, outcomes = Options(models=["gt-grm", "mix-grm-1"], covariates=["size"], loo=False), {}
    with cProfile.Profile() as profile:  # counts calls under whichever name a module has imported a function
        root = Workspace.create(tmp_path / "analysis", ratings, options).root
        while steps := list_next_steps(options, outcomes):
            workspace = Workspace(root)  # without cached properties, as in a worker process
            directory = workspace.get_step_directory(steps[0])
            directory.mkdir()
            outcomes[steps[0].key] = run_step(workspace, steps[0], directory, lambda _: None)
    assert [(key, outcome.error) for key, outcome in outcomes.items() if outcome.error] == []
    assert [key.split(".")[1] for key in list(outcomes)[:-1]] == ["approximate", *["score"] * 5] * 2
    call_counts = {entry.code: entry.callcount for entry in profile.getstats()}
    assert call_counts[derive_design.__code__] == 1
    assert call_counts[derive_effects.__code__] == 2  # for GT-IRT and for the mixtures
