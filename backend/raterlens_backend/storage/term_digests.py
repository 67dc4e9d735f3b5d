"""Checksums of each term's ratings, which show the terms that a revision of a data set has changed."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.arrays import Flags
from raterlens.data import MISSING, NOT_GIVEN, Ratings
from raterlens_backend.storage.record_tables import Person, Target
from raterlens_backend.storage.tables import Dataset

Hashes = NDArray[np.uint64]


class TermDigest(BaseModel):
    label: str | None  # None if the data set has no terms
    checksum: int  # depends on no other term
    questions: list[str]  # the items and unscored questions with an answer in this term


class TermDigests(BaseModel):
    terms: list[TermDigest]  # earliest first


def get_term_digests(dataset: Dataset) -> list[TermDigest]:
    """Return the stored digests; [] if the data set's last revision predates them."""
    return TermDigests.model_validate(dataset.term_digests).terms if dataset.term_digests else []


def update_term_digests(session: Session, dataset: Dataset, ratings: Ratings) -> None:
    """Store the digests of `ratings`, which are all ratings of the locked `dataset`."""
    hashes = np.zeros(ratings.size, dtype=np.uint64)
    for name, values, is_present in _iterate_columns(ratings, _get_renamed_targets(session, dataset.id)):
        hashes += hash_array(values ^ _hash_texts([name])) * is_present
    hashes = hash_array(hashes)  # ties each value to its row
    term, digests = ratings.term, []
    labels: list[str | None] = [*ratings.terms_in_time_order] or [None]
    for label in labels:
        rows = term.codes == term.labels.index(str(label)) if term else slice(None)
        is_answered = (ratings.answers[rows] != MISSING).any(axis=0)
        questions = [ratings.items[index].name for index in np.flatnonzero(is_answered)]
        questions += [each.name for each in ratings.unscored if not np.isnan(each.values[rows]).all()]
        digests.append(TermDigest(label=label, checksum=int(hashes[rows].sum()), questions=questions))
    dataset.term_digests = TermDigests(terms=digests).model_dump()


def _get_renamed_targets(session: Session, dataset_id: str) -> dict[str, str]:
    """Return the names that the office has edited, by label. A later import may change any other display name."""
    query = select(Target.label, Person.name, Person.edited_fields).join(Person).where(Target.dataset_id == dataset_id)
    return {label: name for label, name, edited_fields in session.execute(query) if "name" in edited_fields}


def _iterate_columns(ratings: Ratings, names: dict[str, str]) -> Iterator[tuple[str, Hashes, Flags | bool]]:
    """Yield each column's name, a hash per rating, and whether the rating has a value.

    Covariates and unscored answers are omitted, because they change only with a rating's import.
    """
    import_ids = [origin.id for origin in ratings.imports] or [""]
    yield "import", _hash_texts(import_ids)[ratings.get_import_codes()], True
    yield "name", _hash_texts([names.get(label, "") for label in ratings.target.labels])[ratings.target.codes], True
    for role, facet in ratings.facets.items():
        is_given = np.array([label != NOT_GIVEN for label in facet.labels])
        yield role, _hash_texts(facet.labels)[facet.codes], is_given[facet.codes]
    for item, answers in zip(ratings.items, ratings.answers.T, strict=True):
        yield f"{item.name}/{item.direction}", hash_array(np.array(item.scores))[answers], answers != MISSING


def _hash_texts(texts: Sequence[str]) -> Hashes:
    return hash_array(np.array(texts, dtype=object), categorize=False)
