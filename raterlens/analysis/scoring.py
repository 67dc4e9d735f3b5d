"""The score steps, which compute one model's results from its engine's `FitResult`."""

import json
import shutil
from typing import Any

from raterlens.analysis.score_likelihood import MARGINALS_FILE, write_cross_validation, write_marginals
from raterlens.analysis.score_parts import ScorePart
from raterlens.analysis.score_tables import write_reliability, write_tables
from raterlens.analysis.step_context import AnalysisContext
from raterlens.results.summary import ModelSummary

SUMMARY_FILE = "summary.json"
# Each writes its files, and returns its fields of `ModelSummary`.
PART_FUNCTIONS = {
    ScorePart.MARGINALS: write_marginals,
    ScorePart.RELIABILITY: write_reliability,
    ScorePart.CROSS_VALIDATION: write_cross_validation,
    ScorePart.TABLES: write_tables,
}


def run_score_step(context: AnalysisContext) -> None:
    """Write the files and the summary of the step's `ScorePart`. The report step adds the convergence and CPU time."""
    part = ScorePart(context.step.chain)
    fields = _collect_parts(context) if part == ScorePart.COLLECTION else PART_FUNCTIONS[part](context)
    summary = ModelSummary.model_validate({"converged": False} | fields)
    text = summary.model_dump_json(include=None if part == ScorePart.COLLECTION else set(fields))
    (context.output_directory / SUMMARY_FILE).write_text(text, encoding="utf-8")


def _collect_parts(context: AnalysisContext) -> dict[str, Any]:
    """Copy the results of all other parts to the output directory, and return the union of their summaries."""
    fields: dict[str, Any] = {}
    ignore = shutil.ignore_patterns(SUMMARY_FILE, MARGINALS_FILE)
    for directory in map(context.get_score_directory, PART_FUNCTIONS):
        shutil.copytree(directory, context.output_directory, ignore=ignore, dirs_exist_ok=True)
        fields |= json.loads((directory / SUMMARY_FILE).read_bytes())
    return fields
