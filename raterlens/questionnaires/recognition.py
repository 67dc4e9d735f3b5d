"""Recognition of a file's questionnaire, or the proposal of a new one."""

from pydantic import BaseModel, Field

from raterlens.data import ColumnProfile, Mapping, RatingsPreview, format_list, normalize_name
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.questionnaires import differences
from raterlens.questionnaires.answers import DIRECTION_KEY, Difference, QuestionnaireAnswers, build_key
from raterlens.questionnaires.catalog import Catalog, make_name_unique
from raterlens.questionnaires.differences import OTHER_QUESTIONNAIRE, ColumnAssignment
from raterlens.questionnaires.directions import apply_directions
from raterlens.questionnaires.file_mapping import MappingFields, build_mapping, choose_roles, list_role_keys
from raterlens.questionnaires.file_questions import ProposedQuestion, build_file_questions
from raterlens.questionnaires.item_ranges import estimate_ranges
from raterlens.questionnaires.matching import VersionMatch, find_closest_version, find_ignored_columns, match_by_text

MAX_TARGET_CHOICES = 30


class Recognition(BaseModel):
    """How one file is read: its questionnaire, its mapping, and what the user must decide first."""

    key: str  # depends on the file's columns and course types only
    name: str  # of the questionnaire
    is_new: bool  # the catalog lacked the questionnaire
    version: int = 1
    is_new_version: bool = False  # the catalog had the questionnaire, but not with these questions
    mapping: Mapping | None = None  # provisional while a difference is open
    problem: str = ""  # why `mapping` is None, unless an open difference says so
    questions: list[ProposedQuestion] = []  # in file order, including the columns that are left out
    differences: list[Difference] = []  # including the answered ones
    catalog: Catalog = Field(default_factory=Catalog, exclude=True)  # with this file; for the next file of a batch

    @property
    def open_differences(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.answer is None]


def recognise_file(file: RatingsPreview, catalog: Catalog, answers: QuestionnaireAnswers | None = None) -> Recognition:
    """Find the questionnaire of a file, or propose a new one if the catalog has none like it.

    Parameters
    ----------
    file
        The result of `preview`.
    catalog
        The data set's catalog, or `Recognition.catalog` of the previous file of a batch.
    answers
        The user's decisions so far.

    Returns
    -------
    Recognition
        The file's mapping and its differences, of which an unchanged questionnaire has none. The file must not be
        imported while a difference is open.
    """
    answers = answers or QuestionnaireAnswers()
    file = _restore_known_questions(file, catalog)
    match = find_closest_version(file, catalog)
    if match is None:
        return propose_questionnaire(file, catalog, answers)
    confirmation = differences.confirm_codes(file, match, answers)
    if confirmation and confirmation.answer != "same":
        shared = (
            match.questions
            if confirmation.answer == "shared"
            else match_by_text(file.profiles, catalog.questions.values())
        )
        return _build_recognition(file, catalog, answers, ColumnAssignment(dict(shared), [confirmation]), None)
    assignment = differences.compare_questions(match, answers)
    if rejections := [entry for entry in assignment.differences if entry.answer == OTHER_QUESTIONNAIRE]:
        shared = match.questions if confirmation else match_by_text(file.profiles, catalog.questions.values())
        decisions = [*filter(None, [confirmation]), *rejections]
        return _build_recognition(file, catalog, answers, ColumnAssignment(dict(shared), decisions), None)
    assignment.differences[:0] = filter(None, [confirmation])
    assignment.ignored_columns += find_ignored_columns(file, match.questionnaire)
    return _build_recognition(file, catalog, answers, assignment, match)


def propose_questionnaire(
    file: RatingsPreview, catalog: Catalog | None = None, answers: QuestionnaireAnswers | None = None
) -> Recognition:
    """Propose a new questionnaire for a file: the kind, subject and scale of each question, and the direction.

    Parameters
    ----------
    file
        The result of `preview`.
    catalog
        The data set's catalog; empty by default. The questionnaire shares its questions with the same wording.
    answers
        The user's decisions so far.

    Returns
    -------
    Recognition
        The file's mapping and its differences. These include the direction, unless the file states it.
    """
    catalog, answers = catalog or Catalog(), answers or QuestionnaireAnswers()
    assignment = ColumnAssignment(match_by_text(file.profiles, catalog.questions.values()))
    differences.confirm_variants(file, catalog, assignment, answers)
    return _build_recognition(file, catalog, answers, assignment, None)


def _restore_known_questions(file: RatingsPreview, catalog: Catalog) -> RatingsPreview:
    """Return `file` with each known question as a question, even if its equal answers suggest a course column."""
    proposal, profiles = dict(file.proposal), list(file.profiles)
    attributes = proposal.get("course_attributes", [])
    for column in filter(None, [proposal.get("programme"), proposal.get("course_type"), *attributes]):
        if question := catalog.find_question(column):
            profiles.append(ColumnProfile(name=column, kind=question.kind, about=question.about, text=column))
            proposal = {role: value for role, value in proposal.items() if value != column}
            proposal["course_attributes"] = attributes = [name for name in attributes if name != column]
    return file.model_copy(update={"proposal": proposal, "profiles": profiles})


def _build_recognition(
    file: RatingsPreview,
    catalog: Catalog,
    answers: QuestionnaireAnswers,
    assignment: ColumnAssignment,
    match: VersionMatch | None,
) -> Recognition:
    """Return the recognition of `file` as the questionnaire of `match`, or as a new one if that is None."""
    earlier = match.version.mapping if match else None
    roles = choose_roles(file, earlier)
    if "target" not in roles:
        assignment.differences.append(target_choice := _ask_for_target(file, roles, answers))
        roles |= {"target": [target_choice.answer]} if target_choice.answer else {}
    covariates = [
        name
        for name in (*roles.get("covariates", []), *roles.get("categorical", []))
        if not catalog.find_question(name)
    ]
    role_keys = list_role_keys(roles) | set(map(normalize_name, covariates))
    profiles = [profile for profile in file.profiles if normalize_name(profile.name) not in role_keys]
    file = file.model_copy(update={"profiles": profiles})
    differences.compare_ranges(file, assignment, answers)
    questions = build_file_questions(file, catalog, assignment, answers)
    key = build_key("questionnaire", *sorted(entry.name for entry in profiles), *sorted(file.course_types))
    used_names = [questionnaire.name for questionnaire in catalog.questionnaires]
    name = (
        match.questionnaire.name
        if match
        else make_name_unique(answers.names.get(key) or _propose_name(file), used_names)
    )
    recognition = Recognition(key=key, name=name, is_new=match is None, questions=questions, catalog=catalog)
    low_is_best, direction = apply_directions(file, questions, catalog, answers, is_known=match is not None)
    recognition.differences = [*assignment.differences, *filter(None, [direction])]
    if "target" not in roles:
        return recognition
    try:
        _check_questions(questions, roles)
        mapping = build_mapping(file, roles, questions, earlier, low_is_best)
    except InputError as error:
        recognition.problem = str(error)
        return recognition
    recognition.mapping = mapping.model_copy(update={"questionnaire": name})
    recognition.catalog = _add_file(catalog, recognition.mapping, file, questions)
    if any(entry.key == DIRECTION_KEY for entry in recognition.open_differences):
        recognition.catalog.low_is_best = catalog.low_is_best
    questionnaire = recognition.catalog.find_questionnaire(name)
    if questionnaire and (version := questionnaire.find_version(recognition.mapping.questions)):
        recognition.version = version.number
        recognition.is_new_version = bool(match and len(questionnaire.versions) > len(match.questionnaire.versions))
    return recognition


def _add_file(catalog: Catalog, mapping: Mapping, file: RatingsPreview, questions: list[ProposedQuestion]) -> Catalog:
    """Return `catalog` with the file, and with what its preview shows in place of an import report."""
    is_new = catalog.find_questionnaire(mapping.questionnaire) is None
    catalog = catalog.add_import(mapping, course_types=file.course_types)
    if is_new:
        catalog.questionnaires[-1].is_for_teams = file.has_teacher_blocks
    ranges = estimate_ranges(file.profiles)
    for question in questions:
        if question.is_new and not question.exclusion:
            entry = catalog.questions[question.name]
            entry.is_reversed = question.is_reversed
            if question.is_scored and not entry.scale_range:
                entry.scale_range = ranges.get(question.column)
    return catalog


def _check_questions(questions: list[ProposedQuestion], roles: MappingFields) -> None:
    """Raise `InputError` if the file has no item, or if its layout prevents reading a question under another name."""
    used = [question for question in questions if not question.exclusion]
    if not any(question.is_scored for question in used):
        raise InputError(_("No column holds ratings on a scale. Import this file on its own, and choose its columns."))
    renamed = [entry.column for entry in used if normalize_name(entry.name) != normalize_name(entry.column)]
    if renamed and ("item_column" in roles or "rater_columns" in roles):
        message = _(
            "The items {items} need other names to be told apart from, or joined with, earlier questions. "
            "Rename them in the file, or import it into another data set."
        )
        raise InputError(message.format(items=format_list(renamed)))


def _ask_for_target(file: RatingsPreview, roles: MappingFields, answers: QuestionnaireAnswers) -> Difference:
    items = {profile.name for profile in file.profiles if profile.kind == "scale_item"}
    role_keys = list_role_keys(roles)
    columns = [column for column in file.columns if normalize_name(column) not in role_keys]
    columns = sorted(columns, key=items.__contains__)[:MAX_TARGET_CHOICES]
    text = _("No column name says who was rated. Choose that column.")
    return answers.resolve_difference(
        build_key("target", *file.columns), "target", text, {name: name for name in columns}
    )


def _propose_name(file: RatingsPreview) -> str:
    if file.has_teacher_blocks:
        return _("Team teaching")
    return file.course_types[0][:60] if len(file.course_types) == 1 else _("Questionnaire")
