"""Search and paginate tables of targets and raters."""

from typing import Any

import pandas as pd
from pydantic import Field

from raterlens.data import get_natural_sort_key
from raterlens_backend.pagination import Listing, ListPaging, paginate_items


class TablePaging(ListPaging):
    search: str = Field("", description="Only rows whose name contains this text")


class TablePage(Listing[dict[str, Any]]):
    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)


def paginate_table(
    table: pd.DataFrame,
    name_column: str,
    paging: TablePaging,
    sort_key: pd.Series | None = None,
    id_column: str | None = None,
) -> TablePage:
    """Return one page of `table`, filtered by `paging.search` and sorted by `sort_key`, then by name.

    Rows are never sorted by score, which would present a ranking. The search matches a substring of `name_column` or
    the whole value of `id_column`.
    """
    names = table[name_column].astype(str).tolist()
    search = paging.search.strip().casefold()
    ids = table[id_column or name_column].astype(str).tolist()
    row_indices = [row for row, name in enumerate(names) if search in name.casefold() or search == ids[row].casefold()]
    name_keys = {name: get_natural_sort_key(name) for name in set(names)}  # a name may have many rows
    row_indices.sort(key=lambda row: name_keys[names[row]])
    if sort_key is not None:
        row_indices.sort(key=sort_key.tolist().__getitem__)
    page = paginate_items(row_indices, paging)
    rows: Any = table.iloc[page.rows].to_dict("records")
    return TablePage(total=page.total, page=page.page, pages=page.pages, rows=rows)
