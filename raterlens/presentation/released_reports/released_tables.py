"""A release as export tables in the current language. A withheld row has its reason and no number."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, get_args

import pandas as pd

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.released_reports import coverage
from raterlens.presentation.released_reports.adjustment import describe_released_steps, get_adjustment_steps
from raterlens.presentation.released_reports.group_report import sort_by_display_name
from raterlens.presentation.released_reports.released_answers import (
    describe_unfavourable_groups,
    get_questionnaire_numbers,
    to_questionnaire_mean,
)
from raterlens.presentation.released_reports.released_parts import format_group_name, has_bounds
from raterlens.presentation.released_reports.sentences import (
    describe_bounds,
    describe_reversed_items,
    describe_scale,
    describe_withholding,
    format_standing,
    get_scale_ends,
    list_caveats,
)
from raterlens.presentation.wording.differences import format_difference
from raterlens.publication.contents import (
    Bounds,
    ExactDistribution,
    GroupReport,
    Interval,
    ItemResult,
    OfferingKey,
    PartScore,
    RawMean,
    ReleasedItem,
    ReleaseMetadata,
    Score,
    TargetReport,
    Withheld,
    WithholdingReason,
)

ExportRow = dict[str, Any]


def build_released_tables(
    metadata: ReleaseMetadata, targets: Iterable[TargetReport], departments: Sequence[GroupReport]
) -> dict[str, pd.DataFrame]:
    """Build the spreadsheet export of a release.

    Parameters
    ----------
    metadata
        The release's settings and item scales.
    targets, departments
        The reports to include.

    Returns
    -------
    dict of str to pandas.DataFrame
        The non-empty tables by translated name, with translated column headers.
    """
    targets = sort_by_display_name(targets)
    item_scales = {item_scale.name: item_scale for item_scale in metadata.questions}
    has_names = any(target.display_name != target.name for target in targets)
    overall, items, courses, terms = [], [], [], []
    for target in targets:
        identifiers = {"target": target.name, "name": target.display_name if has_names else None}
        covered = _flatten_coverage(coverage.get_raw_mean_terms(metadata, target), target.left_out, target.stands_since)
        details: ExportRow = {"adjusted_terms": "; ".join(coverage.get_adjusted_terms(metadata, target)) or None}
        if isinstance(target.result, Score):
            details |= get_adjustment_steps(metadata, target.result)
        score = _flatten_score(metadata, target.result, covered | details)
        overall.append(identifiers | {"department": target.department} | score)
        items += [identifiers | _flatten_item(item_scales[item.name], item, covered) for item in target.items]
        for part in target.courses:
            course_terms = coverage.get_course_terms(metadata, target, part)
            covered = _flatten_coverage(
                course_terms, coverage.get_course_exclusions(target, part), part.stands_since or target.stands_since
            )
            courses.append(identifiers | {"course": part.name} | _flatten_score(metadata, part.result, covered))
        for part in coverage.get_term_parts(metadata, target):
            covered = _flatten_coverage(
                [], coverage.get_term_exclusions(target, part), part.stands_since or target.stands_since
            )
            terms.append(identifiers | {"term": part.name} | _flatten_score(metadata, part.result, covered))
    groups = [
        {"department": group.name}
        | _flatten_score(metadata, group.result, _flatten_coverage(coverage.get_group_terms(group, targets)))
        for group in departments
    ]
    tables = {
        _("scores"): overall,
        _("items"): items,
        _("courses"): courses,
        _("terms"): terms,
        _("departments"): groups,
    }
    notes = _list_notes(metadata, targets, [row for rows in tables.values() for row in rows])
    tables[_("notes")] = [{"note": note} for note in notes]
    return {name: _build_table(rows, _get_headings(metadata)) for name, rows in tables.items() if rows}


def _list_notes(metadata: ReleaseMetadata, targets: list[TargetReport], rows: list[ExportRow]) -> list[str]:
    """Return the rows of the notes table, including an explanation of each withholding reason in `rows`."""
    notes = [describe_scale(metadata)]
    notes.append(
        _("Differences and steps are on the questionnaire's scale: a negative one is for the better.")
        if metadata.low_is_best
        else _("Differences and steps are on the questionnaire's scale: a positive one is for the better.")
    )
    if reversed_names := [item_scale.name for item_scale in metadata.questions if item_scale.reversed]:
        notes.append(f"{', '.join(reversed_names)} \N{EN DASH} {describe_reversed_items()}")
    if any(map(has_bounds, targets)):
        notes.append(describe_bounds(has_charts=False))
    reasons = {row.get("withheld") for row in rows}
    explained_reasons = [
        f"{reason} \N{EN DASH} {describe_withholding(reason, metadata.minimum_raters, metadata.words)}"
        for reason in get_args(WithholdingReason)
        if reason in reasons
    ]
    return [*notes, *list_caveats(metadata), *explained_reasons]


def _flatten_coverage(
    terms: list[str], left_out: Sequence[OfferingKey] = (), stands_since: datetime | None = None
) -> ExportRow:
    notice = coverage.describe_retained_figures(stands_since) if stands_since else None
    offerings = "; ".join(map(coverage.format_offering, left_out))
    return {"covered_terms": "; ".join(terms) or None, "left_out": offerings or None, "correction": notice}


def _flatten_number(key: str, value: RawMean | Interval | None) -> ExportRow:
    """Return `value` as columns. Bounds get separate columns, so that a column of means stays numeric."""
    if isinstance(value, Bounds | Interval):
        return {f"{key}_{field}": number for field, number in value}
    return {key: value}


def _flatten_score(metadata: ReleaseMetadata, score: Score | PartScore | Withheld, details: ExportRow) -> ExportRow:
    if isinstance(score, Withheld):
        return dict(score)
    row = details | {"ratings": score.ratings, "response_rate": score.response_rate}
    row |= _flatten_number("raw_mean", score.raw_mean) | _flatten_number("adjusted", score.adjusted)
    if isinstance(score, Score) and (comparison := score.comparison):
        row |= _flatten_number("difference", comparison.difference) | {
            "comparison_group": format_group_name(comparison),
            "comparison_mean": comparison.mean,
            "difference_in_words": format_difference(comparison.difference.value, metadata.direction),
            "comparison_standing": format_standing(comparison.standing),
        }
    return row | {"best_answer": get_scale_ends(metadata)[-1]}


def _flatten_item(item_scale: ReleasedItem, item: ItemResult, details: ExportRow) -> ExportRow:
    result, numbers = item.result, get_questionnaire_numbers(item_scale)
    if isinstance(result, Withheld):
        return {"item": item.name} | dict(result)
    row = details | {"item": item.name, "best_answer": numbers[-1]}
    row |= _flatten_number("mean", to_questionnaire_mean(item_scale, result.mean))
    row |= _flatten_number("group_mean", to_questionnaire_mean(item_scale, result.group_mean))
    if isinstance(result, ExactDistribution):
        return row | {f"count_{value}": count for value, count in zip(numbers, result.counts, strict=True)}
    if result.other_counts:
        row |= {f"other_{value}": count for value, count in zip(numbers, result.other_counts, strict=True)}
    return row | {"answers": result.answers, "note": describe_unfavourable_groups(result)}


def _build_table(rows: list[ExportRow], headings: dict[str, str]) -> pd.DataFrame:
    """Return `rows` without the empty columns, ordered and renamed by `headings`."""
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    return table[sorted(table.columns, key=list(headings).index)].rename(columns=headings)


def _get_headings(metadata: ReleaseMetadata) -> dict[str, str]:
    """Return the translated header of every column key, in column order."""
    level = format_percent(metadata.interval)
    scores = sorted({score for item_scale in metadata.questions for score in item_scale.scores})

    def build_bound_headings(key: str, title: str) -> dict[str, str]:
        lower, upper = _("{mean}, at least").format(mean=title), _("{mean}, at most").format(mean=title)
        return {key: title, f"{key}_lower": lower, f"{key}_upper": upper}

    return {
        "target": capitalize_first_letter(metadata.words.target),
        "name": _("Name"),
        "department": _("Department"),
        "item": _("Item"),
        "course": _("Course"),
        "term": _("Term"),
        "ratings": _("Ratings"),
        "response_rate": _("Response rate"),
        **build_bound_headings("raw_mean", _("Raw mean")),
        "adjusted_value": _("Adjusted score"),
        "adjusted_lower": _("{level} interval from").format(level=level),
        "adjusted_upper": _("{level} interval to").format(level=level),
        **{step: text.title for step, text in describe_released_steps(metadata).items()},
        "comparison_group": _("Compared with"),
        "comparison_mean": _("Mean of that group"),
        "difference_value": _("Difference"),
        "difference_lower": _("Difference from"),
        "difference_upper": _("Difference to"),
        "comparison_standing": _("Comparison"),
        "difference_in_words": _("Difference in words"),
        **build_bound_headings("mean", _("Mean")),
        **build_bound_headings("group_mean", _("Mean of the group compared with")),
        **{f"count_{score}": _("Answers of {score}").format(score=format_number(score)) for score in scores},
        "answers": _("Answers"),
        **{f"other_{score}": _("Other answers of {score}").format(score=format_number(score)) for score in scores},
        "best_answer": _("Best answer"),
        "covered_terms": _("Terms covered"),
        "adjusted_terms": _("Terms of the adjusted score"),
        "left_out": _("Left out of the raw figures"),
        "correction": _("Correction"),
        "note": _("Remark"),
        "withheld": _("Withheld"),
    }
