"""The tab on reliability, with the D-study."""

from typing import Any

from fastapi import APIRouter, Response
from starlette.datastructures import QueryParams

from raterlens.presentation import (
    build_reliability_findings,
    build_variance_table,
    describe_limitation,
    join_phrases,
    plot_dstudy_curves,
    plot_local_coefficients,
)
from raterlens.reliability import MAX_FACET_COUNT, DStudy, find_single_level_limitations
from raterlens_backend.analyses import planning
from raterlens_backend.analyses.planning import DStudyQuestion
from raterlens_backend.web.pages.result_page import ResultPage, ResultTab

router = APIRouter()
GOAL_FIELDS = {"value": "goal", "coefficient": "coefficient", "minimum_raters": "minimum_raters"}


@router.get("/analyses/{analysis_id}/reliability")
def show_reliability(page: ResultTab) -> Response:
    fit = page.fit.summary
    return page.render(
        "reliability",
        findings=build_reliability_findings(fit, page.words, page.summary.record.interval),
        fixed_facets=join_phrases([page.words.format_facets(facet) for facet in page.summary.record.fixed_facets]),
        variances=build_variance_table(page.summary, page.model, page.words),
        local=plot_local_coefficients(fit.local),
        **(_build_dstudy_context(page) if fit.usable else {}),
    )


def _build_dstudy_context(page: ResultPage) -> dict[str, Any]:
    """Run the D-study of the query string, and return its template variables."""
    study = page.fit.get_dstudy()
    question = _parse_dstudy_question(study, page.request.query_params)
    answer = planning.answer_dstudy_question(study, question, page.words, page.dataset.named_raters)
    # The rater facet is first, because its count is the easiest for an office to change.
    facets = sorted(study.counts, key=lambda facet: facet != "rater")
    plural_facets = [*study.counts, *(facet for facet, held in study.held.items() if round(held.count) > 1)]
    labels = {facet: page.words.format_count_label(facet, plural_facets) for facet in facets}
    goal = question.goal.value if question.goal else None
    curves = plot_dstudy_curves(answer.curves, answer.prediction, goal, labels)
    constant_facets = page.request.query_params.getlist("keep")
    limitations = [describe_limitation(limitation, page.words) for limitation in find_single_level_limitations(study)]
    context = {
        "question": question,
        "constant_facets": constant_facets,
        "answer": answer,
        "labels": labels,
        "curves": curves,
    }
    return context | {"limitations": limitations}


def _parse_dstudy_question(study: DStudy, form: QueryParams) -> DStudyQuestion:
    """Parse the D-study form. A missing field defaults to the data's design, with counts rounded to integers."""

    def read_prefixed_fields(prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in form.items() if name.startswith(prefix) and text}

    def select_facets(name: str, default: list[str]) -> list[str]:
        if name not in form:
            return [facet for facet in default if facet in study.counts or facet in study.held]
        held_facets = [facet for facet in default if facet in study.held]
        return [facet for facet in form.getlist(name) if facet] + held_facets

    counts = {
        facet: min(max(round(count), 1), MAX_FACET_COUNT) for facet, count in study.counts.items()
    } | read_prefixed_fields("count-")
    plan = {
        "counts": counts,
        "nested": select_facets("nested", study.nested),
        "fixed": select_facets("fixed", study.fixed),
    }
    goal = {name: form[field] for name, field in GOAL_FIELDS.items() if form.get(field)}
    question = DStudyQuestion.model_validate({"plan": plan, "goal": goal | {"costs": read_prefixed_fields("cost-")}})
    assert question.goal is not None
    constant_facets = {*form.getlist("keep"), *(question.plan.fixed or [])}
    if not any(question.goal.costs.get(unit) for unit in ("item", "answer")):
        constant_facets.add("item")  # without a cost, the search would always add items
    return question.model_copy(update={"vary": [facet for facet in study.counts if facet not in constant_facets]})
