"""Agreement of the quadrature engine, with its handover disabled, with Stan on one scale of simulated faculties.

Each engine's scores are a case of their own. After a change to the quadrature engine, delete only its cached cases.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from faculties import CIRCUMSTANCES, simulate_faculty
from fits import run_evaluation
from scipy import stats

FACULTIES = [
    {"variant": "standard", "teachers": 30, "scale": "structure", "family": "grm", "seed": 101},
    {"variant": "standard", "teachers": 30, "scale": "structure", "family": "gpcm", "seed": 102},
    {"variant": "teams", "teachers": 75, "scale": "structure", "family": "grm", "seed": 103},
    {"variant": "teams", "teachers": 40, "scale": "learning", "family": "grm", "seed": 104},
    {"variant": "standard", "teachers": 150, "scale": "structure", "family": "grm", "seed": 105},
]
CASES = [faculty | {"engine": engine} for faculty in FACULTIES for engine in ("quadrature", "stan")]
COLUMNS = {"latent": ["score", "lower", "upper"], "adjusted": ["adjusted_mean", "adjusted_lower", "adjusted_upper"]}
WIDTH_IN_SDS = 2 * stats.norm.ppf(0.95)


def run_case(variant: str, teachers: int, scale: str, family: str, seed: int, engine: str) -> Iterator[dict]:
    faculty = simulate_faculty(variant, teachers, seed)
    items = faculty.mapping["scales"][scale]
    questions = {name: options for name, options in faculty.mapping.get("questions", {}).items() if name in items}
    mapping = faculty.mapping | {"items": items, "scales": {scale: items}, "questions": questions}
    sheets = faculty.sheets.drop(columns=list(set(faculty.mapping["items"]) - set(items)))
    options = {"removed_circumstances": CIRCUMSTANCES, "family": family, "engine": engine}
    with run_evaluation(sheets, mapping, **options) as evaluation:
        [summary], scores = evaluation.summary.scales, evaluation.teacher_scores
        tables = {
            "in the term": scores[scores["term"] == evaluation.summary.term],
            "long run": scores[scores["term"].isna()],
            "offerings": evaluation.offering_scores.dropna(subset="raw_mean"),
        }
    if summary.fit is None or summary.engine != engine:
        raise RuntimeError(f"Engine {engine} gave no scores: {summary.failure}")
    fit = {"CPU seconds": summary.cpu_seconds, "passed": not (summary.accuracy and summary.accuracy.failures)}
    for name, table in tables.items():
        keys = table[["target", "course"]].sum(axis=1) if name == "offerings" else table["target"]
        for measure, columns in COLUMNS.items():
            for key, (mean, lower, upper) in zip(keys, table[columns].to_numpy(), strict=True):
                yield fit | {"rows": name, "measure": measure, "key": key, "mean": mean, "width": upper - lower}


def _compare_engines(rows: pd.DataFrame) -> pd.Series:
    means, widths = (rows.pivot(index="key", columns="engine", values=name) for name in ("mean", "width"))
    differences = (means["quadrature"] - means["stan"]) / (widths["stan"] / WIDTH_IN_SDS)
    return pd.Series(
        {
            "count": len(differences),
            "RMS difference in SDs": np.sqrt(np.mean(differences.to_numpy() ** 2)),
            "largest": differences.abs().max(),
            "median width ratio": (widths["quadrature"] / widths["stan"]).median(),
        }
    )


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    faculty = ["variant", "teachers", "scale", "family"]
    yield rows.groupby([*faculty, "measure", "rows"], sort=False).apply(_compare_engines)
    yield rows.groupby([*faculty, "engine"], sort=False)[["CPU seconds", "passed"]].first()
