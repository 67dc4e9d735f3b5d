"""The questions, scales and questionnaires of one data set."""

from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import BaseModel

from raterlens.data import (
    SCORED_KINDS,
    ImportReport,
    Mapping,
    QuestionKind,
    QuestionOptions,
    QuestionSubject,
    get_question_text,
    get_stems,
    has_target_markers,
    normalize_name,
)
from raterlens.language import _


class Question(BaseModel):
    name: str  # its identity within the data set, and its name in `Ratings`
    text: str
    kind: QuestionKind = "scale_item"
    about: QuestionSubject = "teacher"
    labels: list[str] = []  # from the lowest number to the highest
    scale: str | None = None
    scale_range: tuple[int, int] | None = None  # None if unknown, or if the answers are not categories
    is_reversed: bool = False  # its best number is at the other end than the data set's
    is_per_teacher: bool = False  # some file has it once per teacher of a sheet
    headers: list[str] = []  # the headers and texts under which files have had it

    @property
    def is_scored(self) -> bool:
        return self.kind in SCORED_KINDS

    @property
    def options(self) -> QuestionOptions:
        """The argument of `compute_question_distributions`. Labels that do not fit the range are numbered from 1."""
        is_fitting = self.scale_range and len(self.labels) in (0, self.scale_range[1] - self.scale_range[0] + 1)
        scale_range = self.scale_range if is_fitting else None
        return QuestionOptions(
            kind=self.kind, about=self.about, text=self.text, labels=self.labels, scale_range=scale_range
        )


class QuestionnaireVersion(BaseModel):
    number: int  # from 1
    questions: list[str]  # names
    mapping: Mapping  # of the latest file of this version


class Questionnaire(BaseModel):
    name: str
    versions: list[QuestionnaireVersion] = []  # earliest first
    course_types: list[str] = []  # of the offerings that have used it
    is_for_teams: bool = False  # its first file had a block of questions per teacher

    def find_version(self, names: Iterable[str]) -> QuestionnaireVersion | None:
        """Return the version with exactly the questions `names`, in any order, or None."""
        keys = set(map(normalize_name, names))
        return next((version for version in self.versions if set(map(normalize_name, version.questions)) == keys), None)


class Catalog(BaseModel):
    """The questions and questionnaires of a data set. Its methods return copies."""

    questions: dict[str, Question] = {}  # by name, in order of first use
    questionnaires: list[Questionnaire] = []
    low_is_best: bool | None = None  # the direction of the data set; None until a file has set it

    @classmethod
    def from_mappings(cls, mappings: Iterable[Mapping]) -> Self:
        """Return the catalog of a data set that was imported with `mappings`, earliest first."""
        catalog = cls()
        for mapping in mappings:
            catalog = catalog.add_import(mapping)
        return catalog

    @property
    def scales(self) -> dict[str, tuple[str, ...]]:
        """The question names by scale; empty if the data set analyses all items as one unnamed scale."""
        names = dict.fromkeys(question.scale for question in self.questions.values() if question.scale)
        return {name: tuple(entry.name for entry in self.questions.values() if entry.scale == name) for name in names}

    @property
    def has_unnamed_scale(self) -> bool:
        return not self.scales and any(question.kind == "scale_item" for question in self.questions.values())

    def find_question(self, name: str) -> Question | None:
        """Return the question `name`, matched by `normalize_name`, or None."""
        if name in self.questions:
            return self.questions[name]
        key = normalize_name(name)
        return next((question for question in self.questions.values() if normalize_name(question.name) == key), None)

    def find_questionnaire(self, name: str) -> Questionnaire | None:
        """Return the questionnaire `name`, matched by `normalize_name`, or None."""
        key = normalize_name(name)
        return next((entry for entry in self.questionnaires if normalize_name(entry.name) == key), None)

    def choose_questionnaire_name(self, mapping: Mapping, report: ImportReport | None = None) -> str:
        """Return the name of the questionnaire that a file with `mapping` and `report` belongs to; it may be new.

        That is `mapping.questionnaire`. A mapping without one belongs to the questionnaire with the most similar
        version, if they have at least half of the questions of the larger one in common.
        """
        if mapping.questionnaire:
            return mapping.questionnaire
        keys = set(map(normalize_name, list_question_names(mapping, report)))
        overlaps = [
            (len(keys.intersection(map(normalize_name, names))) / max(len(keys), len(names), 1), entry.name)
            for entry in self.questionnaires
            for names in (version.questions for version in entry.versions)
        ]
        overlap, name = max(overlaps, key=lambda entry: entry[0], default=(0.0, ""))
        used_names = [entry.name for entry in self.questionnaires]
        return name if overlap >= 0.5 else make_name_unique(_("Questionnaire"), used_names)

    def add_import(
        self, mapping: Mapping, report: ImportReport | None = None, course_types: Sequence[str] = (), name: str = ""
    ) -> Self:
        """Return the catalog after the import of a file.

        Parameters
        ----------
        mapping
            The file's mapping. A known question keeps its kind, text, labels and scale.
        report
            The file's import report, which gives the items' ranges and directions, and the items of a long-format file.
        course_types
            The types of the file's offerings.
        name
            The name of the file's questionnaire; by default the result of `choose_questionnaire_name`.

        Returns
        -------
        Catalog
            A copy with the file's questions, and with a new questionnaire or version unless it has one of them.
        """
        catalog = self.model_copy(update={"questions": dict(self.questions), "questionnaires": [*self.questionnaires]})
        if catalog.low_is_best is None:
            catalog.low_is_best = mapping.low_is_best or bool(report and report.labelled_best == "lowest")
        columns = report.columns if report else mapping.known_columns
        repeated_keys = set(map(normalize_name, get_stems(columns)))
        names = []
        for question_name in list_question_names(mapping, report):
            question = _build_question(question_name, mapping, report, repeated_keys)
            if known := self.find_question(question_name):
                question = _merge_questions(known, question, has_scales=not self.has_unnamed_scale)
            catalog.questions[question.name] = question
            names.append(question.name)

        name = name or self.choose_questionnaire_name(mapping, report)
        earlier = self.find_questionnaire(name)
        is_for_teams = any(has_target_markers([column]) for column in columns)
        entry = (earlier or Questionnaire(name=name, is_for_teams=is_for_teams)).model_copy()
        version = entry.find_version(names)
        number = version.number if version else max((other.number for other in entry.versions), default=0) + 1
        versions = [other for other in entry.versions if other is not version]
        versions.append(QuestionnaireVersion(number=number, questions=names, mapping=mapping))
        entry.versions = sorted(versions, key=lambda other: other.number)
        entry.course_types = list(dict.fromkeys([*entry.course_types, *course_types]))
        catalog.questionnaires = [entry if other is earlier else other for other in self.questionnaires]
        catalog.questionnaires += [] if earlier else [entry]
        return catalog


def list_question_names(mapping: Mapping, report: ImportReport | None = None) -> list[str]:
    """Return the names of a file's questions. With `report`, omit those of a saved `mapping` that the file lacks."""
    scale_items = [item for items in mapping.scales.values() for item in items]
    names = [*mapping.questions, *(report.items if report else ()), *mapping.items, *scale_items]
    spellings = {normalize_name(name): name for name in [*names, *(report.items if report else ())]}
    if report:
        present = set(map(normalize_name, [*report.items, *report.columns, *report.unscored, *report.comments]))
        listed = set(map(normalize_name, [*report.items, *mapping.items, *mapping.unscored_questions]))
        spellings = {key: name for key, name in spellings.items() if key in present and key in listed}
        indices = {normalize_name(column): index for index, column in enumerate(report.columns)}
        # A question whose header differs from its name has no index. A complete `mapping.questions` then has the order.
        if spellings.keys() <= indices.keys() or not spellings.keys() <= set(map(normalize_name, mapping.questions)):
            return [spellings[key] for key in sorted(spellings, key=lambda key: indices.get(key, len(indices)))]
    return list(spellings.values())


def make_name_unique(name: str, used_names: Iterable[str]) -> str:
    """Return `name`, with a counter from 2 in parentheses if it is among `used_names`."""
    keys = set(map(normalize_name, used_names))
    candidates = (name, *(f"{name} ({counter})" for counter in range(2, len(keys) + 2)))
    return next(candidate for candidate in candidates if normalize_name(candidate) not in keys)


def _build_question(name: str, mapping: Mapping, report: ImportReport | None, repeated_keys: set[str]) -> Question:
    key = normalize_name(name)
    options = next((entry for other, entry in mapping.questions.items() if normalize_name(other) == key), None)
    options = options or QuestionOptions()
    sources = mapping.merged_columns.get(name, [])
    question = Question(
        name=name,
        text=options.text or get_question_text(name),
        kind=options.kind,
        about=options.about,
        labels=options.labels,
        scale=next((scale for scale, items in mapping.scales.items() if key in map(normalize_name, items)), None),
        scale_range=options.scale_range,
        is_reversed=key in map(normalize_name, mapping.reverse),
        headers=list(dict.fromkeys([*(sources or [name]), *filter(None, [options.text])])),
    )
    is_read_per_teacher = name in report.teacher_questions if report else options.about == "teacher"
    if is_read_per_teacher and not repeated_keys.isdisjoint(map(normalize_name, [name, *sources])):
        question.is_per_teacher, question.about = True, "teacher"
    if question.is_scored:
        coding = mapping.get_item_options(name)
        question.labels = question.labels or coding.labels
        question.scale_range = (1, len(coding.labels)) if coding.labels else coding.scale_range
        if summary := report and report.items.get(name):
            question.scale_range, question.is_reversed = (summary.lowest, summary.highest), summary.reversed
    return question


def _merge_questions(known: Question, added: Question, has_scales: bool) -> Question:
    """Return `known` with the headers and range of `added`, and with its scale if `known` was in an unnamed one."""
    question = known.model_copy()
    question.headers = list(dict.fromkeys([*known.headers, *added.headers]))
    question.labels = known.labels or added.labels
    if ends := [*(known.scale_range or ()), *(added.scale_range or ())]:
        question.scale_range = (min(ends), max(ends))
    if known.text == known.name:
        question.text = added.text
    if added.is_per_teacher:
        question.is_per_teacher, question.about = True, "teacher"
    if not has_scales and known.kind == "scale_item":
        question.scale = added.scale
    return question
