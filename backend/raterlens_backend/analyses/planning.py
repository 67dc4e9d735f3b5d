"""D-study queries: predictions for another design, and the cheapest design that reaches a goal."""

from pydantic import BaseModel, ConfigDict, Field

from raterlens.presentation import Words
from raterlens.reliability import CheapestDesign, DesignGoal, DStudy, DStudyPrediction, HeldFacet, Plan, cheapest_design


class DStudyQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    plan: Plan = Plan()
    goal: DesignGoal | None = Field(None, description="Also find the cheapest design that reaches this goal.")
    vary: list[str] = Field([], description="Facets whose counts the search may vary although the plan specifies them.")


class DStudyAnswer(BaseModel):
    collected: Plan  # the design of the data
    held: dict[str, HeldFacet]  # facets that cannot be planned, and why
    prediction: DStudyPrediction
    ratings_per_target: float
    curves: dict[str, list[DStudyPrediction]]  # one curve per facet, with the other counts as planned
    cheapest: CheapestDesign | None


def answer_dstudy_question(
    study: DStudy, question: DStudyQuestion, words: Words | None = None, named_raters: bool = False
) -> DStudyAnswer:
    plan, cheapest = question.plan, None
    study.require_facets(question.vary)
    prediction = study.predict(plan)
    if question.goal:
        cheapest = cheapest_design(study, question.goal, plan, words, vary=question.vary, named_raters=named_raters)
    return DStudyAnswer(
        # Not validated, because the counts of the data may exceed the limits of a plan.
        collected=Plan.model_construct(counts=study.counts, nested=study.nested, fixed=study.fixed),
        held=study.held,
        prediction=prediction,
        ratings_per_target=float(study.count_ratings(prediction.counts)),
        curves={facet: study.curve(facet, plan) for facet in study.counts},
        cheapest=cheapest,
    )
