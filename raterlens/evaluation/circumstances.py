"""The circumstances whose effects an evaluation can remove, and their encoding as covariates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.cells import is_blank_answer, normalize_name, parse_number
from raterlens.data.problems import format_list
from raterlens.data.ratings import Covariate, Ratings
from raterlens.data.sheets.offerings import OfferingDetails
from raterlens.errors import InputError
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.summary import CLASS_SIZE, COURSE_TYPE, Circumstance
from raterlens.language import _
from raterlens.research.reference_levels import apply_reference, sort_levels

# An attribute with more distinct numbers, and at most this share of other texts, is numeric.
MAX_NUMBERED_LEVEL_COUNT, MAX_TEXT_SHARE = 8, 0.1


def list_circumstances(data: EvaluationData) -> list[Circumstance]:
    """Return the circumstances that an evaluation of `data` can remove.

    They are the class size, the covariates, the background questions, and the offerings' attributes and type. A
    covariate that repeats the enrolment is the class size.
    """
    ratings = data.ratings
    size_names = _find_class_size_covariates(ratings)
    found = []
    if ratings.enrolment is not None or size_names:
        found.append(Circumstance(name=CLASS_SIZE, kind="class_size", text=CLASS_SIZE))
    questions = {normalize_name(name): question for name, question in data.questions.items()}
    texts = {key: question.text for key, question in questions.items()}
    for name in (covariate.name for covariate in ratings.covariates if covariate.name not in size_names):
        found.append(Circumstance(name=name, kind="covariate", text=texts.get(normalize_name(name), name)))
    for name in (each.name for each in ratings.unscored):
        if (question := questions.get(normalize_name(name))) and question.kind == "background":
            found.append(Circumstance(name=name, kind="background", text=question.text))
    for name in dict.fromkeys(name for details in data.offerings for name in details.attributes):
        found.append(Circumstance(name=name, kind="attribute", text=name))
    if any(details.course_type for details in data.offerings):
        found.append(Circumstance(name=COURSE_TYPE, kind="course_type", text=COURSE_TYPE))
    by_key: dict[str, Circumstance] = {}
    for circumstance in found:
        by_key.setdefault(normalize_name(circumstance.name), circumstance)
    return list(by_key.values())


def resolve_circumstances(names: Sequence[str], window: EvaluationData, data: EvaluationData) -> tuple[str, ...]:
    """Return the distinct circumstances that `names` denote, spelled as in `list_circumstances`.

    Raise InputError for a name that neither the `window` nor the whole `data` has.
    """
    if not names:
        return ()
    known: dict[str, str] = {}
    for source in (data, window):
        known |= {normalize_name(each.name): each.name for each in list_circumstances(source)}
        known |= dict.fromkeys(map(normalize_name, _find_class_size_covariates(source.ratings)), CLASS_SIZE)
    if unknown := [name for name in names if normalize_name(name) not in known]:
        message = _("There is no circumstance '{name}' to remove. These data have: {names}.")
        raise InputError(message.format(name=unknown[0], names=format_list(dict.fromkeys(known.values())) or _("none")))
    return tuple(dict.fromkeys(known[normalize_name(name)] for name in names))


def describe_circumstances(names: Sequence[str], data: EvaluationData) -> list[Circumstance]:
    """Return the circumstance of each of `names`, including those for which `data` has no values."""
    known = {
        CLASS_SIZE: Circumstance(name=CLASS_SIZE, kind="class_size", text=CLASS_SIZE),
        COURSE_TYPE: Circumstance(name=COURSE_TYPE, kind="course_type", text=COURSE_TYPE),
    } | {circumstance.name: circumstance for circumstance in list_circumstances(data)}
    return [known.get(name) or Circumstance(name=name, kind="covariate", text=name) for name in names]


def encode_circumstances(
    names: Sequence[str], data: EvaluationData, details: Sequence[OfferingDetails], offering_codes: Ints
) -> tuple[Covariate, ...]:
    """Return a covariate for each of `names`, which is NaN where `data` has no value.

    The class size is the base-2 logarithm of the enrolment. `offering_codes` index `details`, per rating.
    """
    ratings, covariates = data.ratings, []
    columns = {covariate.name: covariate for covariate in (*ratings.unscored, *ratings.covariates)}
    for circumstance in describe_circumstances(names, data):
        name = circumstance.name
        covariate = columns.get(name) or Covariate(name, np.full(ratings.size, np.nan))
        if circumstance.kind == "class_size":
            sizes = ratings.enrolment
            if sizes is None:
                sizes = next((columns[each] for each in _find_class_size_covariates(ratings)), covariate).values
            covariate = Covariate(name, np.log2(np.where(sizes > 0, sizes, np.nan)))
        elif circumstance.kind in ("attribute", "course_type"):
            is_type = circumstance.kind == "course_type"
            by_offering = _parse_texts(name, [d.course_type if is_type else d.attributes.get(name) for d in details])
            covariate = replace(by_offering, values=by_offering.values[offering_codes])
        covariates.append(apply_reference(covariate, sort_levels(covariate)[0]) if covariate.levels else covariate)
    return tuple(covariates)


def _find_class_size_covariates(ratings: Ratings) -> list[str]:
    """Return the numeric covariates that are named `CLASS_SIZE` or equal the enrolment."""
    return [
        covariate.name
        for covariate in ratings.covariates
        if not covariate.levels
        and (
            normalize_name(covariate.name) == CLASS_SIZE
            or (ratings.enrolment is not None and np.array_equal(covariate.values, ratings.enrolment, equal_nan=True))
        )
    ]


def _parse_texts(name: str, texts: list[str | None]) -> Covariate:
    """Return the covariate of `texts`, in which None and blank markers are missing, and case is ignored.

    It is numeric if all texts are numbers, with a decimal point or comma. If there are many distinct numbers and few
    other texts, such as "tbd", it is numeric too, and those texts are missing.
    """
    codes, spellings = pd.factorize(np.array(texts, dtype=object), sort=True)
    keys = [None if is_blank_answer(text) else normalize_name(text) for text in spellings]
    numbers = np.array([_parse_decimal(text) for text in spellings], dtype=float)
    is_number = np.isfinite(numbers)
    counts = np.bincount(codes[codes >= 0], minlength=len(keys)) * np.array([key is not None for key in keys], int)
    text_count = counts[~is_number].sum()
    if not text_count or (is_number.sum() > MAX_NUMBERED_LEVEL_COUNT and text_count <= MAX_TEXT_SHARE * counts.sum()):
        return Covariate(name, np.append(np.where(is_number, numbers, np.nan), np.nan)[codes])
    key_codes, distinct_keys = pd.factorize(np.array(keys, dtype=object), sort=True)
    labels = {keys[index]: spellings[index] for index in np.argsort(counts, kind="stable")}  # the most frequent
    values = np.append(np.where(key_codes < 0, np.nan, key_codes), np.nan)[codes]
    return Covariate(name, values, tuple(labels[key] for key in distinct_keys))


def _parse_decimal(text: str) -> float:
    """Return the number in `text`, or NaN. The point in "1.250", which `parse_number` rejects, is a decimal point."""
    number = parse_number(text)
    return float(pd.to_numeric(text, errors="coerce")) if number is None else number
