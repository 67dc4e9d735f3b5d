"""Offer, validate and store the settings of a data set's evaluations."""

from functools import lru_cache
from typing import NamedTuple

from pydantic import Field

from raterlens.data import format_list, quote_text
from raterlens.errors import InputError
from raterlens.evaluation import Circumstance, Scale, list_circumstances, list_scales
from raterlens.language import _
from raterlens.number_formats import NO_VALUE
from raterlens_backend.datasets.management import get_dataset, load_remaining_ratings
from raterlens_backend.evaluations.data import load_evaluation_data
from raterlens_backend.evaluations.inputs import InputReader
from raterlens_backend.evaluations.lifecycle import select_evaluations
from raterlens_backend.evaluations.settings import EvaluationSettings, parse_settings
from raterlens_backend.jobs.evaluation_jobs import add_preparation_job, queue_evaluation
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Evaluation
from raterlens_backend.storage.term_records import get_term_ids


class SettingsView(EvaluationSettings):
    is_chosen: bool = Field(description="False while the defaults apply because no settings have been saved")
    available_circumstances: list[Circumstance]
    available_scales: list[Scale]


class _Choices(NamedTuple):
    circumstances: list[Circumstance]
    scales: list[Scale]
    numbers: list[float]  # of all answer categories


def get_settings_view(store: Store, dataset_id: str) -> SettingsView:
    choices = _get_choices(store, dataset_id)
    with store.transaction() as session:
        dataset = find_row(session, Dataset, dataset_id)
    return SettingsView(
        **dict(parse_settings(dataset)),
        is_chosen=dataset.evaluation_settings is not None,
        available_circumstances=choices.circumstances,
        available_scales=choices.scales,
    )


def change_settings(queue: JobQueue, dataset_id: str, settings: EvaluationSettings) -> SettingsView:
    """Store `settings`, and rerun the latest evaluated term if its scores depend on the change.

    The evaluations of earlier terms become outdated. Raise InputError for a new value that the data do not offer.
    """
    store, jobs = queue.store, []
    choices = _get_choices(store, dataset_id)
    with store.transaction() as session:
        lock_row(session, Dataset, dataset_id)
        dataset = find_row(session, Dataset, dataset_id)
        earlier = parse_settings(dataset)
        _validate_settings(settings, earlier, choices)
        dataset.evaluation_settings = settings.model_dump(mode="json", include=set(EvaluationSettings.model_fields))
        evaluations = select_evaluations(session, Evaluation.dataset_id == dataset_id)
        if evaluations and settings.get_score_settings() != earlier.get_score_settings():
            jobs.append(add_preparation_job(session, queue_evaluation(session, dataset_id, evaluations[0].term_id)))
    queue.broker.send_jobs(jobs)
    return get_settings_view(store, dataset_id)


def _validate_settings(settings: EvaluationSettings, earlier: EvaluationSettings, choices: _Choices) -> None:
    """Raise InputError unless each value is among `choices` or is in `earlier`, which a removed file may have had."""
    names = [circumstance.name for circumstance in choices.circumstances]
    for name in settings.removed_circumstances:
        if name not in (*names, *earlier.removed_circumstances):
            message = _("The data have no circumstance {name}. Available are: {names}.")
            raise InputError(message.format(name=quote_text(name), names=format_list(names) or NO_VALUE))
    scales = [scale.name for scale in choices.scales]
    if settings.lead_scale not in (None, earlier.lead_scale, *scales):
        raise InputError(_("Choose one of the scales {names}.").format(names=format_list(scales)))
    level, numbers = settings.follow_up_level, choices.numbers
    if level is not None and level != earlier.follow_up_level and numbers and not numbers[0] < level < numbers[-1]:
        message = _("The follow-up level must lie between {lowest} and {highest}.")
        raise InputError(message.format(lowest=f"{numbers[0]:g}", highest=f"{numbers[-1]:g}"))


def _get_choices(store: Store, dataset_id: str) -> _Choices:
    with store.transaction() as session:
        dataset = find_row(session, Dataset, dataset_id)
        latest_id = next(reversed(get_term_ids(session, dataset_id).values()), None)
        inputs = InputReader(session, dataset).read_inputs(latest_id)
    state = f"{dataset.ratings_version}{inputs.model_dump_json(exclude={'settings'})}"
    return _load_choices(store, dataset_id, tuple(inputs.term_labels), state)


@lru_cache(maxsize=8)
def _load_choices(store: Store, dataset_id: str, term_labels: tuple[str, ...], _state: str) -> _Choices:
    """Return what the data set offers. `_state` is a cache key that changes with the ratings and the directory."""
    ratings = load_remaining_ratings(store, get_dataset(store, dataset_id))
    if ratings is None:
        return _Choices([], [], [])
    with store.transaction() as session:
        data = load_evaluation_data(session, dataset_id, ratings, term_labels)
    numbers = sorted({score for item in ratings.items for score in item.scores})
    return _Choices(list_circumstances(data), list_scales(data), numbers)
