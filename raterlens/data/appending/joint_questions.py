"""Alignment of the unscored questions of two sets of ratings."""

from collections.abc import Sequence

import numpy as np

from raterlens.data.cells import normalize_name
from raterlens.data.covariates.covariate_columns import concatenate_covariates, convert_to_levels
from raterlens.data.limits import MAX_QUESTIONS
from raterlens.data.problems import build_import_error, quote_text
from raterlens.data.ratings import Covariate, Item, Ratings
from raterlens.language import _


def merge_unscored(earlier: Ratings, added: Ratings, items: Sequence[Item]) -> tuple[Covariate, ...]:
    """Concatenate the unscored answers by question name. A question that one input lacks is NaN for its ratings.

    Raise `ImportFailed` if a question is also among the merged `items`, or if there are too many questions.
    """
    before, after = ({normalize_name(entry.name): entry for entry in part.unscored} for part in (earlier, added))
    templates = before | after
    if conflicts := [item.name for item in items if normalize_name(item.name) in templates]:
        message = _("The question {name} is scored in one file and not in the other")
        raise build_import_error(message.format(name=quote_text(conflicts[0])), _("Map it in the same way in both."))
    if len(templates) + len(items) > MAX_QUESTIONS:
        message = _("A data set holds at most {limit} questions")
        raise build_import_error(message.format(limit=MAX_QUESTIONS), _("Start a new one."))
    combined = []
    for key, template in templates.items():
        first = before.get(key) or Covariate(template.name, np.full(earlier.size, np.nan))
        second = after.get(key) or Covariate(template.name, np.full(added.size, np.nan))
        # A semester may be 1 to 6 in one file, and also "7 or more" in the next.
        if first.levels or second.levels:
            first, second = convert_to_levels(first), convert_to_levels(second)
        combined.append(concatenate_covariates(first, second))
    return tuple(combined)
