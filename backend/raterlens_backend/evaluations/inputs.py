"""What an evaluation is computed from. It is outdated exactly if its term's inputs have changed since."""

from collections.abc import Iterable
from functools import reduce
from hashlib import sha256
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Text, cast, func, select
from sqlalchemy.orm import QueryableAttribute, Session

from raterlens.evaluation import MAX_EARLIER_TERM_COUNT
from raterlens_backend.evaluations.settings import ScoreSettings, parse_settings
from raterlens_backend.storage.questionnaire_tables import QuestionRow
from raterlens_backend.storage.record_tables import Offering, OfferingProgramme, Programme
from raterlens_backend.storage.tables import Dataset
from raterlens_backend.storage.term_digests import TermDigest, get_term_digests
from raterlens_backend.storage.term_records import get_term_ids

FIELD_SEPARATOR, ROW_SEPARATOR = "\x1f", "\x1e"
OutdatedReason = Literal["ratings", "scales", "offerings", "settings"]


class EvaluationInputs(BaseModel):
    """Each field covers only the window, which is the evaluated term and those before it that the model pools."""

    ratings: list[tuple[str | None, int]]  # the label and the checksum of each term, earliest first
    scales: str  # a checksum of the scale, kind, subject and edited text of each question that has an answer
    offerings: list[str]  # per term, a checksum of the directory's details
    settings: ScoreSettings

    @property
    def term_labels(self) -> list[str]:
        """The labels of the window's terms; empty if the data set has no terms."""
        return [label for label, _checksum in self.ratings if label is not None]

    def list_changes(self, current: "EvaluationInputs") -> list[OutdatedReason]:
        if self.ratings != current.ratings:  # which entails changes of offerings, and perhaps of scales
            reasons: list[OutdatedReason] = ["ratings", "settings"]
        else:
            reasons = ["scales", "offerings", "settings"]
        return [name for name in reasons if getattr(self, name) != getattr(current, name)]


class InputReader:
    """Read the current inputs of a data set's terms. Each term's offerings are queried at most once."""

    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset = session, dataset
        self._term_ids = get_term_ids(session, dataset.id)
        self._questions = session.scalars(select(QuestionRow).filter_by(dataset_id=dataset.id)).all()
        self._checksums: dict[str | None, str] = {}

    def read_inputs(self, term_id: str | None) -> EvaluationInputs:
        """Return the inputs of the term, without ratings if the data set lacks it. None is for data without terms."""
        window = self._list_window(term_id)
        answered = {name for term in window for name in term.questions}
        questions = [
            (row.name, row.scale, row.kind, row.about, row.edits.get("text"))
            for row in self._questions
            if row.name in answered
        ]
        return EvaluationInputs(
            ratings=[(term.label, term.checksum) for term in window],
            scales=_compute_checksum(map(repr, questions)),
            offerings=[self._get_offering_checksum(self._term_ids.get(term.label or "")) for term in window],
            settings=parse_settings(self._dataset).get_score_settings(),
        )

    def _list_window(self, term_id: str | None) -> list[TermDigest]:
        terms = get_term_digests(self._dataset)
        if term_id is None:
            return terms
        ends = [index + 1 for index, term in enumerate(terms) if self._term_ids.get(term.label or "") == term_id]
        return terms[: max(ends, default=0)][-1 - MAX_EARLIER_TERM_COUNT :]

    def _get_offering_checksum(self, term_id: str | None) -> str:
        if term_id not in self._checksums:
            scope = (Offering.dataset_id == self._dataset.id) & (Offering.term_id == term_id)
            columns = (Offering.id, Offering.title, Offering.course_type, Offering.department_id, Offering.enrolment)
            details = select(_aggregate_rows(*columns, Offering.attributes)).where(scope)
            programmes = select(_aggregate_rows(Offering.id, Programme.name)).join_from(OfferingProgramme, Offering)
            texts = map(self._session.scalar, (details, programmes.join(Programme).where(scope)))
            rows = [row for text in texts for row in (text or "").split(ROW_SEPARATOR)]
            self._checksums[term_id] = _compute_checksum(rows)
        return self._checksums[term_id]


def _aggregate_rows(*columns: QueryableAttribute[Any]) -> ColumnElement[str]:
    """Return all rows as one text, which is several times faster to fetch than a university's rows."""
    fields: list[ColumnElement[str]] = [func.coalesce(cast(column, Text), "") for column in columns]
    row = reduce(lambda left, right: left.concat(FIELD_SEPARATOR).concat(right), fields)
    return func.aggregate_strings(row, ROW_SEPARATOR)


def _compute_checksum(rows: Iterable[str]) -> str:
    """Return a checksum that is independent of the order of `rows`, which differs between databases."""
    return sha256(ROW_SEPARATOR.join(sorted(rows)).encode()).hexdigest()
