"""The score tables of an evaluation, with the directory's ids."""

from typing import Literal

import pandas as pd
from pydantic import Field
from sqlalchemy import select

from raterlens.data import format_list
from raterlens.errors import InputError
from raterlens.evaluation import Evaluation as EvaluationResults
from raterlens.language import _
from raterlens_backend.directory.names import RecordId
from raterlens_backend.evaluations.offering_links import LABEL_COLUMNS, load_offering_links
from raterlens_backend.evaluations.results import get_finished_evaluation, open_evaluation_results
from raterlens_backend.storage.record_tables import Person, Target
from raterlens_backend.storage.store import Store
from raterlens_backend.table_pages import TablePage, TablePaging, paginate_table

DETAIL_COLUMNS = ["title", "course_type", "programmes", "department", "enrolment", "sheets"]


class ScoreQuery(TablePaging):
    search: str = Field("", description="Only rows whose teacher's name contains this text")
    scale: str | None = Field(None, description="By default all scales")
    person_id: RecordId | None = None


class TeacherScoreQuery(ScoreQuery):
    terms: Literal["evaluated", "all"] = Field(
        "evaluated",
        description="`all` adds the earlier terms of the window. Long-run rows, without a term, are in both",
    )


class OfferingScoreQuery(ScoreQuery):
    offering_id: RecordId | None = None


def load_teacher_scores(store: Store, evaluation_id: str) -> pd.DataFrame:
    """Return the library's `teacher_scores` with `person_id` and the current `name`.

    For a teacher who has since been merged into another, `person_id` is missing and `name` is the label.
    """
    return _add_people(store, evaluation_id, open_evaluation_results(store, evaluation_id).teacher_scores)


def load_offering_scores(store: Store, evaluation_id: str) -> pd.DataFrame:
    """Return the library's `offering_scores`, in their order, with `offering_id`, `person_id` and the current `name`.

    An id is missing if the data set no longer has those labels.
    """
    results = open_evaluation_results(store, evaluation_id)
    dataset_id, term = get_finished_evaluation(store, evaluation_id).dataset_id, results.summary.term
    with store.transaction() as session:
        links = load_offering_links(session, dataset_id, [term] if term else [])
    scores = results.offering_scores.merge(links.drop(columns="person_id"), how="left", on=LABEL_COLUMNS)
    return _add_people(store, evaluation_id, scores)


def list_teacher_scores(store: Store, evaluation_id: str, query: TeacherScoreQuery) -> TablePage:
    results, scores = open_evaluation_results(store, evaluation_id), load_teacher_scores(store, evaluation_id)
    if query.terms == "evaluated":
        scores = scores[scores["term"].isna() | (scores["term"] == results.summary.term)]
    return _paginate_scores(results, scores, query)


def list_offering_scores(store: Store, evaluation_id: str, query: OfferingScoreQuery) -> TablePage:
    results, scores = open_evaluation_results(store, evaluation_id), load_offering_scores(store, evaluation_id)
    if query.offering_id:
        scores = scores[scores["offering_id"] == query.offering_id]
    scores = scores.join(results.offerings[DETAIL_COLUMNS], on="offering").drop(columns="offering")
    return _paginate_scores(results, scores, query)


def require_scale(results: EvaluationResults, name: str) -> None:
    if name not in (names := [scale.name for scale in results.summary.scales]):
        raise InputError(_("Choose one of the scales {names}.").format(names=format_list(names)))


def _paginate_scores(results: EvaluationResults, scores: pd.DataFrame, query: ScoreQuery) -> TablePage:
    if query.scale is not None:
        require_scale(results, query.scale)
        scores = scores[scores["scale"] == query.scale]
    if query.person_id:
        scores = scores[scores["person_id"] == query.person_id]
    return paginate_table(scores, "name", query, id_column="target")


def _add_people(store: Store, evaluation_id: str, scores: pd.DataFrame) -> pd.DataFrame:
    query = select(Target.label, Person.id, Person.name).join(Person)
    query = query.where(Target.dataset_id == get_finished_evaluation(store, evaluation_id).dataset_id)
    with store.transaction() as session:
        rows = session.connection().execute(query).all()
    people = pd.DataFrame(rows, columns=["target", "person_id", "name"], dtype=object).set_index("target")
    scores = scores.join(people, on="target")
    return scores.assign(name=scores["name"].fillna(scores["target"]))
