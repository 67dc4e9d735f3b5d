"""Creation, status and cancellation of analyses, and access to their results."""

import json
import shutil
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, Field

from raterlens.analysis import (
    REPORT_STEP,
    Options,
    Progress,
    Results,
    Workspace,
    estimate_remaining_seconds,
)
from raterlens.data import ALL_LANGUAGES_CONTEXT, Pupils, Ratings
from raterlens.language import _
from raterlens.results import Summary
from raterlens_backend.datasets.management import (
    DatasetChangedError,
    Scale,
    compute_dataset_metadata,
    get_dataset,
    load_scale_ratings,
)
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.jobs.capacity import require_memory, require_queue_capacity
from raterlens_backend.jobs.queue import JobQueue, compute_run_progress, mark_run_cancelled, schedule_jobs
from raterlens_backend.storage.data_directory import list_tree_files, remove_tree, sync_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import (
    UNFINISHED_STATES,
    Analysis,
    AnalysisState,
    Dataset,
    Evaluation,
    generate_id,
    get_utc_now,
)


class AnalysisView(BaseModel):
    id: str
    dataset_id: str
    scale: str | None
    evaluation_id: str | None = Field(None, description="The evaluation whose scale it fits, which may be deleted.")
    options: Options
    ratings: int
    outdated: bool  # an import has been added to the data set, replaced or removed since the start
    scale_facts: Scale = Field(exclude=True)  # at the start of the analysis; the data set may no longer have this scale
    state: AnalysisState
    error: str | None
    progress: Progress
    seconds_left: float | None
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES


def start_analysis(
    queue: JobQueue, dataset_id: str, options: Options, scale: str | None = None, pupils: Pupils | None = None
) -> AnalysisView:
    """Create the analysis's workspace and queue its first jobs. On any error, nothing is stored."""
    dataset = get_dataset(queue.store, dataset_id)
    selected_scale = dataset.get_scale(scale)
    ratings = load_scale_ratings(queue.store, dataset, selected_scale)
    analysis = Analysis(dataset_id=dataset_id, ratings_version=dataset.ratings_version)
    return _queue_analysis(queue, analysis, selected_scale, ratings, options, pupils)


def start_scale_analysis(
    queue: JobQueue, evaluation: Evaluation, scale: str | None, ratings: Ratings, options: Options
) -> AnalysisView:
    """Start an analysis of the `ratings` and `options` that `evaluation` uses for `scale`."""
    analysis = Analysis(
        dataset_id=evaluation.dataset_id,
        ratings_version=evaluation.ratings_version,
        oldest_import_at=evaluation.oldest_import_at,
        evaluation_id=evaluation.id,
    )
    (facts,) = compute_dataset_metadata(ratings, {}).scales
    return _queue_analysis(
        queue, analysis, facts.model_copy(update={"name": scale}), ratings, options, None, evaluation
    )


def _queue_analysis(
    queue: JobQueue,
    analysis: Analysis,
    scale: Scale,
    ratings: Ratings,
    options: Options,
    pupils: Pupils | None,
    evaluation: Evaluation | None = None,
) -> AnalysisView:
    """Complete and store `analysis`, whose `ratings` come from `evaluation` or, if that is None, from the data set."""
    directory = queue.store.directory
    analysis.id, analysis.scale, analysis.ratings = generate_id(), scale.name, ratings.size
    analysis.scale_facts = scale.model_dump(context=ALL_LANGUAGES_CONTEXT)
    try:
        with guard_disk_space(queue.store):
            workspace = Workspace.create(directory.get_analysis_path(analysis), ratings, options, pupils)
            if evaluation:
                source_path = Workspace(directory.get_analysis_path(evaluation)).ratings_path
                shutil.copyfile(source_path, directory.get_window_ratings_path(analysis))
            for path in list_tree_files(workspace.root):
                sync_file(path)
        require_memory(queue.store, workspace)
        analysis.options = workspace.options.model_dump(mode="json")  # with the default models filled in
        with queue.store.transaction() as session:
            lock_row(session, Dataset, analysis.dataset_id)
            # The source may have been deleted meanwhile, or have lost sheets of which no copy may remain.
            if evaluation:
                find_row(session, Evaluation, evaluation.id)
            elif find_row(session, Dataset, analysis.dataset_id).ratings_version != analysis.ratings_version:
                raise DatasetChangedError
            require_queue_capacity(session, queue.store.settings)
            session.add(analysis)
            jobs = schedule_jobs(session, analysis)
            view = build_analysis_view(analysis)
    except BaseException:
        remove_tree(directory.get_analysis_path(analysis))
        raise
    queue.broker.send_jobs(jobs)
    return view


def get_analysis(store: Store, analysis_id: str) -> AnalysisView:
    with store.transaction() as session:
        return build_analysis_view(find_row(session, Analysis, analysis_id))


def list_analyses(store: Store, dataset_id: str) -> list[AnalysisView]:
    with store.transaction() as session:
        return [build_analysis_view(analysis) for analysis in find_row(session, Dataset, dataset_id).analyses]


def cancel_analysis(store: Store, analysis_id: str) -> AnalysisView:
    with store.transaction() as session:
        lock_row(session, Analysis, analysis_id)
        analysis = find_row(session, Analysis, analysis_id)
        if analysis.state not in UNFINISHED_STATES:
            raise ConflictError(_("The analysis cannot be cancelled, because it has ended."))
        mark_run_cancelled(session, analysis)
        return build_analysis_view(analysis)


def load_analysis_pupils(store: Store, analysis_id: str) -> Pupils | None:
    """Load the analysis's pupils, which stay in its directory in every final state."""
    with store.transaction() as session:
        return Workspace(store.directory.get_analysis_path(find_row(session, Analysis, analysis_id))).pupils


def open_results(store: Store, analysis_id: str) -> Results:
    return open_finished_workspace(store, analysis_id).open_results()


def open_finished_workspace(store: Store, analysis_id: str) -> Workspace:
    """Return the analysis's workspace; raise ConflictError if it has no results that this version can read."""
    with store.transaction() as session:
        analysis = find_row(session, Analysis, analysis_id)
    if analysis.state in UNFINISHED_STATES:
        raise ConflictError(_("The analysis has no results yet, because it has not finished."))
    if analysis.state != "finished":
        raise ConflictError(_("The analysis has no results, because it failed or was cancelled."))
    workspace = Workspace(store.directory.get_analysis_path(analysis))
    stored = json.loads((workspace.get_step_directory(REPORT_STEP) / "results.json").read_bytes())
    if stored["format_version"] > Summary.model_fields["format_version"].default:
        raise ConflictError(_("These results were stored by a newer version of Raterlens. Install that version."))
    return workspace


def get_result_file(store: Store, analysis_id: str, name: str) -> bytes | Path:
    """Return the bytes of the result file `name`, or the path of a draws.nc, which can exceed the server's memory."""
    results = open_results(store, analysis_id)
    if name not in results.list_files():
        names = ", ".join(results.list_files())
        raise NotFoundError(_("The results have no such file. Choose from {names}.").format(names=names))
    model, _slash, file = name.partition("/")
    return results.get_draws_path(model) if file == "draws.nc" else results.read_file(name)


def build_analysis_view(analysis: Analysis) -> AnalysisView:
    options = Options.from_stored(analysis.options)
    progress = compute_run_progress(analysis)
    remaining_seconds = None
    if analysis.state == "running" and analysis.started_at:
        remaining_seconds = estimate_remaining_seconds(
            progress.fraction, (get_utc_now() - analysis.started_at).total_seconds()
        )
    dataset = analysis.dataset
    return AnalysisView(
        id=analysis.id,
        dataset_id=analysis.dataset_id,
        scale=analysis.scale,
        evaluation_id=analysis.evaluation_id,
        options=options,
        ratings=analysis.ratings,
        outdated=analysis.ratings_version != dataset.ratings_version,
        scale_facts=Scale.model_validate(analysis.scale_facts or dataset.get_scale_facts(analysis.scale)),
        state=analysis.state,
        error=analysis.error and _(analysis.error),
        progress=progress,
        seconds_left=remaining_seconds,
        created_at=analysis.created_at,
        ended_at=analysis.ended_at,
    )
