"""Concatenation of the ratings of several files, and selection of a scale's items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.appending.joint_items import merge_items, recode_answers
from raterlens.data.appending.joint_questions import merge_unscored
from raterlens.data.appending.provenance import (
    apply_latest_names,
    attach_provenance,
    collect_teacher_questions,
    remove_ratings,
)
from raterlens.data.appending.recurrence import Recurrence, RecurringAnswer, RecurringOfferingsError, build_recurrence
from raterlens.data.appending.sheet_matching import match_sheets
from raterlens.data.cells import normalize_name
from raterlens.data.covariates.covariate_columns import concatenate_covariates
from raterlens.data.identifiers import build_sorted_facet, get_id_warnings
from raterlens.data.limits import MAX_COVARIATES, MAX_ITEMS, MAX_LEVELS, MAX_ROWS
from raterlens.data.notes import Note
from raterlens.data.problems import ImportLog, build_import_error, format_list, quote_text, translate_role
from raterlens.data.ratings import MISSING, Covariate, Facet, Ratings
from raterlens.data.readers.header import find_name_indices
from raterlens.data.source_ids import qualify_rater_ids
from raterlens.data.terms.term_order import sort_terms
from raterlens.language import _, ngettext
from raterlens.number_formats import format_number

Scales = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class AppendResult:
    ratings: Ratings
    repeated: bool  # every added rating already existed, e.g. because a file was imported twice
    warnings: list[Note]
    recurrence: Recurrence | None = None  # the offerings in both inputs, regardless of their resolution


def append_ratings(
    earlier: Ratings,
    added: Ratings,
    recurring: RecurringAnswer | Literal["ask"] | None = None,
    allow_duplicate: bool = False,
    needs_common_item: bool = True,
) -> AppendResult:
    """Concatenate two sets of ratings without counting any sheet twice. Items are matched by name.

    Parameters
    ----------
    earlier
        The existing ratings.
    added
        The ratings to append.
    recurring
        How to treat offerings that occur in both. "replace" removes their earlier ratings, "add" keeps them because
        the added sheets are distinct, and "ask" raises an error. By default the rater ids and the answers decide,
        with a warning, and ambiguous cases raise the error.
    allow_duplicate
        Whether to keep all earlier ratings, even those that `added` repeats, unless `recurring` is "replace".
    needs_common_item
        Whether to reject `added` if it has none of the earlier items, and to warn if the items differ. Pass False
        for a confirmed questionnaire.

    Returns
    -------
    AppendResult
        The combined ratings with their import origins, and any warnings.

    Raises
    ------
    RecurringOfferingsError
        If offerings recur and the arguments do not resolve that. "add" does not resolve certain copies.
    ImportFailed
        If the roles, items or covariates are incompatible, or the result exceeds a size limit.
    """
    if recurring not in (None, "ask", *get_args(RecurringAnswer)):
        raise ValueError(f"recurring must be 'replace', 'add', 'ask' or None, not {recurring!r}")
    earlier, added = (ratings if ratings.imports else attach_provenance(ratings) for ratings in (earlier, added))
    log = ImportLog()
    combined = _concatenate_ratings(earlier, added, log, needs_common_item)
    if needs_common_item and len(combined.items) == len(earlier.items) + len(added.items):
        remedy = _("The items are {names}.").format(names=format_list(item.name for item in earlier.items))
        raise build_import_error(_("The file has none of the data set's items"), remedy)
    match = match_sheets(combined, earlier.size)
    recurrence = build_recurrence(earlier, added, match) if match.replaced.any() else None
    if recurrence and recurring is None and not allow_duplicate:
        if match.is_copy or (earlier.rater and match.is_likely_copy):
            recurring = "replace"
        elif not match.is_likely_copy:
            recurring = "add"
            log.add_warning(lambda: _("This file has other sheets of offerings that were imported before."))
    if recurrence and recurring == "replace":
        remaining = remove_ratings(earlier, match.replaced)
        log.warnings.clear()
        combined = _concatenate_ratings(remaining, added, log, needs_common_item) if remaining else added
        log.warnings.append(_build_replacement_note(earlier.count_sheets(match.replaced)))
    elif recurrence and not allow_duplicate and (recurring != "add" or match.is_copy):
        raise RecurringOfferingsError(recurrence)
    elif match.is_copy:
        log.add_warning(lambda: _("Sheets of this file were imported before, and now count twice."))
    elif match.has_duplicate_import:
        log.add_warning(
            lambda: _(
                "This file has the same answers as an earlier one, under another term or occasion. "
                "If it corrects that file, replace the file instead of adding this one."
            )
        )
    if combined.size > MAX_ROWS or len(combined.items) > MAX_ITEMS:
        message = _("A data set holds at most {ratings} ratings of {items} items")
        raise build_import_error(
            message.format(ratings=format_number(MAX_ROWS), items=MAX_ITEMS), _("Start a new one.")
        )
    return AppendResult(combined, match.is_repeated, log.warnings, recurrence)


def _build_replacement_note(count: int) -> Note:
    return Note.from_callable(
        lambda: ngettext(
            "This file replaces {count} earlier sheet of the same offerings.",
            "This file replaces {count} earlier sheets of the same offerings.",
            count,
        ).format(count=format_number(count))
    )


def _concatenate_ratings(earlier: Ratings, added: Ratings, log: ImportLog, expects_same_items: bool) -> Ratings:
    if earlier.facets.keys() != added.facets.keys():
        before, after = (format_list(map(translate_role, part.facets)) for part in (earlier, added))
        message = _("The data set has the roles {earlier}, but the file has {added}").format(
            earlier=before, added=after
        )
        raise build_import_error(message, _("Map the same roles."))
    items, item_indices = merge_items(earlier, added, log, expects_same_items)
    earlier_answers = recode_answers(earlier, items, range(len(earlier.items)))
    facets = {role: _concatenate_facets(facet, added.facets[role]) for role, facet in earlier.facets.items()}
    enrolments = [np.full(part.size, np.nan) if part.enrolment is None else part.enrolment for part in (earlier, added)]
    ratings = Ratings(
        np.vstack([earlier_answers, recode_answers(added, items, item_indices)]),
        tuple(items),
        facets["target"],
        covariates=_merge_covariates(earlier, added, log),
        enrolment=None if earlier.enrolment is None and added.enrolment is None else np.concatenate(enrolments),
        term_order=_merge_term_orders(earlier, added),
        imports=earlier.imports + added.imports,
        import_codes=np.concatenate([earlier.get_import_codes(), added.get_import_codes() + len(earlier.imports)]),
        sheet_numbers=_concatenate_sheet_numbers(earlier, added),
        unscored=merge_unscored(earlier, added, items),
        teacher_questions=collect_teacher_questions(earlier.imports + added.imports),
    )
    ratings = apply_latest_names(qualify_rater_ids(ratings.with_facets(facets)))

    earlier_warnings = {warning for role, facet in earlier.facets.items() for warning in get_id_warnings(role, facet)}
    for role, facet in facets.items():
        log.warnings += [warning for warning in get_id_warnings(role, facet) if warning not in earlier_warnings]
    return ratings


def select_items(ratings: Ratings, names: Sequence[str]) -> Ratings:
    """Select the items of one scale.

    Parameters
    ----------
    ratings
        The ratings of all items.
    names
        The item names, matched by `normalize_name`.

    Returns
    -------
    Ratings
        The answers to these items, excluding ratings that answer none of them, as `Ratings.select_scored` gives them.

    Raises
    ------
    ImportFailed
        If an item is unknown, or no rating answers any of the items.
    """
    indices = list(find_name_indices(names, [item.name for item in ratings.items], "item").values())
    answers = ratings.answers[:, indices]
    if (answers == MISSING).all():
        raise build_import_error(_("No rating answers these items"), _("Choose other items."))
    return replace(ratings, answers=answers, items=tuple(ratings.items[index] for index in indices)).select_scored()


def merge_scales(earlier: Scales, added: Scales, ratings: Ratings) -> Scales:
    """Return the items of each scale, restricted to those in `ratings` and spelled as there.

    An item keeps its scale in `earlier`. Any other item gets its scale from `added`.
    """
    names = {normalize_name(item.name): item.name for item in ratings.items}
    assigned = {normalize_name(item) for items in earlier.values() for item in items}
    merged = {}
    for scale in earlier | added:
        keys = [normalize_name(item) for item in earlier.get(scale, ())]
        keys += [key for item in added.get(scale, ()) if (key := normalize_name(item)) not in assigned]
        merged[scale] = tuple(names[key] for key in keys if key in names)
    return {scale: items for scale, items in merged.items() if items}


def _merge_covariates(earlier: Ratings, added: Ratings, log: ImportLog) -> tuple[Covariate, ...]:
    """Concatenate the covariates by name. A covariate that one input lacks is NaN for its ratings."""
    before, after = (
        {normalize_name(covariate.name): covariate for covariate in part.covariates} for part in (earlier, added)
    )
    combined = []
    for key, template in (before | after).items():
        first = before.get(key, Covariate(template.name, np.full(earlier.size, np.nan)))
        second = after.get(key, Covariate(template.name, np.full(added.size, np.nan)))
        if len({bool(covariate.levels) for covariate in (first, second) if not np.isnan(covariate.values).all()}) > 1:
            message = _("The covariate {name} has numbers in one file and categories in the other")
            raise build_import_error(
                message.format(name=quote_text(template.name)), _("Map it in the same way in both.")
            )
        combined.append(concatenate_covariates(first, second))
    if len(combined) > MAX_COVARIATES or any(len(covariate.levels) > MAX_LEVELS for covariate in combined):
        message = _("A data set holds at most {covariates} covariates of {levels} categories")
        raise build_import_error(message.format(covariates=MAX_COVARIATES, levels=MAX_LEVELS), _("Start a new one."))
    if partial_names := [
        covariate.name for key, covariate in (before | after).items() if (key in before) != (key in after)
    ]:
        log.add_warning(
            lambda: _("The covariates {names} are not in every file; elsewhere they are missing.").format(
                names=format_list(partial_names)
            )
        )
    return tuple(combined)


def _concatenate_sheet_numbers(earlier: Ratings, added: Ratings) -> Ints | None:
    if earlier.sheet_numbers is None and added.sheet_numbers is None:
        return None
    return np.concatenate([earlier.get_sheet_numbers(), added.get_sheet_numbers()])


def _concatenate_facets(earlier: Facet, added: Facet) -> Facet:
    codes = np.concatenate([earlier.codes, added.codes + earlier.size])
    return build_sorted_facet(codes, earlier.labels + added.labels)


def _merge_term_orders(earlier: Ratings, added: Ratings) -> tuple[str, ...]:
    """Return an order of all terms that follows the stated orders, or () if neither input states one.

    The order of `added` takes precedence only if it lists every term.
    """
    if not (earlier.term_order or added.term_order):
        return ()
    terms = {*earlier.terms_in_time_order, *added.terms_in_time_order}
    stated = [term for term in added.term_order if term in terms] or added.terms_in_time_order
    if len(stated) == len(terms):
        return tuple(stated)
    order, by_name = earlier.terms_in_time_order, sort_terms(terms)
    if all(sort_terms(sequence, by_name) == sequence for sequence in (order, stated)):
        return tuple(by_name)
    index = len(order)
    for term in reversed(stated):  # insert a new term before its successor in its file, or last
        if term in order:
            index = order.index(term)
        else:
            order.insert(index, term)
    return tuple(order)
