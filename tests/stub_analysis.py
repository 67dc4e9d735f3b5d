"""A finished analysis without a fit, for tests of releases: raw means replace the adjusted scores."""

import numpy as np
import pandas as pd

from raterlens.analysis import Options, Workspace
from raterlens.language import LocalizedText
from raterlens.results.summary import ModelSummary, RunRecord, Summary
from raterlens.tables import write_table
from raterlens_backend.datasets.management import get_dataset, load_scale_ratings
from raterlens_backend.storage.tables import Analysis, generate_id

MODEL = "gt-grm"
DRAW_COUNT = 400


def build_score_table(ratings, *roles):
    """Return a score table with a row for each combination of the levels of `roles`, in the order of their codes."""
    codes = pd.DataFrame({role: ratings.facets[role].codes for role in roles})
    rows = codes.assign(mean=np.nanmean(ratings.compute_scores(), axis=1)).groupby(list(roles), as_index=False)
    table = rows["mean"].agg(ratings="size", raw_mean="mean")
    labels = {role: np.array(ratings.facets[role].labels)[table[role]] for role in roles}
    mean = table["raw_mean"]
    return table.assign(**labels, adjusted_mean=mean, adjusted_lower=mean - 0.2, adjusted_upper=mean + 0.2)


def install_unfitted_analysis(store, dataset_id, scale=None) -> Analysis:
    dataset = get_dataset(store, dataset_id)
    ratings, options = load_scale_ratings(store, dataset, dataset.get_scale(scale)), Options(models=(MODEL,))
    analysis = Analysis(
        id=generate_id(),
        dataset_id=dataset_id,
        scale=scale,
        options=options.model_dump(),
        ratings=ratings.size,
        ratings_version=dataset.ratings_version,
        state="finished",
    )
    with store.transaction() as session:
        session.add(analysis)
    workspace = Workspace.create(store.directory.get_analysis_path(analysis), ratings, options)
    _write_results(ratings, workspace.open_results().directory)
    return analysis


def _write_results(ratings, directory):
    (directory / MODEL).mkdir(parents=True)
    for role in {"course", "term"} & ratings.facets.keys():
        write_table(build_score_table(ratings, "target", role), directory / MODEL / f"{role}s.table")
    targets = build_score_table(ratings, "target").assign(who_rated=0.0, which_courses=0.0)
    if ratings.department:
        target_departments = build_score_table(ratings, "target", "department").drop_duplicates("target")
        targets["department"] = target_departments["department"].to_numpy()
    write_table(targets, directory / MODEL / "targets.table")
    draws = np.random.default_rng(1).normal(targets["raw_mean"], 0.1, (DRAW_COUNT, len(targets)))
    np.savez(directory / MODEL / "scores.npz", adjusted=draws)
    settings = Options().model_dump(include={"seed", "interval", "prior_scale", "budget", "terms", "fixed_facets"})
    summary = Summary(
        recommended=MODEL,
        recommendation=LocalizedText(en="", de=""),
        notes=[],
        ranking=[],
        stacking={},
        largest_score_shift={},
        typical_score_shift={},
        changed_standings={},
        models={MODEL: ModelSummary(converged=True)},
        record=RunRecord(data_sha256="", calibration_use=None, refits=0, versions={}, **settings),
    )
    (directory / "results.json").write_text(summary.model_dump_json())
