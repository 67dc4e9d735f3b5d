"""Classification of the answer columns of a file by kind of question."""

import re
from collections import Counter
from typing import Literal

from pydantic import BaseModel

from raterlens.data.answers.answer_questions import find_unordered_labels
from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.label_sets import build_label_sets
from raterlens.data.answers.no_answer_codes import find_outliers
from raterlens.data.cells import parse_number
from raterlens.data.lexicon import question_texts
from raterlens.data.lexicon.answer_labels import is_no_answer_label
from raterlens.data.lexicon.role_names import is_target_name
from raterlens.data.mapping.identity_mapping import is_id_column
from raterlens.data.mapping.question_mapping import QuestionKind, QuestionOptions, QuestionSubject
from raterlens.data.proposal.item_proposal import ExclusionReason, describe_exclusion_reason
from raterlens.data.table import Column

_ADDRESS_OR_TIME = re.compile(r"\S+@\S+\.\w+|\d{1,4}([./-])\d{1,2}\1\d{1,4}\b.{0,20}|\d{1,2}:\d\d\b.{0,9}")
_TOKEN = re.compile(r"(?=\S*\d)\S{5,}")
_NAME_OR_CODE = re.compile(r"[^\W\d_]\S*\d\S*|[^\W\d_a-zäöü][\w'.-]*(,? [^\W\d_a-zäöü][\w'.-]*){1,2}")
_BIPOLAR_ANCHOR = re.compile(r"(?i)(?<![\w.])(-?\d) ?[=:-]? ?((?:(?:much|far|viel) )?(?:too|zu) [^\W\d]+)")
_LOW_EXTREME = re.compile(
    r"\b(slow|easy|low|little|few|short|small|light|langsam|leicht|einfach|niedrig|gering|wenig|kurz|klein)\b"
)
MIN_COMMENT_WORD_COUNT = 3  # on average; the options of a choice are mostly shorter, or more frequent
MIN_DISTINCT_NAMES = 6  # fewer capitalized, repeated values are taken as the options of a choice
MIN_ROWS_FOR_UNIQUE_IDS = 20


class ColumnProfile(BaseModel):
    """What the leading rows say about a column, or a group of repeated columns, that has no role."""

    name: str
    kind: QuestionKind | None  # None if the column is not proposed as a question
    exclusion: ExclusionReason | None = None  # set if `kind` is None
    about: QuestionSubject = "teacher"
    is_per_teacher: bool = False  # a sheet has this column once per teacher
    text: str = ""  # the wording without its number; equal to `name` if the file has no other
    labels: list[str] = []  # of a bipolar question whose answers are words, in order
    scale_range: tuple[int, int] | None = None  # of a bipolar question whose header labels its ends
    number_counts: dict[int, int] = {}  # of an item, without outliers
    # The best answer of an item, if the file states it. "label" means that its answers are words.
    best_answer: Literal["lowest", "highest", "label"] | None = None

    @property
    def options(self) -> QuestionOptions:
        text = "" if self.text == self.name else self.text
        return QuestionOptions(
            kind=self.kind or "scale_item",
            about=self.about,
            text=text,
            labels=self.labels,
            scale_range=self.scale_range,
        )

    def describe_exclusion(self) -> str:
        return describe_exclusion_reason(self.exclusion) if self.exclusion else ""


def profile_item(item: ItemAnswers, description: str, is_per_teacher: bool | None) -> ColumnProfile:
    """Return the profile of a proposed item. `is_per_teacher` is None unless the file has a block per teacher."""
    outliers = find_outliers(item.counts)
    profile = _build_profile(item.name, "scale_item", description, is_per_teacher)
    profile.number_counts = {number: count for number, count in item.counts.items() if number not in outliers}
    if find_unordered_labels(item):
        profile.best_answer = "label"
    elif direction := next((label_set.direction for label_set in build_label_sets([item])), None):
        profile.best_answer = "highest" if direction == 1 else "lowest"
    return profile


def profile_other_column(
    answers: ItemAnswers, description: str, reason: ExclusionReason | None, is_per_teacher: bool | None
) -> ColumnProfile:
    """Return the profile of a column that is no item, for `reason`. A `reason` of None means free text or no text."""
    text = question_texts.get_question_text(answers.name, description)
    kind, exclusion = _classify_column(answers, text, reason)
    profile = _build_profile(answers.name, kind, description, is_per_teacher)
    profile.exclusion = exclusion
    if kind == "bipolar":
        _add_bipolar_labels(profile, answers)
    return profile


def _build_profile(
    name: str, kind: QuestionKind | None, description: str, is_per_teacher: bool | None
) -> ColumnProfile:
    text = question_texts.get_question_text(name, description)
    is_about_teacher = is_per_teacher
    if is_about_teacher is None:
        # An item without evidence is about the teacher, because that never passes its answers on to a co-teacher.
        is_unclear_item = kind == "scale_item" and not question_texts.mentions_course(text)
        is_about_teacher = is_unclear_item or question_texts.mentions_teacher(text)
    about: QuestionSubject = "teacher" if is_about_teacher else "course"
    return ColumnProfile(name=name, kind=kind, about=about, is_per_teacher=bool(is_per_teacher), text=text)


def _classify_column(
    answers: ItemAnswers, text: str, reason: ExclusionReason | None
) -> tuple[QuestionKind, None] | tuple[None, ExclusionReason]:
    if reason in ("limit", "other teacher", "no rater", "layout"):
        return None, reason
    counts = _count_texts(answers.cells.column)
    if _is_identifier(text, counts) or is_id_column(text) or is_target_name(re.sub(r"\d+", "", answers.name)):
        return None, "identifier"
    is_numeric = 2 * sum(count for value, count in counts.items() if parse_number(value) is not None) > counts.total()
    if question_texts.is_comment_prompt(text) and not is_numeric:
        return "comment", None
    if not counts:
        return None, "empty"
    if reason == "middle":
        return "bipolar", None
    if is_numeric and (reason != "background" or question_texts.asks_for_quantity(text)):
        return "number", None
    if reason == "background":
        return "background", None
    name_count = sum(counts[value] for value in counts if _NAME_OR_CODE.fullmatch(value))
    if 2 * name_count > counts.total() and (reason is None or len(counts) >= MIN_DISTINCT_NAMES):
        return None, "identifier"
    return ("comment" if reason is None or _has_sentences(counts) else "choice"), None


def _count_texts(column: Column) -> Counter[str]:
    counts = zip(column.values, column.counts.tolist(), strict=True)
    return Counter({text: count for text, count in counts if count and not is_no_answer_label(text)})


def _is_identifier(text: str, counts: Counter[str]) -> bool:
    """Return whether the header `text` or the values in `counts` suggest names, addresses, ids or times."""
    if question_texts.is_identifier_name(text):
        return True
    patterns = [_ADDRESS_OR_TIME, *([_TOKEN] if 2 * len(counts) > counts.total() else [])]
    matches = [value for value in counts if any(pattern.fullmatch(value) for pattern in patterns)]
    is_row_number = len(counts) == counts.total() >= MIN_ROWS_FOR_UNIQUE_IDS and all(map(str.isdigit, counts))
    return is_row_number or 2 * sum(counts[value] for value in matches) > counts.total()


def _has_sentences(counts: Counter[str]) -> bool:
    """Return whether the values are long, and some occur only once, unlike the options of a choice."""
    word_count = sum(len(value.split()) for value in counts)
    return word_count >= MIN_COMMENT_WORD_COUNT * len(counts) and 1 in counts.values()


def _add_bipolar_labels(profile: ColumnProfile, answers: ItemAnswers) -> None:
    """Set the labels from the answers' words or the header. Words in no known order make the question a choice."""
    if words := find_unordered_labels(answers):
        profile.labels = _sort_bipolar_labels(words)
        profile.kind = "bipolar" if profile.labels else "choice"
        return
    anchors = {int(number): label for number, label in _BIPOLAR_ANCHOR.findall(profile.text)}
    if 1 < len(anchors) == len(set(map(str.casefold, anchors.values()))):
        profile.scale_range = (min(anchors), max(anchors))
        profile.labels = [anchors.get(number, "") for number in range(min(anchors), max(anchors) + 1)]


def _sort_bipolar_labels(labels: list[str]) -> list[str]:
    """Return `labels` in order, such as from "much too slow" to "much too fast", or [] unless they are symmetric."""

    def get_position(label: str) -> int:
        text = label.casefold()
        if not re.search(r"\b(too|zu)\b", text):
            return 0
        strength = 3 if re.match("much|far|viel", text) else 2 if re.match("too|zu", text) else 1
        return -strength if _LOW_EXTREME.search(text) else strength

    positions = {get_position(label): label for label in labels}
    is_symmetric = len(positions) == len(labels) > 1 and all(-position in positions for position in (0, *positions))
    return [positions[position] for position in sorted(positions)] if is_symmetric else []
