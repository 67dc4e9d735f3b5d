"""Size limits of an import."""

from typing import Literal

from raterlens.data.problems import build_import_error
from raterlens.language import _
from raterlens.number_formats import format_number

MEGABYTE = 2**20
MAX_FILE_MEGABYTES = 200
MAX_UNPACKED_MEGABYTES = 1024
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_ITEMS = 200
MAX_QUESTIONS = 400  # of all kinds, including the items
MAX_COMMENT_LENGTH = 10_000  # characters
MAX_COVARIATES = 20
MAX_LEVELS = 50  # per categorical covariate or choice question
MIN_CATEGORIES = 2
MAX_CATEGORIES = 21
MAX_CATEGORY_NUMBER = 1_000

# The capacity of the largest permitted text file. Short rows or compression could otherwise expand to billions of
# cells.
MAX_CELLS = 200_000_000
# A worksheet is loaded into memory entirely, at about 100 bytes per cell.
MAX_WORKBOOK_CELLS = 15_000_000

# Number of leading rows that are used for header detection and the mapping proposal.
HEAD_ROWS = 500


Unit = Literal["MB", "MB unpacked", "rows", "columns", "cells", "cells in a sheet", "items"]


def check_limit(count: int, limit: int, unit: Unit) -> None:
    """Raise `ImportFailed` if `count` exceeds `limit`. `unit` selects the message."""
    if count <= limit:
        return
    messages = {
        "MB": _("The file has more than the limit of {limit} MB"),
        "MB unpacked": _("The file has more than the limit of {limit} MB when unpacked"),
        "rows": _("The file has more than the limit of {limit} rows"),
        "columns": _("The file has more than the limit of {limit} columns"),
        "cells": _("The file has more than the limit of {limit} cells"),
        "cells in a sheet": _(
            "The file has more than the limit of {limit} cells in a sheet (a CSV file may have more)"
        ),
        "items": _("The file has more than the limit of {limit} items"),
    }
    remedy = _("Remove what is not needed, or split the file and append the parts.")
    raise build_import_error(messages[unit].format(limit=format_number(limit)), remedy)
