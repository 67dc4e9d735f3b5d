"""The data sets, counts and response rate of a term, from the directory's tables alone."""

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from raterlens_backend.evaluations.settings import parse_settings
from raterlens_backend.storage.comment_tables import CommentGroup, CommentText
from raterlens_backend.storage.record_tables import DatasetTerm, ImportPart, Offering, OfferingTeacher
from raterlens_backend.storage.tables import Dataset, Import


class TermDataset(BaseModel):
    id: str
    name: str
    simulated: bool
    has_settings: bool = Field(description="Whether the office has saved its evaluation settings.")
    minimum_raters: int = Field(description="That of its evaluation settings; 1 if the raters are named.")

    @classmethod
    def from_row(cls, dataset: Dataset) -> "TermDataset":
        return cls(
            id=dataset.id,
            name=dataset.name,
            simulated=dataset.simulated,
            has_settings=dataset.evaluation_settings is not None,
            minimum_raters=parse_settings(dataset).get_min_raters(dataset.named_raters),
        )


class ResponseRate(BaseModel):
    """The response rate of the offerings that have sheets and a known enrolment."""

    rate: float = Field(description="`sheet_count` divided by `enrolment`.")
    offering_count: int
    sheet_count: int = Field(description="An offering contributes at most its enrolment.")
    enrolment: int
    exceeded_offering_count: int = Field(description="The offerings with more sheets than their enrolment.")


class TermTotals(BaseModel):
    offering_count: int = Field(description="The offerings with sheets.")
    listed_offering_count: int = Field(description="The offerings that only a course list has.")
    below_minimum_count: int = Field(description="The offerings with sheets, but with fewer than the minimum.")
    teacher_count: int = Field(description="The people who were rated.")
    sheet_count: int = Field(description="A sheet about several teachers counts once. Expired sheets are included.")
    expired_sheet_count: int
    comment_count: int
    response_rate: ResponseRate | None


def list_term_datasets(session: Session, term_id: str) -> list[TermDataset]:
    """Return the data sets with sheets of the term: the standing data set first, then the newest."""
    dataset_ids = select(Offering.dataset_id).where(Offering.term_id == term_id)
    linked_ids = select(DatasetTerm.dataset_id).where(DatasetTerm.term_id == term_id)
    query = (
        select(Dataset)
        .where(Dataset.id.in_(linked_ids) | Dataset.id.in_(dataset_ids))
        .order_by(Dataset.last_batch_at.desc().nulls_last(), Dataset.created_at.desc())
    )
    return list(map(TermDataset.from_row, session.scalars(query)))


def compute_term_totals(session: Session, term_id: str, dataset: TermDataset | None) -> TermTotals:
    """Count the term's offerings in `dataset`. With None, only those of course lists are counted."""
    in_term = Offering.term_id == term_id
    in_scope = in_term & (Offering.dataset_id == (dataset.id if dataset else ""))
    is_below_minimum = Offering.sheet_count < (dataset.minimum_raters if dataset else 0)
    sums = select(func.count(), func.count().filter(is_below_minimum), func.sum(Offering.sheet_count))
    offering_count, below_minimum_count, sheet_count = session.execute(sums.where(in_scope)).one()
    teachers = select(func.count(OfferingTeacher.person_id.distinct())).join(Offering)
    return TermTotals(
        offering_count=offering_count,
        listed_offering_count=session.scalar(select(func.count()).where(in_term, Offering.dataset_id.is_(None))) or 0,
        below_minimum_count=below_minimum_count,
        teacher_count=session.scalar(teachers.where(in_scope, OfferingTeacher.has_ratings)) or 0,
        sheet_count=sheet_count or 0,
        expired_sheet_count=count_expired_sheets(session, in_scope),
        comment_count=count_comments(session, in_scope),
        response_rate=_compute_response_rate(session, in_scope),
    )


def count_expired_sheets(session: Session, scope: ColumnElement[bool]) -> int:
    """Return the number of expired sheets of the offerings that satisfy `scope`."""
    expired_ids = list(session.scalars(select(Import.id).where(Import.expired_at.is_not(None))))
    if not expired_ids:
        return 0
    parts = select(ImportPart.import_id, ImportPart.offering_id, ImportPart.sheet_count).join(Offering).distinct()
    expired = parts.where(scope, ImportPart.import_id.in_(expired_ids)).subquery()
    return session.scalar(select(func.sum(expired.c.sheet_count))) or 0


def count_comments(session: Session, scope: ColumnElement[bool]) -> int:
    """Return the number of comments on the offerings that satisfy `scope`."""
    comments = select(func.count()).select_from(CommentText).join(CommentGroup).join(Offering)
    return session.scalar(comments.where(scope)) or 0


def _compute_response_rate(session: Session, scope: ColumnElement[bool]) -> ResponseRate | None:
    is_exceeded = Offering.sheet_count > Offering.enrolment
    capped_count = case((is_exceeded, Offering.enrolment), else_=Offering.sheet_count)
    sums = select(func.count(), func.sum(capped_count), func.sum(Offering.enrolment), func.count().filter(is_exceeded))
    offering_count, sheet_count, enrolment, exceeded_count = session.execute(
        sums.where(scope, Offering.enrolment > 0)
    ).one()
    if not enrolment:
        return None
    return ResponseRate(
        rate=sheet_count / enrolment,
        offering_count=offering_count,
        sheet_count=sheet_count,
        enrolment=enrolment,
        exceeded_offering_count=exceeded_count,
    )
