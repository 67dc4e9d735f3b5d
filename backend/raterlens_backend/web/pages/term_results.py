"""The pages of a term, of its teachers and of an offering."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from raterlens.language import _
from raterlens.presentation import (
    Section,
    build_distribution_blocks,
    build_question_section,
    build_scale_overview,
    describe_evaluation_basis,
    describe_scale_direction,
    describe_score_legend,
    group_questions,
    render_sections,
)
from raterlens_backend.comments.listing import CommentQuery
from raterlens_backend.directory.names import RecordId
from raterlens_backend.directory.offerings import OfferingQuery, list_offerings
from raterlens_backend.evaluations.lifecycle import find_term_evaluations
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.example import find_example_state
from raterlens_backend.terms.filters import list_offering_filters
from raterlens_backend.terms.offering_results import get_offering_results
from raterlens_backend.terms.scores import TermScores, list_offered_circumstances, open_term_scores
from raterlens_backend.terms.teachers import TeacherQuery, get_teacher, list_rated_teachers
from raterlens_backend.terms.term_results import TermOverview, TermSelection, get_term_overview, get_term_results
from raterlens_backend.terms.totals import compute_term_totals
from raterlens_backend.web import term_tables
from raterlens_backend.web.dependencies import FormQuery, Id, Storage
from raterlens_backend.web.pages.comments import CommentPageQuery, build_comment_context
from raterlens_backend.web.pages.evaluations import build_scale_context
from raterlens_backend.web.rendering import render_page

router = APIRouter()

MAX_TAUGHT_OFFERING_COUNT = 1000


class DatasetChoice(FormQuery):
    dataset_id: RecordId | None = None


class TermPageQuery(FormQuery, OfferingQuery):
    scale: str | None = None


class AnswerPageQuery(FormQuery, TermSelection):
    pass


class TeacherPageQuery(DatasetChoice, TeacherQuery):
    scale: str | None = None


@router.get("/terms/{term_id}")
def show_term(request: Request, store: Storage, term_id: Id, query: Annotated[TermPageQuery, Query()]) -> Response:
    overview = get_term_overview(store, term_id, query.dataset_id)
    dataset, scores = overview.dataset, _open_scores(store, overview)
    with store.transaction() as session:
        totals = compute_term_totals(session, term_id, dataset)
    page = list_offerings(store, query.model_copy(update={"term_id": term_id, "dataset_id": dataset and dataset.id}))
    context: dict[str, Any]
    if scores and dataset:
        context = _build_list_context(scores, query.scale)
        context |= {
            "table": term_tables.build_offering_table(page.rows, scores, context["scale"]),
            "scale_table": build_scale_overview(scores.summary, lambda scale: _build_scale_link(dataset.id, scale)),
            "basis": describe_evaluation_basis(scores.summary),
            "circumstances": [] if dataset.has_settings else list_offered_circumstances(store, scores.evaluation.id),
        }
    else:
        context = {"table": term_tables.build_count_table(page.rows, dataset.minimum_raters if dataset else 0)}
    return render_page(
        request,
        "terms/term.html",
        overview=overview,
        totals=totals,
        scores=scores,
        query=query,
        page=page,
        filters=list_offering_filters(store, term_id),
        example=find_example_state(store) if dataset and dataset.simulated else None,
        **context,
    )


@router.get("/terms/{term_id}/answers")
def show_answers(request: Request, store: Storage, term_id: Id, query: Annotated[AnswerPageQuery, Query()]) -> Response:
    results = get_term_results(store, term_id, query)
    groups = group_questions(results.questions)
    sections = [Section(group.heading, build_distribution_blocks(group.questions)) for group in groups]
    return render_page(request, "terms/answers.html", overview=results, scores=None, query=query, sections=sections)


@router.get("/terms/{term_id}/teachers")
def show_teachers(
    request: Request, store: Storage, term_id: Id, query: Annotated[TeacherPageQuery, Query()]
) -> Response:
    overview = get_term_overview(store, term_id, query.dataset_id)
    context = {}
    if scores := _open_scores(store, overview):
        dataset_id = scores.evaluation.dataset_id
        page = list_rated_teachers(store, dataset_id, term_id, query)
        context = _build_list_context(scores, query.scale)
        table = term_tables.build_teacher_table(
            page.rows, scores, context["scale"], lambda person_id: f"teachers/{person_id}?dataset_id={dataset_id}"
        )
        context |= {"page": page, "table": table, "filters": list_offering_filters(store, term_id)}
    return render_page(request, "terms/teachers.html", overview=overview, scores=scores, query=query, **context)


@router.get("/terms/{term_id}/teachers/{person_id}")
def show_teacher(
    request: Request, store: Storage, term_id: Id, person_id: Id, query: Annotated[DatasetChoice, Query()]
) -> Response:
    overview, teacher = get_term_overview(store, term_id, query.dataset_id), get_teacher(store, person_id)
    context = {}
    if scores := _open_scores(store, overview):
        taught = OfferingQuery(term_id=term_id, person_id=person_id, size=MAX_TAUGHT_OFFERING_COUNT)
        sections = term_tables.build_teacher_sections(person_id, list_offerings(store, taught).rows, scores)
        context = {"sections": sections, "basis": describe_evaluation_basis(scores.summary)}
        context["legend"] = describe_score_legend(scores.summary)
    return render_page(request, "terms/teacher.html", overview=overview, scores=scores, teacher=teacher, **context)


@router.get("/terms/{term_id}/scales")
def show_scales(request: Request, store: Storage, term_id: Id, query: Annotated[DatasetChoice, Query()]) -> Response:
    overview = get_term_overview(store, term_id, query.dataset_id)
    context = build_scale_context(store, _open_scores(store, overview))
    return render_page(request, "terms/scales.html", overview=overview, **context)


@router.get("/offerings/{offering_id}")
def show_offering(
    request: Request, store: Storage, offering_id: Id, query: Annotated[CommentPageQuery, Query()]
) -> Response:
    results = get_offering_results(store, offering_id)
    offering, scores = results.offering, None
    if offering.dataset_id:
        evaluations = find_term_evaluations(store, offering.dataset_id, offering.term.id if offering.term else None)
        scores = open_term_scores(store, evaluations.finished)
    parts = [(_("About the course"), results.course_questions)]
    parts += [(_("About {name}").format(name=block.teacher.name), block.questions) for block in results.teachers]
    comment_query = CommentQuery(offering_id=offering_id, search=query.search, page=query.page, size=query.size)
    return render_page(
        request,
        "terms/offering.html",
        results=results,
        scores=scores,
        score_sections=term_tables.build_offering_sections(offering, scores) if scores else [],
        basis=describe_evaluation_basis(scores.summary) if scores else "",
        sections=render_sections([build_question_section(*part) for part in parts if part[1]]),
        **build_comment_context(store, comment_query),
    )


def _open_scores(store: Store, overview: TermOverview) -> TermScores | None:
    return open_term_scores(store, overview.progress.finished_evaluation if overview.progress else None)


def _build_list_context(scores: TermScores, scale_name: str | None) -> dict[str, Any]:
    """Return the template variables of a list of scores on the scale `scale_name`, or on the lead scale for None."""
    scale = scores.get_scale(scale_name)
    return {"scale": scale, "legend": f"{describe_scale_direction(scale)} {describe_score_legend(scores.summary)}"}


def _build_scale_link(dataset_id: str, scale: str) -> str:
    return f"?{urlencode({'dataset_id': dataset_id, 'scale': scale})}#offerings"
