"""The stored results of an evaluation."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import find_offerings
from raterlens.data.storage import load_ratings
from raterlens.errors import InputError
from raterlens.evaluation.minimum import blank_small_cells
from raterlens.evaluation.summary import EvaluationSummary
from raterlens.evaluation.table_files import load_table
from raterlens.formats import read_stored_json
from raterlens.language import _
from raterlens.tables import encode_csv

EVALUATION_DIRECTORY_NAME = "evaluation"  # within the output directory
SUMMARY_NAME, RATINGS_NAME, COMMENTS_NAME = "evaluation.json", "ratings.zip", "comments.json"
EVALUATION_EXPORTS = ("teacher_scores.csv", "course_scores.csv")
QUANTILES_NAME = "adjusted_quantiles.npy"
QUANTILE_PROBABILITIES = np.linspace(0, 1, 101)
FEW_RATERS = "few_raters"  # the value of `withheld`


class TermComments(BaseModel):
    format_version: Literal[1] = 1
    comments: list[Comment]


class Evaluation:
    """The stored results of an evaluation, which are read on first use. They are for the office, and not released.

    In the tables, a missing number is NaN and a missing text is None. Means are in the questionnaire's numbers, and
    differences keep its direction. `score`, `lower` and `upper` are latent, and higher is better.

    Parameters
    ----------
    directory
        The output directory of the report step.
    ratings_path
        The ratings of the window; by default those in `directory`.
    """

    def __init__(self, directory: Path, ratings_path: Path | None = None) -> None:
        self.directory = directory
        self.ratings_path = ratings_path or directory / RATINGS_NAME

    @cached_property
    def summary(self) -> EvaluationSummary:
        return read_stored_json(EvaluationSummary, self.directory / SUMMARY_NAME)

    @cached_property
    def offerings(self) -> pd.DataFrame:
        """A row per offering of the window, including those below the minimum.

        The columns are `offering` (the row's index), `term`, `course`, `title`, `course_type`, `programmes` (a tuple),
        `department`, `targets` (a tuple of labels), `enrolment` and `sheets`.
        """
        return load_table(self.directory / "offerings.zip")

    @cached_property
    def offering_scores(self) -> pd.DataFrame:
        """A row per offering of the evaluated term, teacher, and scale that one of its sheets answers.

        - `offering`, `target`, `course`, `term`, `scale`.
        - `withheld`: None, or `FEW_RATERS`, in which case all numbers but `offering` are NaN.
        - `ratings`, `raw_mean`, `adjusted_mean`, `adjusted_lower`, `adjusted_upper`, `score`, `lower`, `upper`.
        - `team_part`: None for a single teacher. In a team, "block" if the figure is of the teacher's own block,
          "course" if it is of the course questions and so repeated for each teacher, or "block_and_course".
        - `is_inseparable`: whether the data cannot separate the teacher from the course.
        - `circumstances`, `which_questions` and `pooling`, which sum to `adjusted_mean - raw_mean`. `which_questions`
          is due to questions of the scale that the offering lacks. `pooling` is due to the number of answers, and to
          what other terms and courses say.
        - `similar_group` ("type_and_department", "course_type", "department", "institution", or None without a
          comparison; older evaluations have "type" and "all"),
          `similar_is_widened`, `similar_teachers`, `similar_offerings` and `similar_mean`, which omits the teacher's
          own results. A release applies the same rule, but widens a group that would reveal a few teachers' results.
        - `previous_term` (None without an earlier run), `previous_targets` (a tuple), `previous_is_own`,
          `previous_mean`, `previous_lower` and `previous_upper`. Unless `previous_is_own`, they are a colleague's.
        - For both comparisons: `<name>_difference`, `<name>_difference_lower`, `<name>_difference_upper`, and
          `p_above_<name>`, the probability of being better.
        """
        return load_table(self.directory / "offering_scores.zip")

    @cached_property
    def teacher_scores(self) -> pd.DataFrame:
        """A row per teacher, scale and term of the window with a figure, and a long-run row whose `term` is None.

        The columns are `target`, `term`, `scale`, `ratings`, `raw_mean`, `adjusted_mean`, `adjusted_lower`,
        `adjusted_upper`, `score`, `lower`, `upper`, `offerings` (a count) and `is_inseparable`. All adjusted means are
        at the evaluated term's level, so they form a trend. A team's course questions count for no teacher.
        """
        return load_table(self.directory / "teacher_scores.zip")

    @cached_property
    def circumstance_parts(self) -> pd.DataFrame:
        """The split of `circumstances`, with the columns `offering`, `target`, `scale`, `circumstance` and `part`."""
        return load_table(self.directory / "circumstance_parts.zip")

    @cached_property
    def adjusted_quantiles(self) -> Floats:
        """The adjusted means' quantiles at `QUANTILE_PROBABILITIES`, shape (row of `offering_scores`, quantile)."""
        return np.asarray(np.load(self.directory / QUANTILES_NAME, allow_pickle=False))

    @cached_property
    def ratings(self) -> Ratings:
        """All ratings of the window, including the answers in cells below the minimum."""
        return load_ratings(self.ratings_path)

    @cached_property
    def offering_codes(self) -> Ints:
        """The `offering` of each of `ratings`."""
        return find_offerings(self.ratings).codes

    @cached_property
    def blanked_ratings(self) -> Ratings:
        """The rows of `ratings`, without the answers in cells below the minimum. All figures are based on these."""
        return blank_small_cells(self.ratings, self.offering_codes, self.summary.options.effective_minimum)

    @cached_property
    def comments(self) -> list[Comment]:
        """All comments of the evaluated term that were passed to `evaluate`; the server keeps its own."""
        path = self.directory / COMMENTS_NAME
        return read_stored_json(TermComments, path).comments if path.exists() else []

    def compute_probability_worse(self, level: float | None = None) -> Floats:
        """Return, per row of `offering_scores`, the probability that the adjusted mean is worse than `level`.

        `level` is in the questionnaire's numbers; by default each scale's midpoint. The result is NaN for a row
        without an adjusted mean.
        """
        scales = self.offering_scores["scale"]
        levels = scales.map({scale.name: scale.midpoint if level is None else level for scale in self.summary.scales})
        directions = scales.map({scale.name: scale.direction for scale in self.summary.scales})
        below = compute_probability_below(self.adjusted_quantiles, levels.to_numpy(float))
        return np.where(directions > 0, below, 1 - below)

    def read_file(self, name: str) -> bytes:
        """Return the CSV file `name`, one of `EVALUATION_EXPORTS`, or raise KeyError."""
        if name not in EVALUATION_EXPORTS:
            raise KeyError(name)
        if name == "teacher_scores.csv":
            terms = self.teacher_scores["term"]
            table = self.teacher_scores[terms.isna() | (terms == self.summary.term)]
        else:
            table = self.offering_scores.drop(columns=["offering", "previous_targets"])
        texts = {
            str(name): column.fillna("").astype("category") for name, column in table.select_dtypes(object).items()
        }
        return encode_csv(table.assign(**texts))

    def export_files(self, output_directory: Path) -> None:
        """Write `EVALUATION_EXPORTS`, which cover the evaluated term and the long run."""
        for name in EVALUATION_EXPORTS:
            (output_directory / name).write_bytes(self.read_file(name))


def compute_probability_below(quantiles: Floats, levels: Floats) -> Floats:
    """Interpolate each row's distribution function at its level, from `quantiles` at `QUANTILE_PROBABILITIES`."""
    rows, step_count = np.arange(len(quantiles)), quantiles.shape[1] - 1
    indices = np.clip(np.sum(quantiles < levels[:, None], axis=1) - 1, 0, step_count - 1)
    lower, upper = quantiles[rows, indices], quantiles[rows, indices + 1]
    return np.asarray((indices + np.clip((levels - lower) / np.maximum(upper - lower, 1e-12), 0, 1)) / step_count)


def save_comments(comments: list[Comment], directory: Path) -> None:
    """Write `comments`, if there are any, so that the `Evaluation` in `directory` reads them."""
    if comments:
        text = TermComments.model_construct(comments=comments).model_dump_json()
        (directory / COMMENTS_NAME).write_text(text, encoding="utf-8")


def is_evaluation_directory(directory: Path | str) -> bool:
    """Return whether `directory` is an output directory of `evaluate`."""
    return Path(directory, EVALUATION_DIRECTORY_NAME, SUMMARY_NAME).is_file()


def open_evaluation(directory: Path | str) -> Evaluation:
    """Open the results in an output directory of `evaluate`.

    Parameters
    ----------
    directory
        The `out` of `evaluate`.

    Returns
    -------
    Evaluation
        The stored results.

    Raises
    ------
    InputError
        If `directory` holds no evaluation.
    """
    if not is_evaluation_directory(directory):
        raise InputError(_("{directory} holds no evaluation.").format(directory=directory))
    return Evaluation(Path(directory, EVALUATION_DIRECTORY_NAME))
