"""The expected output of the fault-injection tests."""

import pytest

from raterlens.analysis import Options
from raterlens.data import Mapping, read_ratings
from tests.fit_cache import analyze_with_cache
from tests.surveys import MAPPING
from tests.worker.cluster import REFERENCE_SURVEY


@pytest.fixture(scope="session")
def reference_tables(tmp_path_factory) -> dict[str, bytes]:
    """The tables of the reference analysis, computed sequentially and without faults."""
    directory = tmp_path_factory.mktemp("reference_tables")
    (directory / "survey.csv").write_bytes(REFERENCE_SURVEY)
    ratings = read_ratings(directory / "survey.csv", Mapping.model_validate(MAPPING)).ratings
    results = analyze_with_cache(ratings, directory / "results", Options(models=["mix-grm-1"], seed=7), cores=1)
    names = [f"mix-grm-1/{name}" for name in ("targets.csv", "raters.csv", "pointwise_loo.csv", "dstudy.json")]
    return {name: results.read_file(name) for name in names}
