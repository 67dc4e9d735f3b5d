"""Helpers that release a term through the real gate without a fit. Adjusted scores are shrunken raw means."""

from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm

from raterlens.analysis.evaluation_steps import _summarize_scale
from raterlens.evaluation import QUANTILE_PROBABILITIES, Evaluation, EvaluationOptions, EvaluationSummary, FitSummary
from raterlens.evaluation.circumstances import describe_circumstances
from raterlens.evaluation.comparisons import compare_with_similar, find_last_runs
from raterlens.evaluation.messages import ScaleNote
from raterlens.evaluation.planning import ScalePlan
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.scale_scores import ScaleScores
from raterlens.evaluation.scales import choose_lead_scale
from raterlens.evaluation.tables import ScaleResult, write_tables
from raterlens.evaluation.window import Window
from raterlens.publication import (
    EarlierRelease,
    ReleaseSource,
    TermGate,
    TermReleaseFile,
    build_term_release_file,
)
from tests.evaluation.faculty import ITEMS, MAPPING_FIELDS, TERMS, read_sheets, simulate_faculty

PRIOR_RATING_COUNT = 3  # the weight of the scale's mean in an adjusted score
TABLE_NAMES = ("offerings", "offering_scores", "teacher_scores", "circumstance_parts", "adjusted_quantiles")
LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
_RELEASE_NUMBERS = count()


def _shrink_means(raw_means, rating_counts, prior_mean):
    raw_means, counts = np.asarray(raw_means, float), np.asarray(rating_counts, float)
    mean = (raw_means * counts + prior_mean * PRIOR_RATING_COUNT) / (counts + PRIOR_RATING_COUNT)
    half_width = 1.2 / np.sqrt(counts + PRIOR_RATING_COUNT)
    return mean, mean - half_width, mean + half_width


def _build_stub_scores(data, removed):
    current, totals = data.scored_blocks, data.teacher_totals
    raw_means = data.compute_raw_means(current)
    prior_mean = raw_means.mean()
    mean, lower, upper = _shrink_means(raw_means, current["ratings"], prior_mean)
    blocks, earlier = find_last_runs(data)
    previous = np.full((3, len(current)), np.nan)
    previous[:, earlier["row"]] = _shrink_means(data.compute_raw_means(earlier), earlier["ratings"], prior_mean)
    blocks[["previous_mean", "previous_lower", "previous_upper"]] = previous.T
    blocks = blocks.assign(adjusted_mean=mean, adjusted_lower=lower, adjusted_upper=upper, which_questions=0.0)
    groups, group_means = compare_with_similar(data, mean[:, None])
    blocks = blocks.join(groups).assign(similar_mean=group_means[:, 0])
    blocks["circumstances"] = (mean - raw_means) / 2 * bool(removed)
    for name, reference, factor in (("similar", prior_mean, 1.1), ("previous", previous[0], 1.4)):
        for suffix, sign in (("", 0), ("_lower", -1), ("_upper", 1)):
            blocks[f"{name}_difference{suffix}"] = mean - reference + sign * factor * (upper - mean)
    scores = _shrink_means(totals["answer_sum"] / totals["answer_count"], totals["ratings"], prior_mean)
    teachers = pd.DataFrame(dict(zip(("adjusted_mean", "adjusted_lower", "adjusted_upper"), scores, strict=True)))
    deviates = norm.ppf(np.clip(QUANTILE_PROBABILITIES, 1e-4, 1 - 1e-4)) / norm.ppf(0.95)
    summary = FitSummary(
        reliability=0.8,
        long_run_reliability=0.8,
        offering_reliability=0.8,
        adjusted_mean=prior_mean,
        standard_deviations={},
        circumstance_effects=[],
    )
    parts = pd.DataFrame({name: blocks["circumstances"] / len(removed) for name in removed})
    return ScaleScores(summary, blocks, teachers, parts, mean[:, None] + (upper - mean)[:, None] * deviates)


def build_stub_evaluation(data, **options) -> Evaluation:
    """Return the evaluation of the `EvaluationData` in memory, with real raw figures. `options` are its options."""
    window, results = Window.select(data, EvaluationOptions(**options)), []
    removed = list(window.options.removed_circumstances)
    for scale in window.scales:
        scale_data = ScaleData.select(window, scale)
        scores = None if scale_data.scored_blocks.empty else _build_stub_scores(scale_data, removed)
        plan = ScalePlan(key=scale.name, scale=scale, removed_circumstances=removed)
        results.append(ScaleResult(scale_data, plan, scores))
    with TemporaryDirectory() as directory:
        write_tables(results, Path(directory))
        evaluation = Evaluation(Path(directory))
        for name in TABLE_NAMES:
            getattr(evaluation, name)
    scales = [_summarize_scale(result, ScaleNote(code="evaluation_no_fit"), [], {}) for result in results]
    evaluation.ratings = window.ratings
    evaluation.summary = EvaluationSummary(
        options=window.options,
        terms=window.terms,
        circumstances=describe_circumstances(window.options.removed_circumstances, window.data),
        questions=window.data.questions,
        scales=[scale.model_copy(update={"failure": None, "removed_circumstances": removed}) for scale in scales],
        lead_scale=choose_lead_scale(scales).name,
        ratings_sha256="",
        versions={},
    )
    return evaluation


@dataclass
class SimulatedTermRelease:
    key: str
    gate: TermGate
    file: TermReleaseFile

    @property
    def disclosures(self):
        return self.file.read_disclosures(self.file.target_departments)

    @property
    def teachers(self):
        return {teacher.name: teacher for teacher in self.file.read_targets(self.file.target_departments)}

    @property
    def reports(self):
        """The course reports by (target, course)."""
        return {(each.target, each.course): each for teacher in self.teachers.values() for each in teacher.offerings}


def release_term(directory, evaluation, *earlier, is_same_dataset=True, **arguments) -> SimulatedTermRelease:
    """Release `evaluation` into `directory`, after the simulated releases `earlier`. `arguments` go to `TermGate`."""
    releases = [EarlierRelease(each.key, each.disclosures, is_same_dataset) for each in earlier]
    gate, key = TermGate(evaluation, releases, **arguments), f"term-{next(_RELEASE_NUMBERS)}"
    path = directory / f"{key}.zip"
    path.write_bytes(build_term_release_file(gate, ReleaseSource("Course evaluation")))
    return SimulatedTermRelease(key, gate, TermReleaseFile(path))


@cache
def build_example_data(low_is_best=False):
    """Return three terms of 24 teachers with all kinds of question.

    In the last term, T000 and T001 teach C048 together. T004 has C100 with 3 sheets, and T005 has C101 with 6 sheets
    that all give the worst answers. T006 has taken C102 over from T007.
    """
    rng, sheets = np.random.default_rng(1), simulate_faculty().sheets
    template = sheets[sheets["course"] == "C048"].drop_duplicates("sheet").head(8)
    added = [
        template.head(3).assign(teacher="T004", course="C100", term=TERMS[2]),
        template.head(6).assign(teacher="T005", course="C101", term=TERMS[2], size=40, **dict.fromkeys(ITEMS, 1)),
        template.assign(teacher="T007", course="C102", term=TERMS[1]),
        template.assign(teacher="T006", course="C102", term=TERMS[2]),
    ]
    sheets = pd.concat([sheets, *added], ignore_index=True)
    codes = sheets.groupby(["term", "course", "sheet"]).ngroup()
    sheets["pace"] = rng.choice([1, 2, 3, 4, 5], codes.max() + 1, p=[0.05, 0.15, 0.45, 0.25, 0.1])[codes]
    sheets["hours"] = rng.integers(1, 12, codes.max() + 1)[codes]
    sheets["attendance"] = rng.choice(["On campus", "Online"], codes.max() + 1)[codes]
    sheets["title"] = "Introduction to topic " + sheets["course"].str[1:]
    sheets["programme"] = np.where(sheets["department"] == "D0", "BSc Psychology", "MSc Statistics")
    sheets[ITEMS] = 6 - sheets[ITEMS] if low_is_best else sheets[ITEMS]
    labels = LABELS[::-1] if low_is_best else LABELS
    questions = {
        name: {"text": f"The course is rated well on '{name}'.", "labels": labels}
        | MAPPING_FIELDS["questions"].get(name, {})
        for name in ITEMS
    } | {
        "interest": {"about": "course", "kind": "background", "text": "My prior interest was high."},
        "pace": {"about": "course", "kind": "bipolar", "labels": ["Too slow", "", "Just right", "", "Too fast"]},
        "hours": {"about": "course", "kind": "number", "text": "Workload in hours per week"},
        "attendance": {"about": "course", "kind": "choice", "text": "How did you attend?"},
    }
    roles = {"course_title": "title", "programme": "programme"}
    return read_sheets(sheets, questions=questions, low_is_best=low_is_best, **roles)


def write_term_release(path, low_is_best=False, term=None) -> TermReleaseFile:
    """Write the release of `term`, by default the last, of `build_example_data` to `path`."""
    data = build_example_data(low_is_best)
    evaluation = build_stub_evaluation(data, term=term, removed_circumstances=("enrolment",))
    path.write_bytes(build_term_release_file(TermGate(evaluation), ReleaseSource("Course evaluation")))
    return TermReleaseFile(path)
