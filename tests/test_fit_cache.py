"""The fit cache returns a stored step only if all of its inputs are unchanged."""

import os
from dataclasses import replace
from itertools import count

import pytest

from raterlens.analysis import Options, Outcome, Step, Workspace
from tests import fit_cache
from tests.fit_fixtures import simulate_observed_lessons

STEPS = [Step(kind="chain", model="gt-grm"), Step(kind="score", model="gt-grm")]
RATINGS, OPTIONS = simulate_observed_lessons(), Options(models=["gt-grm"])


@pytest.fixture
def list_computed_steps(tmp_path, monkeypatch):
    """A function that runs STEPS as stubs through the cache, and returns the kinds of those that were cache misses.

    The cache is prefilled with both steps for RATINGS and OPTIONS.
    """
    computed_kinds, run_numbers = [], count()

    def run_stub_step(_workspace, step, output_directory, _on_progress):
        computed_kinds.append(step.kind)
        (output_directory / "kind.txt").write_text(step.kind)
        return Outcome()

    def run_steps(ratings=RATINGS, options=OPTIONS):
        computed_kinds.clear()
        workspace = Workspace.create(tmp_path / str(next(run_numbers)), ratings, options)
        fit_cache.run_cached_steps(workspace)
        assert all((workspace.get_step_directory(step) / "kind.txt").read_text() == step.kind for step in STEPS)
        return computed_kinds

    monkeypatch.setattr(fit_cache, "CACHE_DIRECTORY", tmp_path / "cache")
    monkeypatch.setattr(fit_cache, "run_step", run_stub_step)
    monkeypatch.setattr(fit_cache, "list_next_steps", lambda _, outcomes: STEPS[len(outcomes) :])
    assert run_steps() == ["chain", "score"]
    return run_steps


def test_equal_inputs_hit_the_cache(list_computed_steps):
    assert list_computed_steps() == []


def test_other_ratings_or_options_miss_the_cache(list_computed_steps):
    assert list_computed_steps(ratings=replace(RATINGS, answers=RATINGS.answers[::-1])) == ["chain", "score"]
    assert list_computed_steps(options=Options(models=["gt-grm"], seed=2027)) == ["chain", "score"]


@pytest.mark.parametrize(
    ("digest", "expected"), [("SAMPLING_DIGEST", ["chain", "score"]), ("LIBRARY_DIGEST", ["score"])]
)
def test_changed_sources_miss_the_cache(list_computed_steps, monkeypatch, digest, expected):
    monkeypatch.setattr(fit_cache, digest, "changed")
    assert list_computed_steps() == expected


def test_only_unused_fits_are_removed(list_computed_steps):
    fit_cache.remove_unused_fits()
    assert list_computed_steps() == []
    (fit_directory,) = fit_cache.CACHE_DIRECTORY.iterdir()
    os.utime(fit_directory, (0, 0))
    fit_cache.remove_unused_fits()
    assert list_computed_steps() == ["chain", "score"]


@pytest.mark.parametrize(
    ("name", "affects_sampling"),
    [("stan/families/a.stan", True), ("raterlens/data/a.py", True), ("raterlens/presentation/a.py", False)],
)
def test_source_digests_depend_on_file_contents(tmp_path, name, affects_sampling):
    (tmp_path / name).parent.mkdir(parents=True)
    library_digests, sampling_digests = set(), set()
    for content in ("before", "after"):
        (tmp_path / name).write_text(content)
        library_digests.add(fit_cache.compute_source_digest(tmp_path))
        sampling_digests.add(fit_cache.compute_source_digest(tmp_path, fit_cache.POST_SAMPLING_PACKAGES))
    assert (len(library_digests), len(sampling_digests)) == (2, 1 + affects_sampling)
