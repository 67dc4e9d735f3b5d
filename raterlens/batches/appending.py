"""Appending of a batch's exports to the earlier ratings, with one question about all recurring offerings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.batches.exports import ReadExport
from raterlens.batches.questions import QuestionLog, get_effective_answer
from raterlens.batches.reassignments import resolve_reassignment
from raterlens.data.appending.combining import AppendResult, append_ratings
from raterlens.data.appending.recurrence import Recurrence, RecurringOfferingsError
from raterlens.data.notes import Note
from raterlens.data.problems import ImportFailed, format_list
from raterlens.data.ratings import Ratings
from raterlens.language import _

# Appending file by file compares each with all rows before it. Above this number of files times rows, that is slow.
MAX_SEQUENTIAL_COST = 1_000_000


def append_disjoint_exports(earlier: Ratings | None, exports: Sequence[ReadExport]) -> AppendResult | None:
    """Append the `exports` of a large batch by pairwise merging, in O(rows * log(files)).

    Return None if the batch is small, or if a merge finds recurring offerings or a problem. `append_export` can
    attribute those to a file.
    """
    parts = [export.imported.ratings for export in exports]
    if len(parts) < 3 or len(parts) * sum(part.size for part in filter(None, [earlier, *parts])) <= MAX_SEQUENTIAL_COST:
        return None
    warnings: list[Note] = []

    def merge(first: Ratings, second: Ratings) -> Ratings:
        appended = append_ratings(first, second, "ask", needs_common_item=False)
        warnings.extend(appended.warnings)
        return appended.ratings

    def merge_all(group: list[Ratings]) -> Ratings:
        middle = len(group) // 2
        return merge(merge_all(group[:middle]), merge_all(group[middle:])) if middle else group[0]

    try:
        ratings = merge(earlier, merge_all(parts)) if earlier else merge_all(parts)
    except ImportFailed:
        return None
    return AppendResult(ratings, False, list(dict.fromkeys(warnings)))


def append_export(
    earlier: Ratings | None, export: ReadExport, preceding: Sequence[ReadExport], questions: QuestionLog
) -> Ratings:
    """Return `earlier`, which has the batch's `preceding` exports, with `export` appended, and extend its report.

    Raise `ImportFailed` if the two are incompatible.
    """
    if earlier is None:
        return export.imported.ratings
    file_names = {other.imported.ratings.imports[0].id: other.source.file.name for other in preceding}
    appended = _append_with_question(earlier, export, file_names, questions)
    report = export.imported.report
    report = report.model_copy(update={"warnings": report.warnings + appended.warnings})
    export.imported = replace(export.imported, report=report)
    return appended.ratings


def _append_with_question(
    earlier: Ratings, export: ReadExport, file_names: dict[str, str], questions: QuestionLog
) -> AppendResult:
    original = export.imported
    recurrence = _try_append(earlier, original.ratings)
    if isinstance(recurrence, Recurrence):
        for reassignment in recurrence.reassignments:
            if reassignment.has_new_targets:
                resolve_reassignment(earlier, export, reassignment, questions)
    added = export.imported.ratings
    if export.imported is not original:
        recurrence = _try_append(earlier, added)
    if isinstance(recurrence, AppendResult):
        return recurrence
    labels = _list_choices(recurrence)
    file = export.source.file
    evidence = [f"{file.name}: {recurrence.problem.message}."]
    replaced = append_ratings(earlier, added, "replace", needs_common_item=False)
    if names := _find_reduced_files(earlier, replaced.ratings, file_names):
        template = _("These offerings are also in {others}. To keep only those sheets, leave out {file}.")
        evidence.append(template.format(others=format_list(names), file=format_list([file.name])))
    if recurrence.is_copy:
        text = _("These files repeat earlier sheets, which would count twice. Should they replace the earlier ratings?")
    else:
        text = _("These files have offerings that have ratings already. Do they replace those, or hold other sheets?")
    # Probable copies and probable supplements get separate questions, because they need different answers.
    question = questions.add_question("recurring", "-".join(["recurring", *labels]), text, labels, evidence, file.id)
    answer = get_effective_answer(question)
    if answer == "replace":
        return replaced
    return append_ratings(earlier, added, "add", allow_duplicate=answer == "duplicate", needs_common_item=False)


def _try_append(earlier: Ratings, added: Ratings) -> AppendResult | Recurrence:
    """Return the result of appending `added`, or the recurring offerings that prevent it."""
    try:
        return append_ratings(earlier, added, "ask", needs_common_item=False)
    except RecurringOfferingsError as error:
        return error.recurrence


def restrict_term_order(ratings: Ratings) -> Ratings:
    """Return `ratings` without the terms in `term_order` that only course lists have."""
    terms = ratings.term.labels if ratings.term else ()
    return replace(ratings, term_order=tuple(term for term in ratings.term_order if term in terms))


def _list_choices(recurrence: Recurrence) -> dict[str, str]:
    """Return the labels of the choices by id, in the order of `recurrence`."""
    labels = {
        "replace": _("Replace the earlier ratings of these offerings"),
        "add": _("Add the sheets, as they are other ones, such as paper beside online"),
        "duplicate": _("Add the sheets anyway, so that they count twice"),
    }
    choices = recurrence.problem.question.choices if recurrence.problem.question else []
    return {key: labels[key] for key in (choice.change.get("recurring", "duplicate") for choice in choices)}


def _find_reduced_files(before: Ratings, after: Ratings, file_names: dict[str, str]) -> list[str]:
    """Return the names of the files that have fewer ratings in `after` than in `before`."""
    counts = [
        dict(zip((origin.id for origin in part.imports), np.bincount(part.get_import_codes()).tolist(), strict=True))
        for part in (before, after)
    ]
    return [name for key, name in file_names.items() if counts[1].get(key, 0) < counts[0].get(key, 0)]
