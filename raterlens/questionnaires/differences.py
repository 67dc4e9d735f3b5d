"""The differences between a file and a known questionnaire, and the effect of their answers."""

from dataclasses import dataclass, field

from raterlens.data import SCORED_KINDS, ColumnProfile, RatingsPreview, quote_text
from raterlens.language import _
from raterlens.questionnaires.answers import Difference, QuestionnaireAnswers, build_key
from raterlens.questionnaires.catalog import Catalog, Question
from raterlens.questionnaires.item_ranges import find_changed_ranges
from raterlens.questionnaires.matching import VersionMatch, compute_similarity, is_for_same_courses

OTHER_QUESTIONNAIRE = "other-questionnaire"
MIN_REWORDING_SIMILARITY = 0.6
# Across questionnaires, only what looks like a corrected typo is worth a question.
MIN_VARIANT_SIMILARITY = 0.9
MAX_VARIANT_WORD_CHANGES = 4  # a replaced word counts twice
MAX_ABSENT_CHOICES = 10


@dataclass
class ColumnAssignment:
    """The known question of each column, after the answers to `differences`."""

    questions: dict[str, Question]  # by column
    differences: list[Difference] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    # By column, the question whose kind and scale a new question inherits after a change of its range.
    predecessors: dict[str, Question] = field(default_factory=dict)


def confirm_codes(file: RatingsPreview, match: VersionMatch, answers: QuestionnaireAnswers) -> Difference | None:
    """Return the question whether `file` has the questionnaire of `match`, if only bare codes suggest that.

    The same codes, used for the same type of course, need no confirmation.
    """
    if not match.is_by_code or (not match.difference_count and is_for_same_courses(file, match.questionnaire)):
        return None
    name = quote_text(match.questionnaire.name)
    text = _("The columns have only codes such as {code}, as in the questionnaire {name}. Are the questions the same?")
    labels = {
        "same": _("Yes, this is {name}").format(name=name),
        "shared": _("Yes, but this is another questionnaire"),
        OTHER_QUESTIONNAIRE: _("No, the codes stand for other questions"),
    }
    key = build_key("questionnaire", *sorted(profile.name for profile in file.profiles), *sorted(file.course_types))
    text = text.format(code=quote_text(next(iter(match.questions))), name=name)
    return answers.resolve_difference(key, "questionnaire", text, labels)


def compare_questions(match: VersionMatch, answers: QuestionnaireAnswers) -> ColumnAssignment:
    """Return the assignment for a file of the matched questionnaire, with a difference per new or absent question."""
    assignment = ColumnAssignment(dict(match.questions))
    name = quote_text(match.questionnaire.name)
    # The first version identifies the questionnaire, because its name may be edited between two reviews.
    scope = build_key("", *match.questionnaire.versions[0].questions)
    other_label = {OTHER_QUESTIONNAIRE: _("This file is another questionnaire, not {name}").format(name=name)}
    unclaimed, explained_names = list(match.absent_questions), set()
    for profile in match.new_columns:
        is_shared = profile.name in match.questions
        candidates = [] if is_shared else _rank_candidates(profile, unclaimed)[:MAX_ABSENT_CHOICES]
        is_reworded = bool(candidates) and compute_similarity(profile, candidates[0]) >= MIN_REWORDING_SIMILARITY
        by_value = {build_key("same", question.name): question for question in candidates}
        same_labels = {value: _format_same_label(question) for value, question in by_value.items()}
        new_label = {"new": _("Add it to the questionnaire") if is_shared else _("A new question")}
        labels = (same_labels | new_label if is_reworded else new_label | same_labels) | {"ignore": _("Leave out")}
        text = _("The question {question} is new in the questionnaire {name}. What is it?")
        difference = answers.resolve_difference(
            build_key("new", scope, profile.name, profile.text),
            "reworded" if is_reworded else "new",
            text.format(question=quote_text(profile.text), name=name),
            labels | other_label,
        )
        assignment.differences.append(difference)
        if difference.answer in by_value:
            assignment.questions[profile.name] = by_value[difference.answer]
            unclaimed.remove(by_value[difference.answer])
        elif difference.answer == "ignore":
            assignment.questions.pop(profile.name, None)
            assignment.ignored_columns.append(profile.name)
        elif is_reworded:  # the user sees the absent question among the choices
            explained_names.add(candidates[0].name)
    for question in unclaimed:
        if question.name not in explained_names:
            text = _("The question {question} of the questionnaire {name} is missing. Is that right?")
            text = text.format(question=quote_text(question.text), name=name)
            labels = {"dropped": _("Yes, it is no longer asked")} | other_label
            key = build_key("missing", scope, question.name)
            assignment.differences.append(answers.resolve_difference(key, "missing", text, labels))
    return assignment


def confirm_variants(
    file: RatingsPreview, catalog: Catalog, assignment: ColumnAssignment, answers: QuestionnaireAnswers
) -> None:
    """Add a difference for each column of a new questionnaire whose wording nearly equals a known question's."""
    for profile in file.profiles:
        if not profile.kind or profile.name in assignment.questions:
            continue
        used_names = {question.name for question in assignment.questions.values()}
        candidates = [question for question in catalog.questions.values() if question.name not in used_names]
        question = next((entry for entry in candidates if _is_variant(profile, entry)), None)
        if question:
            text = _("The question {question} is nearly the same as a known one. What is it?")
            labels = {"same": _format_same_label(question), "new": _("A new question")}
            key = build_key("reworded", profile.text, question.name)
            difference = answers.resolve_difference(
                key, "reworded", text.format(question=quote_text(profile.text)), labels
            )
            assignment.differences.append(difference)
            if difference.answer == "same":
                assignment.questions[profile.name] = question


def compare_ranges(file: RatingsPreview, assignment: ColumnAssignment, answers: QuestionnaireAnswers) -> None:
    """Add a difference per known range that the answers in `file` contradict, and apply its answer.

    An item with another range becomes a new question, because its answers cannot be compared with the earlier ones.
    """
    by_range: dict[tuple[int, int], list[ColumnProfile]] = {}
    for profile in file.profiles:
        question = assignment.questions.get(profile.name)
        if question and question.is_scored and question.scale_range and profile.number_counts:
            by_range.setdefault(question.scale_range, []).append(profile)
    for known_range, profiles in by_range.items():
        changed = find_changed_ranges(profiles, known_range)
        if not changed:
            continue
        numbers = [number for profile in changed for number in profile.number_counts]
        text = _("The answers to {questions} ran from {low} to {high}, and now run from {lowest} to {highest}. Why?")
        text = text.format(
            questions=", ".join([*(quote_text(profile.text) for profile in changed[:3]), *["…"] * (len(changed) > 3)]),
            low=known_range[0],
            high=known_range[1],
            lowest=min(numbers),
            highest=max(numbers),
        )
        labels = {
            "changed": _("The range has changed: keep the new answers apart from the earlier ones"),
            "same": _("The range is the same"),
        }
        names = sorted(assignment.questions[profile.name].name for profile in changed)
        key = build_key("range", *names, str(max(numbers) > known_range[1]))
        assignment.differences.append(difference := answers.resolve_difference(key, "range", text, labels))
        if difference.answer == "changed":
            assignment.predecessors |= {profile.name: assignment.questions.pop(profile.name) for profile in changed}


def _rank_candidates(profile: ColumnProfile, questions: list[Question]) -> list[Question]:
    """Return the `questions` that the column could hold, most similar first."""
    candidates = [question for question in questions if _is_compatible(profile, question)]
    return sorted(candidates, key=lambda question: -compute_similarity(profile, question))


def _is_compatible(profile: ColumnProfile, question: Question) -> bool:
    """Return whether both or neither hold comments, and a scored `question` would not get arbitrary text."""
    if "comment" in (profile.kind, question.kind):
        return profile.kind in ("comment", "choice") and question.kind in ("comment", "choice")
    return not question.is_scored or profile.kind in (*SCORED_KINDS, "bipolar", "background")


def _is_variant(profile: ColumnProfile, question: Question) -> bool:
    # Names such as "structure_1" and "structure_4" are similar, but are no wordings.
    words = set(profile.text.casefold().split())
    # Comparing the characters of every pair of questions would be slow.
    has_similar_words = (
        len(words) > 2 and len(words ^ set(question.text.casefold().split())) <= MAX_VARIANT_WORD_CHANGES
    )
    if not (has_similar_words and _is_compatible(profile, question)):
        return False
    return compute_similarity(profile.model_copy(update={"name": ""}), question) >= MIN_VARIANT_SIMILARITY


def _format_same_label(question: Question) -> str:
    return _("The same question as {item}").format(item=quote_text(question.text))
