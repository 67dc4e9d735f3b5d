"""The signed-in Chromium page of the browser tests."""

import pytest

from tests.browser.page_actions import open_signed_in_page
from tests.requirements import require_program


@pytest.fixture
def page(request):
    require_program("chromium")  # skip before the server fixture starts
    with open_signed_in_page(request.getfixturevalue("server")) as page:
        yield page
