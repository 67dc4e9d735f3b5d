"""The review and import of a batch: one pass that reads every file, asks what is open, and appends the exports."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from raterlens.batches.appending import append_disjoint_exports, append_export, restrict_term_order
from raterlens.batches.classification import classify_file, is_unsupported
from raterlens.batches.exports import ExportFile, ReadExport, read_export, recognise_export, sort_exports
from raterlens.batches.files import BatchFile
from raterlens.batches.identities import identify_batch
from raterlens.batches.lists import (
    merge_course_entries,
    merge_staff_entries,
    read_course_list,
    read_staff_list,
)
from raterlens.batches.people.staff_labels import merge_staff
from raterlens.batches.questions import QuestionLog
from raterlens.batches.records import CourseEntry, IdentityDecisions, KnownRecords, StaffEntry
from raterlens.batches.review_types import (
    BatchAnswers,
    BatchResult,
    BatchReview,
    FileAnswers,
    FileReview,
    ImportedBatch,
    ImportedExport,
    PrepareExport,
    ProgressCallback,
    SkipReason,
)
from raterlens.batches.summary import list_people_notes, summarize_people, summarize_terms
from raterlens.data.appending.combining import merge_scales
from raterlens.data.appending.provenance import attach_provenance
from raterlens.data.notes import Note
from raterlens.data.problems import ImportFailed, ImportProblem, format_list, quote_text
from raterlens.data.proposal.file_preview import preview
from raterlens.data.ratings import Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.questionnaires import Catalog, Recognition

# The completed fractions when all files are opened, when all are read, and when the identities are resolved.
OPENING_PROGRESS, READING_PROGRESS, IDENTITY_PROGRESS = 0.15, 0.65, 0.8


def review_batch(
    files: Sequence[BatchFile],
    known: KnownRecords | None = None,
    answers: BatchAnswers | None = None,
    on_progress: ProgressCallback | None = None,
    *,
    prepare: PrepareExport | None = None,
    confidential: bool = False,
) -> BatchResult:
    """Review a batch of exports and lists, and import it in memory if nothing is open. Nothing is stored.

    The result does not depend on the order of `files`. A bad file raises no error, but has problems in the review.

    Parameters
    ----------
    files
        The result of `expand_files`.
    known
        The data set and the directory that the batch is added to; nothing by default.
    answers
        The answers to an earlier review of the same files.
    on_progress
        Called with the completed fraction.
    prepare
        Transforms each export before it is appended, e.g. to pseudonymize raters. If it attaches no provenance, the
        import's id is the file's id.
    confidential
        Whether to omit rater ids from the warnings.

    Returns
    -------
    BatchResult
        The review, and the imported batch if the review has no problem and no open question.
    """
    reviewer = _Reviewer(known or KnownRecords(), answers or BatchAnswers(), on_progress or (lambda _fraction: None))
    for count, file in enumerate(sorted(files, key=lambda file: file.id), start=1):
        reviewer.open_file(file)
        reviewer.on_progress(OPENING_PROGRESS * (count / len(files)))
    exports = reviewer.read_exports(confidential)
    imported = None
    with _collect_problems(reviewer.review):
        imported = reviewer.import_exports(exports, prepare)
    review = reviewer.review
    review.files.sort(key=lambda file: (file.name, file.id))
    review.questions = reviewer.questions.questions
    if all(file.skipped for file in review.files):
        review.problems.append(
            ImportProblem(message=_("There is nothing new to import"), remedy=_("Choose other files."))
        )
    reviewer.on_progress(1.0)
    return BatchResult(review, imported if review.is_ready else None)


class _Reviewer:
    def __init__(self, known: KnownRecords, answers: BatchAnswers, on_progress: ProgressCallback) -> None:
        self.known, self.answers, self.on_progress = known, answers, on_progress
        self.review = BatchReview(files=[])
        self.questions = QuestionLog(answers.choices)
        self.export_files: list[ExportFile] = []
        self.staff: dict[tuple[str, ...], StaffEntry] = {}
        self.courses: dict[tuple[str, ...], CourseEntry] = {}

    def open_file(self, file: BatchFile) -> None:
        """Classify `file`, and read it if it is a list."""
        answers = self.answers.files.get(file.id, FileAnswers())
        review = FileReview(id=file.id, name=file.name, skipped=self._find_skip_reason(file, answers))
        self.review.files.append(review)
        if review.skipped:
            return
        with _collect_problems(review):
            options = (self.answers.mapping if answers.kind in (None, "export") else {}) | answers.mapping
            head = preview(file.path, **{name: options.get(name) for name in ("sheet", "encoding", "separator")})
            review.kind = answers.kind or classify_file(file.path, head)
            if review.kind == "export":
                self.export_files.append(ExportFile(file, review, head, answers))
            elif review.kind == "staff_list":
                review.row_count = len(people := read_staff_list(file.path))
                for person in people:
                    self.staff[person.key] = merge_staff_entries(self.staff.get(person.key, person), person)
            else:
                review.row_count = len(courses := read_course_list(file.path))
                for course in courses:
                    self.courses[course.key] = merge_course_entries(self.courses.get(course.key, course), course)
            if review.kind == "export" and len(head.sheets) > 1:
                review.warnings.append(_build_sheet_note(str(head.sheet), head.sheets))

    def read_exports(self, confidential: bool) -> list[ReadExport]:
        """Recognise and read the exports, and return those without a problem in the order of appending."""
        catalog, exports = self.known.catalog, []
        recognitions: dict[tuple[str, int], Recognition] = {}
        files = sort_exports(self.export_files)
        sizes = [export.file.path.stat().st_size for export in files]
        for index, export in enumerate(files):
            self.on_progress(OPENING_PROGRESS + (READING_PROGRESS - OPENING_PROGRESS) * sum(sizes[:index]) / sum(sizes))
            with _collect_problems(export.review):
                mapping, recognition = recognise_export(export, catalog, self.answers, self.questions)
                if recognition:
                    catalog = recognition.catalog
                    first = recognitions.setdefault((recognition.name, recognition.version), recognition)
                    export.review.questionnaire = first.key
                if mapping:
                    exports.append(read_export(export, mapping, self.known.ratings, confidential, self.questions))
        self.review.questionnaires = list(recognitions.values())
        self.on_progress(READING_PROGRESS)
        return self._select_dated(exports)

    def import_exports(self, exports: list[ReadExport], prepare: PrepareExport | None) -> ImportedBatch:
        """Resolve the identities of `exports`, append them, and complete the review."""
        known, review = self.known, self.review
        staff, staff_indices = merge_staff(known.staff, [self.staff[key] for key in sorted(self.staff)])
        courses = [self.courses[key] for key in sorted(self.courses)]
        identities = identify_batch(exports, staff, courses, known, self.answers, self.questions)
        self.on_progress(IDENTITY_PROGRESS)
        ratings, exports = self._append_exports(exports, prepare)

        labels = identities.people.listed.labels
        directory = tuple(entry.model_copy(update={"label": label}) for entry, label in zip(staff, labels, strict=True))
        added = _select_added(ratings, exports)
        review.terms = summarize_terms(identities, added, known.ratings)
        review.people = summarize_people(identities.people, [labels[index] for index in staff_indices], added)
        review.notes += [*identities.notes, *list_people_notes(review.people, identities.people)]
        catalog = _extend_catalog(known.catalog, exports)
        return ImportedBatch(
            ratings=ratings,
            scales=merge_scales(catalog.scales, {}, ratings) if ratings else {},
            catalog=catalog,
            exports=tuple(ImportedExport(export.source.file, export.mapping, export.imported) for export in exports),
            staff=tuple(directory[index] for index in staff_indices),
            courses=tuple(identities.courses),
            directory=directory,
            terms=tuple(identities.terms.order),
            decisions=identities.decisions,
        )

    def _find_skip_reason(self, file: BatchFile, answers: FileAnswers) -> SkipReason | None:
        imports = self.known.ratings.imports if self.known.ratings else ()
        sheet = (self.answers.mapping | answers.mapping).get("sheet")
        if file.id in self.answers.excluded_files:
            return "excluded"
        if file.duplicate_of:
            return "duplicate"
        # A checksum is "SHA-256:sheet", and each sheet of a workbook is a separate import.
        checksums = (origin.checksum.partition(":") for origin in imports)
        if any(sha256 == file.sha256 and sheet in (None, name) for sha256, _colon, name in checksums):
            return "imported_before"
        return "unsupported" if is_unsupported(file) and not answers.kind else None

    def _select_dated(self, exports: list[ReadExport]) -> list[ReadExport]:
        """Return `exports` without those that lack a term while others have one, and give those a problem."""
        known = self.known.ratings
        if known and not known.term:
            return exports
        dated = [export for export in exports if export.imported.ratings.term or export.source.answers.term]
        for export in exports:
            review = export.source.review
            review.needs_term = export.imported.ratings.term is None
            if review.needs_term and not export.source.answers.term and (known or dated):
                message, remedy = _("The file has no term column"), _("Name the term of its ratings.")
                review.problems.append(ImportProblem(message=message, remedy=remedy, option="--file-term"))
        return dated if known or dated else exports

    def _append_exports(
        self, exports: list[ReadExport], prepare: PrepareExport | None
    ) -> tuple[Ratings | None, list[ReadExport]]:
        """Return the earlier ratings with `exports` appended, and the exports of which ratings remain."""
        prepared = []
        for export in exports:
            with _collect_problems(export.source.review):
                _prepare_export(export, prepare)
                prepared.append(export)
        ratings = self.known.ratings
        if appended := append_disjoint_exports(ratings, prepared):
            ratings = appended.ratings
            self.review.notes += appended.warnings
        else:
            for index, export in enumerate(prepared):
                self.on_progress(IDENTITY_PROGRESS + (1 - IDENTITY_PROGRESS) * index / len(prepared))
                with _collect_problems(export.source.review):
                    ratings = append_export(ratings, export, prepared[:index], self.questions)
        for export in exports:
            _describe_export(export)
        import_ids = {origin.id for origin in ratings.imports} if ratings else set()
        remaining = [export for export in exports if any(o.id in import_ids for o in export.imported.ratings.imports)]
        return ratings and restrict_term_order(ratings), remaining


def _prepare_export(export: ReadExport, prepare: PrepareExport | None) -> None:
    file = export.source.file
    if prepare:
        export.imported, export.mapping = prepare(file, export.imported, export.mapping)
    if not export.imported.ratings.imports:
        ratings = attach_provenance(export.imported.ratings, file.id, f"{file.sha256}:{export.mapping.sheet or ''}")
        export.imported = replace(export.imported, ratings=ratings)


def _describe_export(export: ReadExport) -> None:
    review, imported = export.source.review, export.imported
    review.report, review.terms = imported.report, imported.ratings.terms_in_time_order
    review.row_count, review.comment_count = imported.ratings.count_sheets(), len(imported.comments)
    review.warnings += imported.report.warnings


def _select_added(ratings: Ratings | None, exports: Sequence[ReadExport]) -> Ratings | None:
    """Return the rows of `ratings` that come from `exports`, or None if there are none."""
    if not (ratings and exports):
        return None
    import_ids = {export.imported.ratings.imports[0].id for export in exports}
    is_added = np.array([origin.id in import_ids for origin in ratings.imports])
    return ratings if is_added.all() else ratings.subset(is_added[ratings.get_import_codes()])


def _extend_catalog(catalog: Catalog, exports: Sequence[ReadExport]) -> Catalog:
    for export in exports:
        mapping = export.mapping.model_copy(update=dict(IdentityDecisions()))
        course_types = dict.fromkeys(details.course_type for details in export.imported.offerings)
        catalog = catalog.add_import(mapping, export.imported.report, list(filter(None, course_types)))
    return catalog


def _build_sheet_note(sheet: str, sheets: list[str]) -> Note:
    return Note.from_callable(
        lambda: _("Of the sheets {sheets}, only {sheet} was read.").format(
            sheets=format_list(sheets), sheet=quote_text(sheet)
        )
    )


@contextmanager
def _collect_problems(review: FileReview | BatchReview) -> Iterator[None]:
    """Add an `InputError` of the block to the problems of `review`."""
    try:
        yield
    except ImportFailed as error:
        review.problems += [problem.model_copy(update={"question": None}) for problem in error.problems]
    except InputError as error:
        review.problems.append(ImportProblem(message=str(error).rstrip("."), remedy=""))
