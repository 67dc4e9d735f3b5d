"""API routes for research questions."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from raterlens.data import PupilPreview
from raterlens.presentation import Finding
from raterlens.research import Answers, Power, PowerPlan, Topic
from raterlens_backend.analyses import research
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.analyses.research import CheckedQuestion, ResearchQuestion, TopicAvailability
from raterlens_backend.datasets.uploads import ReadOptions
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.web.api.diagnostics import DatasetWords
from raterlens_backend.web.dependencies import Id, Queue, ScaleListQuery, Storage

router = APIRouter()


class ResearchReply(BaseModel):
    model: str | None = Field(description="The model that the findings are based on. None unless it is usable.")
    refusal: str | None = Field(description="The reason why there is no finding.")
    findings: list[Finding]
    notes: list[str]
    answers: Answers | None
    power: Power | None


@router.get("/datasets/{dataset_id}/research")
def list_questions(
    store: Storage, dataset_id: Id, query: Annotated[ScaleListQuery, Query()]
) -> Listing[TopicAvailability]:
    """List the research questions, each with its availability for this data set and any unmet requirement."""
    return paginate_items(research.list_topics(store, dataset_id, query.scale), query)


@router.get("/datasets/{dataset_id}/research/uploads/{upload_id}")
def preview_pupils(
    store: Storage, dataset_id: Id, upload_id: Id, reading: Annotated[ReadOptions, Query()]
) -> PupilPreview:
    """Return the first rows of an uploaded table of pupils, and a proposed mapping."""
    return research.preview_pupil_file(store, dataset_id, upload_id, reading)


@router.post("/datasets/{dataset_id}/research/dry-run")
def check_question(store: Storage, dataset_id: Id, question: ResearchQuestion) -> CheckedQuestion:
    """Validate a question, and report unmatched, missing or collinear data. Nothing is stored."""
    return research.check_question(store, dataset_id, question)


@router.post("/datasets/{dataset_id}/research/analyses", status_code=202)
def start_question(queue: Queue, dataset_id: Id, question: ResearchQuestion) -> AnalysisView:
    """Start the analysis of a research question. The body is that of the dry run."""
    return research.start_question(queue, dataset_id, question)


@router.get("/analyses/{analysis_id}/research")
def get_findings(store: Storage, analysis_id: Id, words: DatasetWords, model: str = "") -> ResearchReply:
    """Return the findings, by default of the recommended model.

    A comparison of sources uses the better of the correlated models.
    """
    results = research.open_research_results(store, analysis_id, words, model)
    return ResearchReply(
        model=results.model,
        refusal=results.describe_missing_findings(),
        findings=results.build_findings(),
        notes=results.list_notes(),
        answers=results.answers,
        power=results.power,
    )


@router.post("/analyses/{analysis_id}/power", name="start_power", status_code=202)
def start_power_analysis(queue: Queue, analysis_id: Id, plan: PowerPlan, model: str = "") -> AnalysisView:
    """Start a new analysis with the same options and pupils, which simulates the studies of `plan`."""
    return research.start_power_analysis(queue, analysis_id, plan, model)


@router.post("/example/analyses", status_code=202)
def start_example(queue: Queue, topic: Topic) -> AnalysisView:
    """Simulate a small data set with a known effect, and analyse it."""
    return research.start_example(queue, topic)
