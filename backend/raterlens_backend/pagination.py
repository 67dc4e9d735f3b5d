"""Pagination of lists."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

RowT = TypeVar("RowT")


class ListPaging(BaseModel):
    page: int = Field(1, ge=1)
    size: int = Field(25, ge=1, le=1000)


class Listing(BaseModel, Generic[RowT]):
    total: int
    page: int
    pages: int
    rows: list[RowT]


def paginate_items(items: Sequence[RowT], paging: ListPaging) -> Listing[RowT]:
    start, page_count = (paging.page - 1) * paging.size, math.ceil(len(items) / paging.size)
    rows = list(items[start : start + paging.size])
    return Listing(total=len(items), page=paging.page, pages=page_count, rows=rows)
