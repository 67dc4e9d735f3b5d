"""Detection of aggregated tables (counts or means), which would yield plausible but wrong scores if imported."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.cells import parse_number
from raterlens.data.lexicon.answer_labels import find_label_scale, parse_coded_answer
from raterlens.data.lexicon.role_names import ROLE_NAMES, get_role_pattern, match_names, normalize_words
from raterlens.data.problems import ImportFailed, build_import_error, format_list
from raterlens.data.table import Column, combine_codes
from raterlens.language import _

_COUNT_WORDS = (
    r"n|counts?|freq|frequency|percent(age)?|pct|votes|responses|respondents"
    r"|anzahl|häufigkeit(en)?|prozent|anteil|nennungen|stimmen|rücklauf|bögen"
)
_COUNT_NAME = re.compile(
    rf"((response|answer|absolute|relative|total) )?({_COUNT_WORDS})"
    rf"|(number of|no of|n|anzahl) ({_COUNT_WORDS}|students|answers|ratings|antworten|bewertungen)"
)
_MEAN_WORDS = r"means?|average|avg|median|mittelwert|mw|durchschnitt"
_MEAN_NAME = re.compile(rf"({_MEAN_WORDS})( \w+){{0,2}}|.* ({_MEAN_WORDS})")
_COUNT_AFFIX = re.compile(r"^(n|anzahl|count|percent|prozent)[\W_]|[\W_](n|count)\)?$", re.IGNORECASE)
_NUMBERED_CATEGORY = re.compile(r"(?P<stem>.*?) ?(?P<number>\d{1,2})( stars?| sterne?)?")
MIN_ROW_COUNT = 3
MIN_CATEGORY_COLUMNS = 3
# Among this many groups of at least three sheets, some answer is almost certain to repeat within a group.
MIN_GROUPS_WITHOUT_REPEATS = 8
MIN_FRACTION_SHARE = 0.3


@dataclass(frozen=True)
class Aggregate:
    kind: Literal["counts", "averages"]
    columns: list[str]  # the columns that indicate the aggregation

    def to_import_error(self) -> ImportFailed:
        if self.kind == "counts":
            message = _("The table holds counts of answers (in {columns}), not answer sheets")
        else:
            message = _("The table holds averages (in {columns}), not answer sheets")
        remedy = _("Export the raw data, with a row per answer sheet or per single answer.")
        return build_import_error(message.format(columns=format_list(self.columns)), remedy)


def find_aggregate(columns: dict[str, Column], ids: list[str], answers: list[str]) -> Aggregate | None:
    """Return the kind of aggregation that the leading rows in `columns` indicate, or None for raw data.

    `ids` and `answers` name the mapped columns. Unmapped columns that are named like a role also count as ids,
    because a table may have one row per course although only the teacher is mapped.
    """
    unmapped = [name for name in columns if name not in answers]
    columns_by_role = {role: match_names(get_role_pattern(role), unmapped) for role in ROLE_NAMES}
    columns_by_role["item_column"] = match_names(get_role_pattern("item_column"), columns)
    # Counts and question numbers resemble answers, so they may have been mapped as items.
    answers = [name for name in answers if name not in columns_by_role["item_column"]]
    answers = answers or columns_by_role["score_column"]
    answers = [name for name in answers if not is_count_name(name)] or answers
    if not ids or not answers or len(columns[ids[0]].codes) < MIN_ROW_COUNT:
        return None
    if any(not is_count_name(name) for name in columns_by_role["rater"]):
        return None
    roles = ("course", "occasion", "term", "source", "item_column")
    ids = list(dict.fromkeys([*ids, *(name for role in roles for name in columns_by_role[role])]))
    other_columns = [name for name in columns if name not in (*ids, *answers)]
    numbers = {
        name: values for name in (*answers, *other_columns) if (values := _read_counts(columns[name])) is not None
    }
    counts = {
        name: numbers[name] for name in other_columns if name in numbers and not is_sequence_number(numbers[name])
    }
    size_columns = [name for name in counts if is_count_name(name)]

    def compute_group_codes(names: list[str]) -> Ints:
        return combine_codes([columns[name].codes for name in names])

    has_row_per_id = _has_unique_codes(compute_group_codes(ids))
    # An unmapped title column may distinguish courses, but a timestamp column equally distinguishes raw sheets.
    if has_row_per_id or _has_unique_codes(
        compute_group_codes([*ids, *(name for name in other_columns if name not in numbers)])
    ):
        if categories := _find_category_columns(numbers, answers, size_columns, has_row_per_id):
            return Aggregate("counts", categories)
        if means := [name for name in answers if _is_mean_column(name, columns[name], has_row_per_id)]:
            return Aggregate("averages", means)
    if has_row_per_id:
        # One row per course with a response count is an aggregate, even if its means are rounded to integers.
        return Aggregate("averages", answers) if any(np.nanmedian(counts[n]) > 1 for n in size_columns) else None
    if all(map(is_count_name, answers)):
        return Aggregate("counts", answers)

    # Frequency tables: one row per answer or answer pattern, with its count.
    repeating_columns = [n for n in other_columns if 2 * np.count_nonzero(columns[n].counts) <= len(columns[n].codes)]
    additional_ids = [name for name in repeating_columns if name not in size_columns]
    is_enumerated = (
        len(answers) == 1 and (np.bincount(compute_group_codes(ids)) >= 3).sum() >= MIN_GROUPS_WITHOUT_REPEATS
    )
    for name in counts if is_enumerated else size_columns:
        for key in (ids, [*ids, *additional_ids]) if name in size_columns else (ids,):
            if compute_group_codes([*key, name]).max() > compute_group_codes(key).max() and _has_unique_codes(
                compute_group_codes([*key, *answers])
            ):
                return Aggregate("counts", [name])
    return None


def _find_category_columns(
    numbers: dict[str, Floats], answers: list[str], size_columns: list[str], has_row_per_id: bool
) -> list[str]:
    """Return the columns that hold one frequency per category, or [] if there are none.

    They are named like "Agree", "Q1 - Agree", "4" or "n_4", or like "Q1_4" if each row sums to a sample size or
    100.
    """
    families: dict[str | None, list[str]] = defaultdict(list)  # by stem; None for labels
    for name in numbers:
        words = normalize_words(_COUNT_AFFIX.sub("", name)).split()
        labels = [" ".join(words[start:]) for start in range(3)]
        labels += [coded.label] if (coded := parse_coded_answer(name)) else []
        if any(label and find_label_scale([label]) is not None for label in labels):
            families[None].append(name)
        elif match := _NUMBERED_CATEGORY.fullmatch(normalize_words(name)):
            families[match["stem"]].append(name)
    families = {stem: names for stem, names in families.items() if len(names) >= MIN_CATEGORY_COLUMNS}
    totals = {stem: np.nansum([numbers[name] for name in names], axis=0) for stem, names in families.items()}
    for stem, names in families.items():
        expected_sums: list[Floats | int] = [100, *(numbers[name] for name in size_columns)]
        expected_sums += [totals[other] for other in totals if other != stem]
        is_named = stem is None or is_count_name(stem) or (not stem and has_row_per_id)
        if set(names) & set(answers) and (
            is_named or any(np.allclose(totals[stem], expected) for expected in expected_sums)
        ):
            return names
    return []


def is_count_name(name: str) -> bool:
    return name in ("%", "#") or _COUNT_NAME.fullmatch(normalize_words(name)) is not None


def _has_unique_codes(codes: Ints) -> bool:
    return bool(codes.max() + 1 == len(codes))


def _read_numbers(column: Column) -> Floats:
    numbers = [parse_number(re.sub(r"(?<=[.,]\d\d)\d+|%", "", text)) for text in column.values]
    return np.array(numbers, dtype=float)[column.codes]


def _read_counts(column: Column) -> Floats | None:
    """Return the values of `column` if all non-blank cells are non-negative numbers, else None."""
    numbers = _read_numbers(column)
    return numbers if (numbers >= 0).any() and ((numbers >= 0) | column.is_blank).all() else None


def is_sequence_number(values: Floats) -> bool:
    """Return whether `values` mostly increase by 1, like a sequence number that may restart in each course."""
    return len(values) > 1 and bool(np.mean(np.diff(values) == 1) >= 0.7)


def _is_mean_column(name: str, column: Column, has_row_per_id: bool) -> bool:
    """Return whether `name` or the fractional values of `column` indicate means. Half points count as categories."""
    numbers = _read_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    fraction_count = int(np.count_nonzero(2 * numbers % 1))
    is_named = has_row_per_id and len(numbers) > 0 and _MEAN_NAME.fullmatch(normalize_words(name)) is not None
    return is_named or fraction_count >= max(2, MIN_FRACTION_SHARE * len(numbers))
