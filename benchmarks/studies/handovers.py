"""Evaluations of the shared faculty's exports and of public data, with the engine that gave each scale's scores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from fits import import_sheets
from reference_data import PUBLIC_DATASETS, get_shared_directory

from raterlens.analysis import evaluate
from raterlens.batches import BatchAnswers, import_files, load_records
from raterlens.evaluation import EvaluationData, EvaluationOptions, list_circumstances

CASES = [{"source": name, "seed": 101} for name in ("faculty", "turkiye", "autonomy-support", "swmd")]


def run_case(source: str, seed: int) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as directory:
        data = _import_faculty(Path(directory, "records")) if source == "faculty" else _import_public_data(source)
        available = tuple(each.name for each in list_circumstances(data) if each.kind != "course_type")
        for term in data.ratings.terms_in_time_order or [None]:
            for removed in dict.fromkeys([(), available]):
                options = EvaluationOptions(term=term, removed_circumstances=removed, seed=seed)
                for scale in evaluate(data, Path(directory, "out"), options, cores=1).summary.scales:
                    yield {
                        "scored": scale.fit is not None,
                        "handed over": scale.engine == "stan",
                        "failed checks": ", ".join(scale.accuracy.failures) if scale.accuracy else "",
                        "CPU seconds": scale.cpu_seconds,
                    }


def build_tables(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    columns = {"seed": "size", "scored": "sum", "handed over": "sum", "failed checks": "max", "CPU seconds": "mean"}
    yield rows.groupby("source", sort=False).agg(columns).rename(columns={"seed": "fits"})


def _import_faculty(directory: Path) -> EvaluationData:
    """Import the exports into the records `directory`, with the suggested choice for each question."""
    paths, choices = sorted((get_shared_directory() / "cases/faculty").iterdir()), {"direction": "lowest"}
    questions = import_files(paths, directory, BatchAnswers(choices=choices)).open_questions
    import_files(paths, directory, BatchAnswers(choices=choices | {each.id: each.choices[0].id for each in questions}))
    return EvaluationData.from_records(load_records(directory))


def _import_public_data(name: str) -> EvaluationData:
    file, mapping = PUBLIC_DATASETS[name]
    return import_sheets(pd.read_csv(get_shared_directory() / "data" / file), mapping)
