"""The direction of a file's items, relative to that of the data set."""

from collections import Counter

from raterlens.data import RatingsPreview
from raterlens.data.answers.offsets import compute_mean
from raterlens.data.lexicon.exports import EXPORT_FORMATS
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.questionnaires.answers import DIRECTION_KEY, Difference, QuestionnaireAnswers
from raterlens.questionnaires.catalog import Catalog
from raterlens.questionnaires.file_questions import ProposedQuestion


def apply_directions(
    file: RatingsPreview,
    questions: list[ProposedQuestion],
    catalog: Catalog,
    answers: QuestionnaireAnswers,
    is_known: bool,
) -> tuple[bool, Difference | None]:
    """Return the data set's `low_is_best` and the question about the direction, if the file needs one.

    The new items among `questions` are reversed in place where they run against the data set. A file of a
    questionnaire that `is_known` runs like its earlier files.
    """
    items = [question for question in questions if question.is_scored and not question.exclusion]
    stated = {item.name: item.profile.best_answer for item in items if item.profile and item.profile.best_answer}
    numeric_items = [item for item in items if stated.get(item.name) != "label"]
    votes = Counter(best for best in stated.values() if best != "label")
    difference = None
    if is_known and catalog.low_is_best is not None:
        known_flags = [item.is_reversed for item in numeric_items if not item.is_new]
        is_file_low = catalog.low_is_best != (bool(known_flags) and all(known_flags))
    elif 2 * votes.total() >= len(numeric_items):
        is_file_low = votes["lowest"] > votes["highest"]
    else:
        difference = _ask_for_direction(file, numeric_items, answers)
        is_file_low = difference.answer == "lowest"
    low_is_best = is_file_low if catalog.low_is_best is None else catalog.low_is_best
    for item in items:
        if item.is_new:
            best = stated.get(item.name)
            if best or not item.replaces:
                item.is_reversed = (best == "lowest" if best else is_file_low) != low_is_best
            item.is_reversed ^= item.is_negative
    return low_is_best, difference


def _ask_for_direction(
    file: RatingsPreview, items: list[ProposedQuestion], answers: QuestionnaireAnswers
) -> Difference:
    """Return the question about the direction, with the evidence. Ratings of teaching are mostly favourable."""
    sentences, is_low_likelier = [_("Where answers are numbers, which is best?")], False
    if counts := sum((Counter(item.profile.number_counts) for item in items if item.profile), Counter[int]()):
        mean = compute_mean(counts)
        is_low_likelier = 2 * mean < min(counts) + max(counts)
        sentence = _("The first answers run from {low} to {high}, with a mean of {mean}.")
        sentences.append(sentence.format(low=min(counts), high=max(counts), mean=format_number(mean, 1)))
    if any(export.name == file.export and export.is_low_usually_best for export in EXPORT_FORMATS):
        is_low_likelier = True
        sentences.append(_("In {tool}, 1 is usually best.").format(tool=file.export))
    if any(export.name == file.export and "0" in export.missing for export in EXPORT_FORMATS):
        sentences.append(_("Its 0 means no answer, and is not counted."))
    labels = [("highest", _("The highest number")), ("lowest", _("The lowest number, as in German grades"))]
    ordered_labels = dict(reversed(labels) if is_low_likelier else labels)
    return answers.resolve_difference(DIRECTION_KEY, "direction", " ".join(sentences), ordered_labels)
