"""Check and start research questions. Each is an ordinary analysis with further options."""

from pydantic import BaseModel, ConfigDict, Field

from raterlens.analysis import TOPICS, ModelInput, Options, build_example_input, can_answer_topic
from raterlens.data import ImportedPupils, PupilMapping, PupilPreview, PupilReport, preview_pupils, read_pupils
from raterlens.language import _
from raterlens.presentation import (
    QuestionResults,
    Words,
    describe_question_note,
    describe_topic,
    describe_unmet_requirement,
    format_level_comparison,
    has_research_question,
)
from raterlens.research import PowerPlan, Topic
from raterlens_backend.analyses import lifecycle
from raterlens_backend.analyses.example import save_simulated_dataset
from raterlens_backend.analyses.fits import FittedModel
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.datasets import management, uploads
from raterlens_backend.datasets.uploads import ReadOptions
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import ID_PATTERN


class PupilFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    upload_id: str = Field(pattern=ID_PATTERN)
    mapping: PupilMapping
    keep: bool = Field(
        False,
        description="Retain the uploaded file until it expires. By default it is deleted when the analysis starts.",
    )


class ResearchQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    options: Options = Options()
    scale: str | None = Field(None, description="Required if the data set has several scales.")
    pupils: PupilFile | None = None


class CheckedQuestion(BaseModel):
    options: Options  # with the models and reference levels filled in
    comparisons: list[str] = Field(
        description="The comparisons of the categorical covariates, each naming both levels."
    )
    notes: list[str]
    pupils: PupilReport | None


class TopicAvailability(BaseModel):
    topic: Topic
    question: str
    explanation: str
    obstacle: str | None = Field(description="The unmet requirement, if the question is not yet available.")
    analysis_id: str | None = Field(
        description="The finished analysis that the question applies to, if it requires one."
    )


def list_topics(store: Store, dataset_id: str, scale: str | None) -> list[TopicAvailability]:
    dataset = management.get_dataset(store, dataset_id)
    selected_scale = dataset.get_scale(scale)
    ratings = management.load_scale_ratings(store, dataset, selected_scale)
    finished = {
        each.id: lifecycle.open_results(store, each.id)
        for each in lifecycle.list_analyses(store, dataset_id)
        if each.state == "finished" and each.scale == selected_scale.name
    }
    availabilities = []
    for topic in TOPICS:
        analysis_id = next((key for key, results in finished.items() if can_answer_topic(topic, results)), None)
        description = describe_topic(topic)
        availabilities.append(
            TopicAvailability(
                topic=topic,
                question=description.question,
                explanation=description.explanation,
                obstacle=None if analysis_id else describe_unmet_requirement(topic, ratings),
                analysis_id=analysis_id,
            )
        )
    return availabilities


def preview_pupil_file(store: Store, dataset_id: str, upload_id: str, reading: ReadOptions) -> PupilPreview:
    targets = management.load_dataset_ratings(store, management.get_dataset(store, dataset_id)).target.labels
    return preview_pupils(uploads.open_upload(store, upload_id)[1], targets=targets, **reading.to_kwargs())


def check_question(store: Store, dataset_id: str, question: ResearchQuestion) -> CheckedQuestion:
    dataset = management.get_dataset(store, dataset_id)
    scale = dataset.get_scale(question.scale)
    ratings = management.load_scale_ratings(store, dataset, scale)
    imported = _read_pupils(store, question.pupils)
    model_input = ModelInput.from_options(ratings, question.options, imported.pupils if imported else None)
    words = dataset.get_words(scale)
    return CheckedQuestion(
        options=model_input.options,
        comparisons=list(map(format_level_comparison, model_input.list_level_comparisons())),
        notes=[describe_question_note(note, words) for note in model_input.list_question_notes()],
        pupils=imported.report if imported else None,
    )


def start_question(queue: JobQueue, dataset_id: str, question: ResearchQuestion) -> AnalysisView:
    imported = _read_pupils(queue.store, question.pupils)
    pupils = imported.pupils if imported else None
    analysis = lifecycle.start_analysis(queue, dataset_id, question.options, question.scale, pupils)
    # The upload may contain pupil names and belongs to no data set, so deleting a data set would not remove it.
    if question.pupils and not question.pupils.keep:
        uploads.delete_upload(queue.store, question.pupils.upload_id)
    return analysis


def start_power_analysis(queue: JobQueue, analysis_id: str, plan: PowerPlan, model: str = "") -> AnalysisView:
    """Start an analysis with the options and pupils of `analysis_id` that also simulates the studies of `plan`."""
    earlier = lifecycle.get_analysis(queue.store, analysis_id)
    question_results = open_research_results(queue.store, analysis_id, Words(), model)
    if question_results.model is None:
        raise ConflictError(question_results.describe_missing_findings())
    options = earlier.options.model_copy(update={"models": (question_results.model,), "power": plan})
    pupils = lifecycle.load_analysis_pupils(queue.store, analysis_id)
    return lifecycle.start_analysis(queue, earlier.dataset_id, options, earlier.scale, pupils)


def start_example(queue: JobQueue, topic: Topic) -> AnalysisView:
    model_input = build_example_input(topic)
    dataset_id = save_simulated_dataset(queue.store, describe_topic(topic).example_name, model_input.ratings)
    return lifecycle.start_analysis(queue, dataset_id, model_input.options, pupils=model_input.pupils)


def open_research_results(store: Store, analysis_id: str, words: Words, model: str = "") -> QuestionResults:
    workspace = lifecycle.open_finished_workspace(store, analysis_id)
    results = workspace.open_results()
    if not has_research_question(results):
        raise NotFoundError(_("This analysis asks no research question."))
    return QuestionResults(results, words, model and FittedModel(workspace, model, results).model)


def _read_pupils(store: Store, file: PupilFile | None) -> ImportedPupils | None:
    return read_pupils(uploads.open_upload(store, file.upload_id)[1], file.mapping) if file else None
