"""The serialisable review of a batch, the answers to it, and the imported result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, computed_field

from raterlens.batches.files import BatchFile
from raterlens.batches.records import CourseEntry, IdentityDecisions, StaffEntry
from raterlens.data.appending.combining import Scales
from raterlens.data.mapping.identity_mapping import NonBlankLabel
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.notes import Note
from raterlens.data.problems import ImportProblem, quote_text
from raterlens.data.ratings import Ratings
from raterlens.data.report import ImportedRatings, ImportReport
from raterlens.language import _
from raterlens.questionnaires import Catalog, QuestionnaireAnswers, Recognition

FileKind = Literal["export", "staff_list", "course_list"]
# "duplicate": of another file of the batch. "imported_before": the data set has it. "unsupported": a PDF or the like.
SkipReason = Literal["excluded", "duplicate", "imported_before", "unsupported"]
Topic = Literal["questionnaires", "direction", "answers", "terms", "people", "recurring"]


def _validate_mapping_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Validate each of `fields` as that field of `Mapping`. Together they need not be a complete mapping."""
    validated = {}
    for name, value in fields.items():
        if name not in Mapping.model_fields:
            raise ValueError(_("a mapping has no field {name}").format(name=quote_text(name)))
        adapter = TypeAdapter[Any](Mapping.model_fields[name].rebuild_annotation(), config=_FIELD_CONFIG)
        validated[name] = adapter.dump_python(adapter.validate_python(value), mode="json", exclude_unset=True)
    return validated


_FIELD_CONFIG = ConfigDict(coerce_numbers_to_str=True)
MappingChange = Annotated[dict[str, Any], AfterValidator(_validate_mapping_fields)]


class FileAnswers(BaseModel):
    """Overrides for one file."""

    model_config = ConfigDict(extra="forbid")

    kind: FileKind | None = None  # detected by default
    term: NonBlankLabel | None = None  # of an export without a term column
    mapping: MappingChange = {}  # like `BatchAnswers.mapping`, but without effect on identities


class BatchAnswers(BaseModel):
    """The answers to a review. Ids that the review does not have are ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    choices: dict[str, str] = {}
    """The id of the chosen answer, by the id of a question of the review."""
    excluded_files: list[str] = []
    """The ids of the files to leave out."""
    files: dict[str, FileAnswers] = {}
    """Overrides of a file's `kind`, `term` or `mapping`, by file id."""
    mapping: MappingChange = {}
    """A change to every export's recognised mapping, as for `Mapping.changed`.

    One that names the target and the answer columns is used instead of recognition.
    """
    questionnaires: QuestionnaireAnswers = QuestionnaireAnswers()
    """The names and edits of the proposed questionnaires."""


class BatchChoice(BaseModel):
    id: str
    label: str


class BatchQuestion(BaseModel):
    """A question about the whole batch. Its ids depend on its content, but not on the language or the file order."""

    id: str
    topic: Topic
    text: str
    evidence: list[str] = []
    choices: list[BatchChoice]  # the first one is the suggestion
    answer: str | None = None  # a choice's id; None while the question is open
    is_optional: bool = False  # it answers several other questions at once, which may instead be answered singly
    has_cells: bool = False  # it is about cells, which `FileReview.asked_problems` lists
    file_ids: list[str] = []  # empty if it is about no particular file


class FileReview(BaseModel):
    id: str
    name: str
    kind: FileKind | None = None  # None if it was not read
    skipped: SkipReason | None = None
    questionnaire: str | None = None  # of an export: `Recognition.key`
    terms: list[str] = []
    needs_term: bool = False  # the export has no term column, and `FileAnswers.term` can name its term
    row_count: int = 0  # the answer sheets of an export, or the entries of a list
    comment_count: int = 0
    report: ImportReport | None = None  # of an export
    warnings: list[Note] = []  # including those of `report`
    problems: list[ImportProblem] = []  # they have no question; the file must be corrected or excluded
    asked_problems: list[ImportProblem] = Field([], exclude=True)  # those that became questions, with their cells


class TermReview(BaseModel):
    name: str
    is_new: bool
    offering_count: int = 0  # in the batch's exports and course lists
    sheet_count: int = 0  # in the batch


class PersonReview(BaseModel):
    label: str
    name: str
    staff_id: str | None = None
    # "listed": in a staff list or the directory. "known": only in the earlier ratings. "new": in neither.
    status: Literal["listed", "known", "new"]
    spellings: list[str] = []  # in the exports, where they differ from `name`
    departments: list[str] = []
    rating_count: int = 0  # in the batch


class BatchReview(BaseModel):
    """What a batch would import. While questions are open, the figures assume the suggested choices."""

    files: list[FileReview]
    questionnaires: list[Recognition] = []  # one per questionnaire and version
    terms: list[TermReview] = []  # of the batch and the earlier ratings, earliest first
    people: list[PersonReview] = []  # of the batch's exports and staff lists, by name
    questions: list[BatchQuestion] = []  # answered ones too
    problems: list[ImportProblem] = []  # of the batch as a whole
    notes: list[Note] = []

    @property
    def open_questions(self) -> list[BatchQuestion]:
        return [question for question in self.questions if question.answer is None and not question.is_optional]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_ready(self) -> bool:
        """Whether the batch can be imported: it has no problem and no open question."""
        return not (self.open_questions or self.problems or any(file.problems for file in self.files))


@dataclass(frozen=True)
class ImportedExport:
    file: BatchFile
    mapping: Mapping  # with the cumulative identity decisions
    imported: ImportedRatings  # of this file alone, with final labels and with provenance


@dataclass(frozen=True)
class ImportedBatch:
    ratings: Ratings | None  # the earlier ratings with all exports appended; None if there are neither
    scales: Scales  # of `ratings`
    catalog: Catalog
    exports: tuple[ImportedExport, ...]  # in the order of appending; empty if the batch has only lists
    staff: tuple[StaffEntry, ...]  # of the batch's lists, each with its `label`
    courses: tuple[CourseEntry, ...]  # with final term names; `teachers` that were identified are target labels
    directory: tuple[StaffEntry, ...]  # `KnownRecords.staff` updated by `staff`, each with its `label`
    terms: tuple[str, ...]  # of `ratings` and `courses`, earliest first
    decisions: IdentityDecisions  # cumulative


@dataclass(frozen=True)
class BatchResult:
    review: BatchReview
    imported: ImportedBatch | None  # None unless `review.is_ready`


# Called once per export, after its identities are resolved and before it is appended. It may raise `ImportFailed`.
PrepareExport = Callable[[BatchFile, ImportedRatings, Mapping], tuple[ImportedRatings, Mapping]]
ProgressCallback = Callable[[float], None]  # receives the completed fraction, from 0 to 1
