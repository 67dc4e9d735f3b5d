"""Recognition and reading of a batch's exports, with targets and terms as each file spells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from raterlens.batches.files import BatchFile
from raterlens.batches.questions import QuestionLog, get_choices, get_effective_answer
from raterlens.batches.review_types import BatchAnswers, FileAnswers, FileReview, Topic
from raterlens.data.importing import read_ratings
from raterlens.data.mapping.identity_mapping import IDENTITY_FIELDS
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportFailed, ImportProblem, build_import_error
from raterlens.data.proposal.file_preview import RatingsPreview
from raterlens.data.ratings import Ratings
from raterlens.data.report import ImportedRatings
from raterlens.data.terms.term_order import sort_terms
from raterlens.language import _
from raterlens.questionnaires import DIRECTION_KEY, Catalog, Recognition, recognise_file

MAX_READ_ATTEMPTS = 30  # per file; each resolves at least one question
_ANSWER_FIELDS = ("items", "score_column", "rater_columns")
_BATCH_FIELDS = (*IDENTITY_FIELDS, "similar_names", "shared_names")  # resolved for all files together


@dataclass(frozen=True)
class ExportFile:
    file: BatchFile
    review: FileReview
    preview: RatingsPreview
    answers: FileAnswers


@dataclass
class ReadExport:
    source: ExportFile
    mapping: Mapping
    imported: ImportedRatings


def sort_exports(exports: Sequence[ExportFile]) -> list[ExportFile]:
    """Sort `exports` by their first term and their content, so that neither their order nor their names matter.

    Of two files with the same term and columns, the smaller one comes first, so that a fuller export can replace it.
    """

    def get_term(export: ExportFile) -> str:
        preview, column = export.preview, export.preview.proposal.get("term")
        has_term = preview.rows and column in preview.columns
        return preview.rows[0][preview.columns.index(column)] if has_term and column else export.answers.term or ""

    ranks = {term: rank for rank, term in enumerate(sort_terms(map(get_term, exports)))}

    def get_sort_key(export: ExportFile) -> tuple[Any, ...]:
        layout = (export.preview.has_teacher_blocks, export.preview.course_types, export.preview.columns)
        return (ranks[get_term(export)], *layout, export.file.path.stat().st_size, export.file.sha256)

    return sorted(exports, key=get_sort_key)


def recognise_export(
    export: ExportFile, catalog: Catalog, answers: BatchAnswers, questions: QuestionLog
) -> tuple[Mapping | None, Recognition | None]:
    """Return the mapping of `export`, and its recognition unless `answers` give a complete mapping.

    The mapping is None if a question must be answered first. Raise `InputError` if there can be none.
    """
    overrides = {name: value for name, value in answers.mapping.items() if name not in _BATCH_FIELDS}
    overrides |= export.answers.mapping
    if overrides.get("target") and any(map(overrides.get, _ANSWER_FIELDS)):
        return Mapping.parse(overrides), None
    choices = answers.questionnaires.choices | answers.choices
    if "low_is_best" in overrides:
        choices[DIRECTION_KEY] = "lowest" if overrides.pop("low_is_best") else "highest"
    roles = {name: value for name, value in overrides.items() if name not in _ANSWER_FIELDS}
    preview = export.preview.model_copy(update={"proposal": export.preview.proposal | roles})
    recognition = recognise_file(preview, catalog, answers.questionnaires.model_copy(update={"choices": choices}))
    if recognition.mapping is None and not any(question.is_scored for question in recognition.questions):
        message = _("The file has neither ratings on a scale nor the columns of a staff or course list")
        raise build_import_error(message, _("Correct its column names, or leave it out."))
    for difference in recognition.differences:
        topic: Topic = "direction" if difference.kind == "direction" else "questionnaires"
        labels = {choice.value: choice.label for choice in difference.choices}
        question = questions.add_question(topic, difference.key, difference.text, labels, file_id=export.file.id)
        question.answer = difference.answer
    if recognition.problem:
        raise ImportFailed([ImportProblem(message=recognition.problem.rstrip("."), remedy="")])
    return recognition.mapping and recognition.mapping.changed(overrides), recognition


def read_export(
    export: ExportFile, mapping: Mapping, known: Ratings | None, confidential: bool, questions: QuestionLog
) -> ReadExport:
    """Read `export`, resolving the import's questions by their answers, or else by their suggestions.

    A file that raises no question is read once. Raise `ImportFailed` with the problems that no choice resolves.
    """
    for _attempt in range(MAX_READ_ATTEMPTS):
        try:
            imported = read_ratings(export.file.path, mapping, confidential, known, defer_identities=True)
        except ImportFailed as error:
            changed = _apply_answers(error.problems, mapping, export, questions)
            if changed == mapping:
                raise
            mapping = changed
        else:
            return ReadExport(export, mapping.changed({"known_columns": imported.report.columns}), imported)
    raise build_import_error(_("The file raises too many questions"), _("Import it on its own."))


def _apply_answers(
    problems: list[ImportProblem], mapping: Mapping, export: ExportFile, questions: QuestionLog
) -> Mapping:
    file = export.file
    replaced: dict[str, Any] = {}
    for problem in filter(get_choices, problems):
        # Choices are computed from the same mapping, so a second one for a list would undo the first.
        if any(replaced.get(name, value) != value for name, value in get_choices(problem)[0].change.items()):
            continue
        location = f" ({problem.location})" if problem.location else ""
        question, choices = questions.add_problem(
            "answers", problem, [f"{file.name}: {problem.message}{location}."], file.id
        )
        export.review.asked_problems.append(problem)
        change = choices[get_effective_answer(question)].change
        is_merged = {name: isinstance(value, dict) or name == "missing" for name, value in change.items()}
        replaced |= {name: value for name, value in change.items() if not is_merged[name]}
        mapping = mapping.changed(change)
    return mapping
