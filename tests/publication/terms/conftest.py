from functools import partial

import pytest

from tests.publication.term_releases import release_term


@pytest.fixture
def release(tmp_path):
    """`release_term` with a temporary directory."""
    return partial(release_term, tmp_path)
