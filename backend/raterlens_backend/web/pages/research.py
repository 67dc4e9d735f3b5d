"""Research questions: their list, the guided forms with their confirmation step, and the Research tab."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from raterlens.analysis import DEFAULT_SOURCE_MODELS, can_answer_topic
from raterlens.data import CovariateSummary, ImportFailed
from raterlens.errors import InputError
from raterlens.models import SOURCE_MODELS
from raterlens.presentation import (
    build_research_sections,
    describe_topic,
    has_research_question,
    plot_power_curve,
    render_sections,
)
from raterlens.research import PowerPlan, Topic, sort_levels
from raterlens.results import Results
from raterlens_backend.analyses import research
from raterlens_backend.analyses.research import ResearchQuestion
from raterlens_backend.datasets import management, uploads
from raterlens_backend.web.dependencies import Id, Queue, Storage
from raterlens_backend.web.forms.question_forms import (
    ConfirmationForm,
    CovariateForm,
    PowerForm,
    PupilForm,
    QuestionForm,
)
from raterlens_backend.web.pages.result_page import ResultTab
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()
RESEARCH_PATH = "/datasets/{dataset_id}/research"


@dataclass
class QuestionPage:
    request: Request
    store: Storage
    dataset_id: Id

    def __post_init__(self) -> None:
        self.dataset = management.get_dataset(self.store, self.dataset_id)
        self.scale = self.dataset.get_scale(self.request.query_params.get("scale") or self.dataset.scales[0].name)

    def render(self, template: str, **context: Any) -> Response:
        shared = {"dataset": self.dataset, "scale": self.scale, "words": self.dataset.get_words(self.scale)}
        return render_page(self.request, f"research/{template}.html", **shared, **context)

    def render_question(
        self, topic: Topic, form: QuestionForm, build_question: Callable[[], ResearchQuestion], **context: Any
    ) -> Response:
        """Render the confirmation step if the submitted question is valid, else the form with any error."""
        form.scale = self.scale.name
        context |= {"topic_text": describe_topic(topic), "form": form, "refusal": None, "problems": []}
        if not form.check:
            return self.render(topic, **context)
        try:
            question = build_question()
            checked = research.check_question(self.store, self.dataset_id, question)
        except ImportFailed as error:
            return self.render(topic, **context | {"problems": error.problems})
        except InputError as error:
            return self.render(topic, **context | {"refusal": str(error)})
        parameters = [pair for pair in self.request.query_params.multi_items() if pair[0] != "check"]
        return self.render("confirm", **context, question=question, checked=checked, back=urlencode(parameters))


QuestionPageDependency = Annotated[QuestionPage, Depends()]


def select_initial_tab(results: Results, example: Topic | None) -> str:
    """Return the relative URL at which a finished analysis opens. An `example` opens at its simulated effect."""
    if has_research_question(results):
        return f"research?example={example}" if example else "research"
    paths = {"invariance": "items#invariance", "stacking": "models?stack=true&by=Programme#hierarchical"}
    return paths[example] if example and can_answer_topic(example, results) else "overview"


@router.get(RESEARCH_PATH)
def show_questions(page: QuestionPageDependency) -> Response:
    return page.render("questions", offers=research.list_topics(page.store, page.dataset_id, page.scale.name))


@router.get(f"{RESEARCH_PATH}/covariates")
def show_covariate_form(page: QuestionPageDependency, form: Annotated[CovariateForm, Query()]) -> Response:
    ratings = management.load_scale_ratings(page.store, page.dataset, page.scale)
    summaries = {covariate.name: CovariateSummary.from_covariate(covariate) for covariate in ratings.covariates}
    levels = {covariate.name: sort_levels(covariate, ratings) for covariate in ratings.covariates}
    return page.render_question("covariates", form, form.build_question, covariates=summaries, levels=levels)


@router.get(f"{RESEARCH_PATH}/sources")
def show_source_form(page: QuestionPageDependency, form: Annotated[QuestionForm, Query()]) -> Response:
    form.models = form.models or list(DEFAULT_SOURCE_MODELS)
    others = [model.name for model in SOURCE_MODELS if model.name not in DEFAULT_SOURCE_MODELS]
    return page.render_question(
        "sources", form, lambda: ResearchQuestion(options=form.build_options(), scale=form.scale), others=others
    )


@router.post(f"{RESEARCH_PATH}/uploads")
def upload_pupils(page: QuestionPageDependency, file: UploadFile) -> Response:
    query = {"upload": uploads.receive_upload(page.store, file.filename, file.file).id}
    query |= {"scale": page.scale.name} if page.scale.name else {}
    return build_redirect(f"/datasets/{page.dataset_id}/research/pupils?{urlencode(query)}")


@router.get(f"{RESEARCH_PATH}/pupils")
def show_pupil_form(page: QuestionPageDependency, form: Annotated[PupilForm, Query()]) -> Response:
    if not form.upload:
        return page.render(
            "pupil_upload", topic_text=describe_topic("pupils"), stored_uploads=uploads.list_uploads(page.store)
        )
    file = research.preview_pupil_file(page.store, page.dataset_id, form.upload, form)
    if not form.sent:
        form.target, form.outcome = file.proposal.get("target", []), file.proposal.get("outcome", "")
    form.sheet = file.sheet
    upload = uploads.open_upload(page.store, form.upload)[0]
    return page.render_question("pupils", form, form.build_question, file=file, upload=upload)


@router.post(f"{RESEARCH_PATH}/analyses")
def start_question(queue: Queue, dataset_id: Id, form: Annotated[ConfirmationForm, Form()]) -> Response:
    return build_redirect(f"/analyses/{research.start_question(queue, dataset_id, form.build_question()).id}")


@router.post("/example/analyses")
def start_example(queue: Queue, topic: Annotated[Topic, Form()]) -> Response:
    return build_redirect(f"/analyses/{research.start_example(queue, topic).id}?example={topic}")


@router.get("/analyses/{analysis_id}/research")
def show_findings(page: ResultTab, example: Topic | None = None) -> Response:
    question_results = research.open_research_results(page.store, page.analysis_id, page.words, page.model)
    return page.render(
        "research",
        question_results=question_results,
        sections=render_sections(build_research_sections(question_results)),
        figures=[(curve.name, plot_power_curve(curve, page.words)) for curve in question_results.curves],
        true_effect=describe_topic(example).true_effect if example and page.dataset.simulated else None,
        plan=page.analysis.options.power or PowerPlan(),
    )


@router.post("/analyses/{analysis_id}/power")
def start_power_analysis(queue: Queue, analysis_id: Id, form: Annotated[PowerForm, Form()]) -> Response:
    return build_redirect(
        f"/analyses/{research.start_power_analysis(queue, analysis_id, form.build_plan(), form.model).id}"
    )
