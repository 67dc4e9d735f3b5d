"""Public data sets and the reference simulator, from the directory that RATERLENS_SHARED names."""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import pandas as pd

from raterlens.data import Mapping, Ratings, ratings_from_frame, read_ratings

ROLES = {"student": "rater", "observer": "rater", "lesson": "occasion", "course": "course", "term": "term"}
PUBLIC_DATASETS = {
    "autonomy-support": (
        "mokken_autonomySupport.csv",
        {"target": "Teacher", "items": ["Choose", "Decide", "Task", "Listen", "Help", "Accept", "Understand"]},
    ),
    "swmd": ("mokken_SWMD.csv", {"target": "classId", "items": [f"Item{k}" for k in range(1, 8)]}),
    "ratings1": ("sirt_ratings1.csv", {"target": "idstud", "rater": "rater", "items": ["k1", "k2", "k3", "k4", "k5"]}),
    "ratings3": (
        "sirt_ratings3.csv",
        {"target": "idstud", "rater": "rater", "items": ["crit2", "crit3", "crit4", "crit6"]},
    ),
    "turkiye": (
        "uci_turkiye_student_evaluation.csv",
        {"target": "instr", "course": "class", "items": [f"Q{k}" for k in range(1, 29)]},
    ),
    "insteval": ("lme4_InstEval.csv", {"target": "d", "rater": "s", "items": ["y"]}),
    "immer05": (
        "immer_immer05.csv",
        {"target": "idstud", "rater": "rater", "occasion": "task", "items": ["TA", "CC", "GR", "VO"]},
    ),
}


def get_shared_directory() -> Path:
    if "RATERLENS_SHARED" not in os.environ:
        sys.exit("Skipped: RATERLENS_SHARED does not name the directory of reference data.")
    return Path(os.environ["RATERLENS_SHARED"])


@cache
def load_simulator() -> ModuleType:
    """Import simulate.py from the shared directory; it shares no code with the product."""
    return import_shared_module("simulate")


def import_shared_module(name: str) -> ModuleType:
    """Return a new instance of the shared directory's module `name`, whose attributes the caller may replace."""
    spec = importlib.util.spec_from_file_location(name, get_shared_directory() / f"{name}.py")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_simulated_ratings(frame: pd.DataFrame) -> Ratings:
    items = list(frame.filter(regex=r"^q\d+$"))
    roles = {role: column for column, role in ROLES.items() if column in frame}
    scale = (1, int(frame[items].max(axis=None)))
    mapping = Mapping.parse({"target": ["teacher"], "items": items, "scale_range": scale, **roles})
    return ratings_from_frame(frame, mapping).ratings


def load_public_ratings(name: str) -> Ratings:
    file, mapping = PUBLIC_DATASETS[name]
    return read_ratings(get_shared_directory() / "data" / file, Mapping.parse(mapping)).ratings
