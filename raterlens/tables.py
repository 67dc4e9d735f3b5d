"""Serialization of data frames: JSON for storage, and CSV for spreadsheets."""

import json
import re
from functools import partial
from pathlib import Path

import pandas as pd
from babel.numbers import get_decimal_symbol

from raterlens.language import get_language

# Matches text that a spreadsheet would evaluate as a formula (CSV injection). Negative integers are exempt.
FORMULA_START = re.compile(r"^(?=[=+\-@\t\r])(?!-\d+$)")
# An Excel of another locale splits at the other delimiter and ignores the quotes, so a cell can start inside a text.
FORMULA_START_IN_ANY_LOCALE = re.compile(rf'{FORMULA_START.pattern}|(?<=[,;\r\n])(?="*[=+\-@])')


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as a JSON object of columns, which preserves string ids such as "007" and "NA"."""
    path.write_text(json.dumps({name: column.tolist() for name, column in table.items()}), encoding="utf-8")


def read_table(path: Path) -> pd.DataFrame:
    """Read a table that `write_table` wrote."""
    return pd.DataFrame(json.loads(path.read_bytes()))


def encode_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as UTF-8 CSV for scripts, prefixing formula-like cells and column names with an apostrophe."""
    return _escape_formulas(table, FORMULA_START).to_csv(index=False, float_format="%.8g", lineterminator="\n").encode()


def encode_excel_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as the CSV that Excel expects in the current language.

    The file is UTF-8 with a byte order mark. A language with a decimal comma has a semicolon as its delimiter.
    """
    decimal_mark = get_decimal_symbol(get_language())
    text = _escape_formulas(table, FORMULA_START_IN_ANY_LOCALE).to_csv(
        index=False,
        sep=";" if decimal_mark == "," else ",",
        decimal=decimal_mark,
        float_format="%.8g",
        lineterminator="\r\n",
    )
    return text.encode("utf-8-sig")


def _escape_formulas(table: pd.DataFrame, pattern: re.Pattern[str]) -> pd.DataFrame:
    """Return `table` with an apostrophe inserted at each match of `pattern` in its text cells and column names."""
    escape = partial(pattern.sub, "'")
    # `replace` cannot add a category, and would visit every cell instead of every distinct text.
    categorical = {str(name): column.map(escape) for name, column in table.select_dtypes("category").items()}
    escaped = table.assign(**dict.fromkeys(categorical, 0)).replace(pattern, "'", regex=True)
    return escaped.assign(**categorical).rename(columns=escape)
