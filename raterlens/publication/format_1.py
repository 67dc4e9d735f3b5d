"""Disclosures for a release of format 1, which recorded only which of its data set's ratings it covered."""

import json
from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from raterlens.data import Ratings, select_items
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.publication.contents import ReleaseMetadata, Score, TargetReport
from raterlens.publication.gate.cells import build_cell_tables
from raterlens.publication.gate.disclosure import Disclosure, build_disclosure


def rebuild_disclosures(
    about: ReleaseMetadata, reports: Iterable[TargetReport], scope_json: bytes, ratings: Ratings
) -> list[Disclosure]:
    """Return the disclosures of the shown `reports` of a format 1 release, recomputed from `ratings`.

    `scope_json` is the release's disclosure.json, which has the number of leading `ratings` that it covered and a hash
    of their targets.

    Raises
    ------
    InputError
        If the leading `ratings` do not match that hash.
    """
    scope = json.loads(scope_json)
    ratings = select_items(ratings, [question.name for question in about.questions])
    ratings = ratings.subset(np.arange(min(scope["scope"]["ratings"], ratings.size)))
    targets = [ratings.target.labels[code] for code in ratings.target.codes.tolist()]
    if sha256(json.dumps(targets).encode()).hexdigest() != scope["fingerprint"]:
        raise InputError(_("An earlier release was not made from the first of these ratings."))
    tables, disclosures = build_cell_tables(ratings), []
    for report in reports:
        if isinstance(report.result, Score):
            report.covered_terms = [part.name for part in report.terms]
            disclosures.append(build_disclosure(about, report, tables[report.name], tables[report.name].cells))
    return disclosures
