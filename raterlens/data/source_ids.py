"""Rater and occasion ids for files that mix sources, e.g. anonymous students and named observers."""

import hashlib
from dataclasses import replace

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.table import combine_codes, find_first_rows


def find_blank_source_rows(is_blank: Flags, source_codes: Ints) -> Flags:
    """Return a mask of the rows whose source has `is_blank` set in all its rows."""
    return np.equal(np.bincount(source_codes, ~is_blank)[source_codes], 0)


def assign_source_ids(ratings: Ratings) -> Ratings:
    """Return `ratings` with generated rater and occasion ids where sources lack them, and source-unique rater ids."""
    source, rater, occasion = ratings.source, ratings.rater, ratings.occasion
    if source is None:
        return ratings
    if occasion and NOT_GIVEN in occasion.labels:
        is_unnamed = find_blank_source_rows(occasion.codes == occasion.labels.index(NOT_GIVEN), source.codes)
        codes = np.where(is_unnamed, occasion.size + source.codes, occasion.codes)
        occasion = build_sorted_facet(codes, [*occasion.labels, *(f"{name}: all" for name in source.labels)])
    if rater and NOT_GIVEN in rater.labels:
        anonymous_rows = np.flatnonzero(rater.codes == rater.labels.index(NOT_GIVEN))
        codes = rater.codes.copy()
        codes[anonymous_rows] = rater.size + np.arange(len(anonymous_rows))
        # The hash prevents the generated ids of different files from colliding.
        content_hash = _hash_ratings(ratings)
        generated_ids = [f"anonymous-{content_hash}-{index + 1}" for index in range(len(anonymous_rows))]
        rater = build_sorted_facet(codes, [*rater.labels, *generated_ids])
    return qualify_rater_ids(replace(ratings, rater=rater, occasion=occasion))


def qualify_rater_ids(ratings: Ratings, always: bool = False) -> Ratings:
    """Prefix rater ids with their source's name if several sources use them, or all ids if `always` is true."""
    source, rater = ratings.source, ratings.rater
    if source is None or rater is None:
        return ratings
    pairs = combine_codes([source.codes, rater.codes])
    first_rows = find_first_rows(pairs)
    prefixes = [f"{source.labels[code]}: " for code in source.codes[first_rows].tolist()]
    labels = [rater.labels[code] for code in rater.codes[first_rows].tolist()]
    ids = list(map(str.removeprefix, labels, prefixes))
    id_facet = build_sorted_facet(np.arange(len(ids)), ids)
    needs_prefix = (id_facet.counts[id_facet.codes] > 1) | always
    names = [
        prefix * bool(is_prefixed) + rater_id
        for prefix, is_prefixed, rater_id in zip(prefixes, needs_prefix, ids, strict=True)
    ]
    return replace(ratings, rater=build_sorted_facet(pairs, names))


def _hash_ratings(ratings: Ratings) -> str:
    def serialize_facet(facet: Facet) -> bytes:
        return facet.codes.astype("<i4").tobytes() + "\n".join(facet.labels).encode()

    facets = (serialize_facet(facet) for role, facet in ratings.facets.items() if role != "rater")
    return hashlib.sha256(b"".join([ratings.answers.astype("i1").tobytes(), *facets])).hexdigest()[:8]
