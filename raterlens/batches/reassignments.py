"""Questions about offerings whose sheets an export has under other teachers than the earlier ratings."""

from collections import Counter
from dataclasses import replace
from itertools import product
from typing import TypeVar

from raterlens.batches.exports import ReadExport
from raterlens.batches.questions import QuestionLog, compute_id, get_effective_answer
from raterlens.data.appending.reassignments import Reassignment, match_target_rows
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.problems import quote_text
from raterlens.data.ratings import Ratings
from raterlens.data.report import ImportedRatings
from raterlens.data.sheets.comments import Comment
from raterlens.data.sheets.offerings import OfferingDetails
from raterlens.data.sheets.relabelling import relabel_targets
from raterlens.language import _

Entry = TypeVar("Entry", Comment, OfferingDetails)


def resolve_reassignment(
    earlier: Ratings, export: ReadExport, reassignment: Reassignment, questions: QuestionLog
) -> None:
    """Ask who gets the sheets of each new teacher in `reassignment`, and relabel `export` in place by the answers.

    The suggestion is the current teacher, so that a file does not revert a move between people by default.
    """
    added = export.imported.ratings
    current_labels, added_labels = list(reassignment.current_labels), list(reassignment.added_labels)
    pairs = _rank_pairs(earlier, added, reassignment)
    for _current, label in pairs:
        if label not in added_labels or not current_labels:
            continue
        added_labels.remove(label)
        candidates = {compute_id(each): each for each, other in pairs if other == label and each in current_labels}
        names = {key: _format_target(earlier, each) for key, each in candidates.items()}
        values = {"offering": quote_text(reassignment.title), "added": _format_target(added, label)}
        choices = {key: _("{name}, who has them now").format(name=name) for key, name in names.items()}
        choices["file"] = _("{name}, as in the file").format(name=values["added"])
        template = _("The sheets of {offering} belong to {current} now, but the file names {added}. Who gets them?")
        text = template.format(current=", ".join(names.values()), **values)
        question_id = f"recurring-{compute_id([reassignment.course, reassignment.term, label, sorted(candidates)])}"
        question = questions.add_question("recurring", question_id, text, choices, file_id=export.source.file.id)
        if chosen := candidates.get(get_effective_answer(question)):
            current_labels.remove(chosen)
            name = earlier.target.display_names[chosen]
            export.imported = _relabel_offering(export.imported, reassignment, label, chosen, name)


def _format_target(ratings: Ratings, label: str) -> str:
    """Return the quoted display name of `label`, with the label if it differs, which distinguishes namesakes."""
    name = ratings.target.display_names[label]
    return quote_text(label if name in label else f"{name} ({label})", 120)


def _rank_pairs(earlier: Ratings, added: Ratings, reassignment: Reassignment) -> list[tuple[str, str]]:
    """Return all pairs of a current and an added label, in descending order of their number of identical sheets."""
    item_names = sorted({item.name for item in earlier.items} & {item.name for item in added.items})

    def count_patterns(ratings: Ratings, label: str) -> Counter[tuple[int, ...]]:
        columns = list(map([item.name for item in ratings.items].index, item_names))
        answers = ratings.answers[match_target_rows(ratings, reassignment, label)][:, columns]
        return Counter(map(tuple, answers.tolist()))

    before = {label: count_patterns(earlier, label) for label in reassignment.current_labels}
    after = {label: count_patterns(added, label) for label in reassignment.added_labels}
    return sorted(product(before, after), key=lambda pair: -(before[pair[0]] & after[pair[1]]).total())


def _relabel_offering(
    imported: ImportedRatings, reassignment: Reassignment, old_label: str, label: str, name: str
) -> ImportedRatings:
    """Return `imported` with the target `label` for `old_label` in the course and term of `reassignment`."""
    ratings = relabel_targets(
        imported.ratings, match_target_rows(imported.ratings, reassignment, old_label), label, name
    )
    key = (reassignment.course or NOT_GIVEN, reassignment.term or NOT_GIVEN)

    def relabel_entry(entry: Entry) -> Entry:
        if (entry.course or NOT_GIVEN, entry.term or NOT_GIVEN) != key:
            return entry
        return replace(entry, targets=tuple(sorted(label if each == old_label else each for each in entry.targets)))

    return replace(
        imported,
        ratings=ratings,
        report=imported.report.model_copy(update={"targets": ratings.target.size}),
        comments=tuple(map(relabel_entry, imported.comments)),
        offerings=tuple(map(relabel_entry, imported.offerings)),
    )
