"""Per-rating covariates and enrolment, and checks on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.covariates.covariate_columns import BackgroundColumn, convert_to_levels
from raterlens.data.layout.item_cells import AnswerLayout
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog, ImportProblem, quote_text
from raterlens.data.ratings import Covariate, Ratings
from raterlens.data.table import combine_codes, find_first_rows
from raterlens.language import _
from raterlens.number_formats import format_number

# With fewer raters, a numeric attribute such as years of experience is often unique by chance.
MIN_ID_VALUE_COUNT = 20


def read_covariates_and_enrolment(
    rows: Rows, layout: AnswerLayout, unscored: Sequence[Covariate], mapping: Mapping, log: ImportLog
) -> tuple[list[Covariate], Floats | None]:
    """Return the covariates and the enrolment, with one value per rating.

    A covariate that is also one of the `unscored` questions has that question's values.
    """
    questions = {normalize_name(question.name): question for question in unscored}

    def get_rating_values(covariate: Covariate) -> Floats:
        return reduce_to_ratings(covariate, rows, layout.rating_indices, len(layout.first_row_indices), log)

    def read_covariate(name: str) -> Covariate:
        if question := questions.get(normalize_name(name)):
            is_categorical = normalize_name(name) in map(normalize_name, mapping.categorical)
            return replace(convert_to_levels(question) if is_categorical else question, name=name)
        covariate = BackgroundColumn(name, rows, mapping, log).read_covariate()
        return replace(covariate, values=get_rating_values(covariate))

    covariates = list(map(read_covariate, mapping.covariate_columns))
    if not (name := mapping.enrolment):
        return covariates, None
    return covariates, get_rating_values(Covariate(name, BackgroundColumn(name, rows, mapping, log).read_enrolments()))


def reduce_to_ratings(
    covariate: Covariate, rows: Rows, rating_indices: Ints | slice, rating_count: int, log: ImportLog
) -> Floats:
    """Reduce the values of `covariate`, one per row, to one per rating, and log conflicts.

    `rating_indices` holds each row's rating, or is a slice if rows are ratings. A long file may fill only one row.
    """
    values = covariate.values
    if isinstance(rating_indices, slice):
        return values
    observed_rows = np.flatnonzero(~np.isnan(values))[::-1]
    first_values = np.full(rating_count, np.nan)
    first_values[rating_indices[observed_rows]] = values[observed_rows]
    if (is_conflict := ~np.isnan(values) & (values != first_values[rating_indices])).any():
        message = _("The rows of one rating differ in this column")
        remedy = _("Give it one value per rating, or map the column that tells the ratings apart.")
        cells = rows.get_cells(covariate.name, is_conflict)
        log.problems.append(ImportProblem(message=message, remedy=remedy).with_cells(cells))
    return first_values


def check_enrolment(ratings: Ratings, log: ImportLog) -> None:
    """Log a warning if a target has more ratings in one course, term, occasion and source than its enrolment."""
    if ratings.enrolment is None:
        return
    roles = ("target", "course", "term", "occasion", "source")
    group_codes = combine_codes([facet.codes for role, facet in ratings.facets.items() if role in roles])
    if excess_count := len(np.unique(group_codes[np.bincount(group_codes)[group_codes] > ratings.enrolment])):
        log.add_warning(
            lambda: _(
                "Courses with more ratings than their enrolment: {count}. Check the enrolment, and that the "
                "course and the term are mapped."
            ).format(count=format_number(excess_count))
        )


def find_identifying_covariates(ratings: Ratings) -> list[ImportProblem]:
    """Return a problem for each integer covariate or unscored question that identifies the raters.

    Such a column, e.g. a matriculation number, would defeat the pseudonymization of rater ids.
    """
    if ratings.rater is None:
        return []
    problems = []
    for covariate in {entry.name: entry for entry in (*ratings.covariates, *ratings.unscored)}.values():
        is_observed = ~np.isnan(covariate.values)
        values, raters = covariate.values[is_observed], ratings.rater.codes[is_observed]
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) < MIN_ID_VALUE_COUNT or (distinct % 1).any():
            continue
        if len(find_first_rows(combine_codes([raters, codes]))) == len(distinct) == len(np.unique(raters)):
            message = _("The covariate {name} has a value of its own for every rater, as an id has")
            remedy = _("Leave it out or group its values, so that the raters stay confidential.")
            problems.append(ImportProblem(message=message.format(name=quote_text(covariate.name)), remedy=remedy))
    return problems
