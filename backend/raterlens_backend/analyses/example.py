"""Create and analyze the simulated example data set."""

from dataclasses import replace

from raterlens.analysis import Options
from raterlens.data import ALL_LANGUAGES_CONTEXT, Ratings
from raterlens.language import _
from raterlens.models import EXAMPLE_MODELS, build_numbered_facet, example_ratings
from raterlens_backend.analyses.lifecycle import AnalysisView, start_analysis
from raterlens_backend.datasets.management import compute_dataset_metadata
from raterlens_backend.imports.revisions import store_ratings
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, generate_id

DEPARTMENT_COUNT = 5


def run_example(queue: JobQueue) -> AnalysisView:
    ratings = example_ratings()
    ratings = replace(ratings, department=build_numbered_facet("Department ", ratings.target.codes % DEPARTMENT_COUNT))
    dataset_id = save_simulated_dataset(queue.store, _("Example survey"), ratings)
    return start_analysis(queue, dataset_id, Options(models=EXAMPLE_MODELS))


def save_simulated_dataset(store: Store, name: str, ratings: Ratings) -> str:
    """Store `ratings` as a new simulated data set and return its id."""
    dataset = Dataset(
        id=generate_id(),
        name=name,
        target_word="teacher",
        named_raters=False,
        simulated=True,
        facts=compute_dataset_metadata(ratings, {}).model_dump(context=ALL_LANGUAGES_CONTEXT),
    )
    with store_ratings(store, ratings, dataset.id, dataset.id) as session:
        session.add(dataset)
    return dataset.id
