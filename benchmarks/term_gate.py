"""Time the library's part of a term's release for 3,000 teachers: reading the earlier releases, the gate and the file.

Run as `python -m benchmarks.term_gate`, with RATERLENS_SHARED naming the directory that has simulate_faculty.py. Each
department gets three programmes. No model is fitted, and every earlier report counts as opened.
"""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.documents import TEACHER_COUNT, time_block
from benchmarks.reference_data import get_shared_directory
from raterlens.data import Mapping, ratings_from_frame, select_items
from raterlens.evaluation import EvaluationData
from tests.publication.gating import SimulatedRelease
from tests.publication.term_releases import build_stub_evaluation, release_term

TERM_COUNT, LATE_SHEET_COUNT = 4, 1_500


def main(directory: Path) -> None:
    simulate_faculty = runpy.run_path(str(get_shared_directory() / "simulate_faculty.py"))["simulate_faculty"]
    sheets, fields, _ = simulate_faculty(np.random.default_rng(1), TEACHER_COUNT, TERM_COUNT)
    sheets["programme"] = sheets["department"] + "-" + (sheets["course"].str[1:].astype(int) % 3).astype(str)
    mapping = Mapping.parse(fields | {"course_type": "questionnaire", "programme": "programme"})
    data = EvaluationData.from_import(ratings_from_frame(sheets, mapping), mapping)
    releases = []
    for term in data.ratings.terms_in_time_order:
        evaluation = build_stub_evaluation(data, term=term)
        with time_block(f"{term}, after {len(releases)} releases"):
            releases.append(release_term(directory, evaluation, *releases))
        releases[-1].gate = None
    analysis = SimulatedRelease(select_items(data.ratings, fields["scales"]["structure"]))
    analysis.gate = None
    with time_block("The last term, after an analysis"):
        release_term(directory, evaluation, analysis)
    late_sheets = sheets[sheets["term"] == term].sample(LATE_SHEET_COUNT, random_state=1)
    corrected = ratings_from_frame(pd.concat([sheets, late_sheets]), mapping)
    evaluation = build_stub_evaluation(EvaluationData.from_import(corrected, mapping))
    with time_block(f"{LATE_SHEET_COUNT:,} late sheets"):
        release_file = release_term(directory, evaluation, *releases).file
    with time_block("1,000 single reports"):
        for name in list(release_file.target_departments)[:1000]:
            next(release_file.read_targets([name]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
