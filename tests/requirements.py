"""Skipping of tests whose external prerequisite is missing. With RATERLENS_NO_SKIPS, as in CI, they fail."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest


def skip_or_fail_test(reason: str) -> NoReturn:
    if os.environ.get("RATERLENS_NO_SKIPS"):
        pytest.fail(f"{reason}, and RATERLENS_NO_SKIPS allows no skip", pytrace=False)
    pytest.skip(reason)


def require_program(name: str) -> Path:
    path = shutil.which(name)
    if path is None:
        skip_or_fail_test(f"{name} is not on PATH")
    return Path(path)
