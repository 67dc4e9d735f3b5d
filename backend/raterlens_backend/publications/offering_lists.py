"""Search, sort and paginate the offerings of a dean's list. No order depends on a score."""

from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, Field

from raterlens.data import get_natural_sort_key, normalize_text
from raterlens.publication import OfferingOutline
from raterlens_backend.publications.corrections import CourseKey, get_course_key
from raterlens_backend.storage.search import split_search

SortField = Literal["teacher", "course", "title", "course_type", "responses", "response_rate"]

_get_text_key = lru_cache(maxsize=65_536)(get_natural_sort_key)
_SORT_VALUES: dict[SortField, Callable[[OfferingOutline], Any]] = {
    "teacher": lambda outline: outline.display_name,
    "course": lambda outline: outline.course,
    "title": lambda outline: outline.title or outline.course,
    "course_type": lambda outline: outline.course_type,
    "responses": lambda outline: outline.responses,
    "response_rate": lambda outline: outline.response_rate,
}


class OfferingFilter(BaseModel):
    department: str | None = Field(None, description="By default, all departments that you may read")
    search: str = Field("", description="Words of the teacher's name, or of the course's code, title or type")
    follow_up: bool = Field(False, description="Only the offerings on the follow-up list")
    sort: SortField = "teacher"
    order: Literal["ascending", "descending"] = "ascending"


def select_outlines(
    outlines: Sequence[OfferingOutline], query: OfferingFilter, follow_up_keys: Container[CourseKey]
) -> list[OfferingOutline]:
    """Return the `outlines` that match `query`, in its order. Ties keep their order, and missing values come last.

    `follow_up_keys` identifies the offerings on the follow-up list.
    """
    words = [word.casefold() for word in split_search(query.search)]
    listed = [each for each in outlines if get_course_key(each) in follow_up_keys] if query.follow_up else outlines
    rows = [each for each in listed if _has_words(each, words)]
    get_value = _SORT_VALUES[query.sort]

    def get_sort_key(outline: OfferingOutline) -> Any:
        value = get_value(outline)
        return _get_text_key(value) if isinstance(value, str) else value

    known = [row for row in rows if get_value(row) is not None]
    known.sort(key=get_sort_key, reverse=query.order == "descending")
    return known + [row for row in rows if get_value(row) is None]


def _has_words(outline: OfferingOutline, words: list[str]) -> bool:
    if not words:
        return True
    fields = (outline.display_name, outline.course, outline.title, outline.course_type)
    text = normalize_text(" ".join(filter(None, fields))).casefold()
    return all(word in text for word in words)
