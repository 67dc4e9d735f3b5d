"""Deterministic serialization of `Ratings` to a single file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from raterlens.data.archive import Arrays, deserialize_covariates, read_archive, serialize_covariates, write_archive
from raterlens.data.ratings import Facet, ImportOrigin, Item, Ratings

FORMAT_VERSION = 2  # version 1 lacks display names, term order, import origins, sheets and unscored answers


def save_ratings(ratings: Ratings, path: Path | str) -> None:
    """Write `ratings` to a ZIP archive. Equal ratings give identical bytes.

    Parameters
    ----------
    ratings
        The ratings to store.
    path
        The output file, which is replaced atomically.
    """
    metadata, arrays = serialize_covariates(ratings.covariates)
    metadata |= {
        "items": [asdict(item) | {"scores": list(map(float, item.scores))} for item in ratings.items],
        "labels": {role: facet.labels for role, facet in ratings.facets.items()},
        "names": {role: facet.names for role, facet in ratings.facets.items() if facet.names},
        "term_order": ratings.term_order,
    }
    arrays["answers"] = ratings.answers.astype("i1")
    arrays |= {role: facet.codes.astype("<i4") for role, facet in ratings.facets.items()}
    if ratings.enrolment is not None:
        arrays["enrolment"] = ratings.enrolment.astype("<f8")
    if ratings.imports:
        metadata["imports"] = [asdict(origin) for origin in ratings.imports]
        arrays["import_codes"] = ratings.get_import_codes().astype("<i4")
    if ratings.sheet_numbers is not None:
        arrays["sheet_numbers"] = ratings.sheet_numbers.astype("<i4")
    if ratings.teacher_questions:
        metadata["teacher_questions"] = ratings.teacher_questions
    unscored_metadata, unscored_arrays = serialize_covariates(ratings.unscored, "unscored_question")
    metadata, arrays = metadata | unscored_metadata, arrays | unscored_arrays
    write_archive(path, "ratings", FORMAT_VERSION, metadata, arrays)


def load_ratings(path: Path | str) -> Ratings:
    """Read ratings that `save_ratings` wrote, in the current or an earlier format version.

    Parameters
    ----------
    path
        The archive file.

    Returns
    -------
    Ratings
        The stored ratings.

    Raises
    ------
    InputError
        If the file is corrupt, contains other data or has a newer format version.
    """
    return read_archive(path, "ratings", FORMAT_VERSION, _deserialize_ratings)


def _deserialize_ratings(metadata: dict[str, Any], arrays: Arrays) -> Ratings:
    facets = {
        role: Facet(arrays[role].astype(np.int64), tuple(labels), tuple(metadata.get("names", {}).get(role, ())))
        for role, labels in metadata["labels"].items()
    }
    return Ratings(
        arrays["answers"].astype(np.int32),
        tuple(Item(item["name"], tuple(item["scores"]), item["reversed"]) for item in metadata["items"]),
        facets["target"],
        covariates=deserialize_covariates(metadata, arrays),
        enrolment=arrays.get("enrolment"),
        term_order=tuple(metadata.get("term_order", ())),
        imports=tuple(map(_parse_origin, metadata.get("imports", ()))),
        import_codes=arrays["import_codes"].astype(np.int64) if "imports" in metadata else None,
        sheet_numbers=arrays["sheet_numbers"].astype(np.int64) if "sheet_numbers" in arrays else None,
        unscored=deserialize_covariates(metadata, arrays, "unscored_question"),
        teacher_questions=tuple(metadata.get("teacher_questions", ())),
    ).with_facets(facets)


def _parse_origin(fields: dict[str, Any]) -> ImportOrigin:
    ranges = {item: (low, high) for item, (low, high) in fields["ranges"].items()}
    teacher_questions = tuple(fields.get("teacher_questions", ()))
    return ImportOrigin(fields["id"], fields["checksum"], ranges, fields["names"], teacher_questions)
