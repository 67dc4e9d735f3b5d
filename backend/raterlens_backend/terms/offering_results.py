"""The results of one offering that need no model: its course questions, and each teacher's block."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from raterlens.presentation import QuestionResult
from raterlens_backend.datasets.management import get_dataset
from raterlens_backend.directory.names import Reference
from raterlens_backend.directory.offerings import OfferingSummary, get_offering
from raterlens_backend.storage.record_tables import Offering, Target
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Dataset
from raterlens_backend.terms.answers import open_answers
from raterlens_backend.terms.totals import TermDataset, count_expired_sheets


class TeacherBlock(BaseModel):
    teacher: Reference
    sheet_count: int = Field(description="The sheets about this teacher that have not expired.")
    questions: list[QuestionResult]


class OfferingResults(BaseModel):
    offering: OfferingSummary
    dataset: TermDataset | None = Field(None, description="None if only a course list has the offering.")
    expired_sheet_count: int = 0
    course_questions: list[QuestionResult] = Field([], description="Each sheet counts once, also in a team.")
    teachers: list[TeacherBlock] = []


def get_offering_results(store: Store, offering_id: str) -> OfferingResults:
    """Return the distributions of the questions that the offering's unexpired sheets answer."""
    offering = get_offering(store, offering_id)
    results = OfferingResults(offering=offering)
    if offering.dataset_id is None:
        return results
    dataset = get_dataset(store, offering.dataset_id)
    teachers = [teacher for teacher in offering.teachers if teacher.has_ratings]
    with store.transaction() as session:
        results.dataset = TermDataset.from_row(find_row(session, Dataset, dataset.id))
        results.expired_sheet_count = count_expired_sheets(session, Offering.id == offering_id)
        links = select(Target.label, Target.person_id).where(Target.dataset_id == dataset.id)
        person_ids = dict(session.execute(links.where(Target.person_id.in_([each.id for each in teachers]))).all())
    answers = open_answers(store, dataset, results.dataset.minimum_raters)
    if answers is None:
        return results
    ratings = answers.ratings
    in_course = answers.select_term(offering.term.id if offering.term else None)
    in_course &= answers.select_labels(ratings.course, [offering.course])
    all_questions = answers.describe(in_course & answers.select_labels(ratings.target, person_ids))
    results.course_questions = [question for question in all_questions if question.about == "course"]
    for teacher in teachers:
        labels = [label for label, person_id in person_ids.items() if person_id == teacher.id]
        mask = in_course & answers.select_labels(ratings.target, labels)
        if sheet_count := ratings.count_sheets(mask):
            questions = all_questions if len(teachers) == 1 else answers.describe(mask)
            results.teachers.append(
                TeacherBlock(
                    teacher=Reference(id=teacher.id, name=teacher.name),
                    sheet_count=sheet_count,
                    questions=[question for question in questions if question.about == "teacher"],
                )
            )
    return results
