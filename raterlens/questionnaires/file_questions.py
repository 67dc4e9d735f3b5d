"""The questions of one file: the known ones, and the proposed new ones with the user's edits."""

from collections import Counter

from pydantic import Field

from raterlens.data import ColumnProfile, RatingsPreview, normalize_name, propose_scales
from raterlens.language import _
from raterlens.questionnaires.answers import QuestionEdit, QuestionnaireAnswers
from raterlens.questionnaires.catalog import Catalog, Question, make_name_unique
from raterlens.questionnaires.differences import ColumnAssignment
from raterlens.questionnaires.item_ranges import estimate_ranges


class ProposedQuestion(Question):
    """A column of a file, as a question."""

    column: str  # the header, or the name of a group of repeated columns
    is_new: bool = True  # False if the catalog has it; edits then do not apply
    is_negative: bool = False  # the user has marked it as running against the other items of the file
    is_covariate: bool = False
    replaces: str | None = None  # the name of the question with the same wording and an earlier range
    exclusion: str = ""  # the reason why the column is left out; empty if it is read
    is_ignored: bool = False  # the user has left it out
    profile: ColumnProfile | None = Field(None, exclude=True)


def build_file_questions(
    file: RatingsPreview, catalog: Catalog, assignment: ColumnAssignment, answers: QuestionnaireAnswers
) -> list[ProposedQuestion]:
    """Return a question for each column of `file` that has no role, including the columns that are left out."""
    questions = []
    used_keys = set(map(normalize_name, catalog.questions))
    for profile in file.profiles:
        if known := assignment.questions.get(profile.name):
            question = ProposedQuestion(**dict(known), column=profile.name, is_new=False, profile=profile)
        else:
            question = _propose_question(profile, used_keys, file, assignment)
            used_keys.add(normalize_name(question.name))
        if profile.is_per_teacher:
            question.is_per_teacher, question.about = True, "teacher"
        questions.append(question)
    edits = {entry.name: answers.questions.get(entry.name, QuestionEdit()) for entry in questions if entry.is_new}
    for question in questions:
        if question.is_new:
            _apply_edit(question, edits[question.name])
    _state_unobserved_ends(questions)
    if not catalog.has_unnamed_scale:
        _assign_scales(questions, catalog, assignment, edits)
    return questions


def _propose_question(
    profile: ColumnProfile, used_keys: set[str], file: RatingsPreview, assignment: ColumnAssignment
) -> ProposedQuestion:
    is_used = normalize_name(profile.name) in used_keys
    question = ProposedQuestion(
        name=make_name_unique(profile.name, [*used_keys, *file.columns, *file.column_groups])
        if is_used
        else profile.name,
        column=profile.name,
        text=profile.text,
        kind=profile.kind or "comment",
        about=profile.about,
        labels=profile.labels,
        scale_range=profile.scale_range,
        exclusion=profile.describe_exclusion(),
        profile=profile,
    )
    if earlier := assignment.predecessors.get(profile.name):
        question.kind, question.about, question.is_reversed = earlier.kind, earlier.about, earlier.is_reversed
        question.replaces = earlier.name
    if profile.name in assignment.ignored_columns:
        _ignore_question(question)
    return question


def _ignore_question(question: ProposedQuestion) -> None:
    question.exclusion, question.is_ignored = _("as you have chosen"), True


def _apply_edit(question: ProposedQuestion, edit: QuestionEdit) -> None:
    if edit.kind == "left_out":
        _ignore_question(question)
    elif edit.kind:
        if edit.kind != question.kind:
            question.labels, question.scale_range = [], None
        question.kind, question.exclusion, question.is_ignored = edit.kind, "", False
    if edit.about and not question.is_per_teacher:
        question.about = edit.about
    question.text = edit.text or question.text
    question.is_negative = bool(edit.is_negative)
    question.is_covariate = bool(edit.is_covariate) and question.kind == "background"


def _state_unobserved_ends(questions: list[ProposedQuestion]) -> None:
    """Set the range of each new item that lacks the file's highest category.

    The import infers a range per scale, so it would give a short scale or a single rating too few categories.
    """
    profiles = {entry.column: entry.profile for entry in questions if entry.profile and entry.is_scored}
    ranges = estimate_ranges(list(profiles.values()))
    for question in questions:
        scale_range = ranges.get(question.column)
        # For a reversed item the import asks, because a wrong end would shift all its scores.
        is_eligible = question.is_new and not question.is_negative
        if scale_range and is_eligible and max(profiles[question.column].number_counts) == scale_range[1] - 1:
            question.scale_range = scale_range


def _assign_scales(
    questions: list[ProposedQuestion], catalog: Catalog, assignment: ColumnAssignment, edits: dict[str, QuestionEdit]
) -> None:
    """Set the scale of each new scale item, or make it a single rating.

    It joins the scale of most known items of its group. A group without known items gets a new scale, unless the
    file names it like a known one.
    """
    items = {entry.column: entry for entry in questions if entry.kind == "scale_item" and not entry.exclusion}
    used_names = list(catalog.scales)
    default_scale = None
    for scale in propose_scales([entry.profile for entry in items.values() if entry.profile]):
        known_names = Counter(name for column in scale.items if (name := items[column].scale))
        is_range_changed = any(column in assignment.predecessors for column in scale.items)
        if known_names:
            name = known_names.most_common(1)[0][0]
        elif scale.is_named_by_file and not is_range_changed:
            name = next((used for used in used_names if normalize_name(used) == normalize_name(scale.name)), scale.name)
        else:
            name = make_name_unique(scale.name, used_names)
        used_names.append(name)
        default_scale = default_scale or name
        for column in scale.items:
            if items[column].is_new:
                items[column].scale = name
    for question in items.values():
        if edit := edits.get(question.name):
            if edit.scale or (edit.scale is not None and edit.kind != "scale_item"):
                question.scale = edit.scale or None
            elif edit.kind == "scale_item":
                question.scale = question.scale or default_scale
            question.kind = "scale_item" if question.scale else "single_rating"
