"""Search and paginate in SQL."""

import json
import math
from typing import Any

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, String, and_, cast, func, or_, select, true
from sqlalchemy.orm import Session

from raterlens.data import normalize_text
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.record_tables import Person, Target

MAX_SEARCH_WORD_COUNT = 10


def split_search(search: str) -> list[str]:
    """Return the distinct words of `search`, at most the first MAX_SEARCH_WORD_COUNT."""
    return list(dict.fromkeys(normalize_text(search).split()))[:MAX_SEARCH_WORD_COUNT]


def match_search(search: str, *columns: SQLColumnExpression[Any]) -> ColumnElement[bool]:
    """Return the condition that each word of `search` is a case-insensitive substring of any of `columns`."""
    matches = (
        or_(*(column.icontains(variant, autoescape=True) for column in columns for variant in _list_cases(word)))
        for word in split_search(search)
    )
    return and_(true(), *matches)


def match_person(search: str) -> ColumnElement[bool]:
    """Return the condition that each word of `search` occurs in a person's names, ids or e-mail address."""
    conditions = []
    for word in split_search(search):
        # JSON escapes non-ASCII letters, whose case SQL then cannot fold.
        variants = {json.dumps(variant)[1:-1] for variant in (word, word.lower(), word.capitalize())}
        in_person, in_target = (
            or_(*(cast(spellings, String).icontains(variant, autoescape=True) for variant in variants))
            for spellings in (Person.spellings, Target.spellings)
        )
        targets = select(Target.person_id).where(in_target | match_search(word, Target.label))
        in_fields = match_search(word, Person.name, Person.label, Person.staff_id, Person.email)
        conditions.append(in_fields | in_person | Person.id.in_(targets))
    return and_(true(), *conditions)


def paginate_query(session: Session, query: Select[*tuple[Any, ...]], paging: ListPaging) -> Listing[Any]:
    """Return one page of the result rows of `query`, whose ordering must be total."""
    total = session.scalar(select(func.count()).select_from(query.order_by(None).subquery())) or 0
    offset = (paging.page - 1) * paging.size
    rows = list(session.execute(query.offset(offset).limit(paging.size))) if offset < total else []
    return Listing(total=total, page=paging.page, pages=math.ceil(total / paging.size), rows=rows)


def _list_cases(word: str) -> list[str]:
    """Return the cases of `word` to search for, because SQLite and PostgreSQL's C locale fold only ASCII letters."""
    return [word] if word.isascii() else list(dict.fromkeys([word, word.lower(), word.title(), word.upper()]))
