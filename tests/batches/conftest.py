import pytest

from tests.batches.samples import Office


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)
