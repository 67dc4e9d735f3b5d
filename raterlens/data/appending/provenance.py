"""Tracking of each rating's import, and removal of ratings together with their metadata."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.arrays import Flags
from raterlens.data.appending.joint_items import narrow_item, recode_answers
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import MISSING, ImportOrigin, Ratings


def attach_provenance(ratings: Ratings, import_id: str = "", checksum: str = "") -> Ratings:
    """Return `ratings` marked as a single import with `import_id` and the file's `checksum`."""
    origin = ImportOrigin(
        import_id,
        checksum,
        ranges={item.name: (min(item.scores), max(item.scores)) for item in ratings.items},
        names={
            role: {label: name for label, name in zip(facet.labels, facet.names, strict=True) if name != label}
            for role, facet in ratings.facets.items()
            if facet.names
        },
        teacher_questions=ratings.teacher_questions,
    )
    return replace(strip_provenance(ratings), imports=(origin,), import_codes=np.zeros(ratings.size, dtype=np.int64))


def strip_provenance(ratings: Ratings) -> Ratings:
    """Return `ratings` without import metadata, so that equal ratings serialize to identical bytes.

    The sheets of several imports are renumbered, so that their numbers remain distinct.
    """
    if len(ratings.imports) > 1 and ratings.sheet_numbers is not None:
        ratings = replace(ratings, sheet_numbers=ratings.compute_sheet_codes() + 1)
    return replace(ratings, imports=(), import_codes=None)


def remove_import(ratings: Ratings, import_id: str) -> Ratings | None:
    """Return `ratings` without the import `import_id`, or None if no remaining rating answers an item.

    Raises
    ------
    ValueError
        If no entry of `ratings.imports` has the id `import_id`.
    """
    index = [origin.id for origin in ratings.imports].index(import_id)
    return remove_ratings(ratings, np.equal(ratings.get_import_codes(), index))


def remove_ratings(ratings: Ratings, mask: Flags) -> Ratings | None:
    """Return the ratings outside `mask`, or None if none of them answers an item.

    Imports, questions, end categories, covariates, names and terms that only the removed ratings had are removed too.
    """
    if (mask | (ratings.answers == MISSING).all(axis=1)).all():
        return None
    remaining = (ratings if ratings.imports else attach_provenance(ratings)).subset(~mask)
    used_codes, codes = np.unique(remaining.get_import_codes(), return_inverse=True)
    imports = tuple(
        _restrict_names(remaining.imports[code], remaining, codes == index) for index, code in enumerate(used_codes)
    )
    has_enrolment = remaining.enrolment is not None and not np.isnan(remaining.enrolment).all()
    remaining = replace(
        remaining,
        imports=imports,
        import_codes=codes,
        covariates=tuple(covariate for covariate in remaining.covariates if not np.isnan(covariate.values).all()),
        unscored=tuple(question for question in remaining.unscored if not np.isnan(question.values).all()),
        teacher_questions=collect_teacher_questions(imports),
        enrolment=remaining.enrolment if has_enrolment else None,
        term_order=tuple(term for term in remaining.term_order if remaining.term and term in remaining.term.labels),
    )
    remaining = apply_latest_names(_restrict_items(remaining))
    return remaining if ratings.imports else strip_provenance(remaining)


def collect_teacher_questions(imports: Sequence[ImportOrigin]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for origin in imports for name in origin.teacher_questions))


def apply_latest_names(ratings: Ratings) -> Ratings:
    """Return `ratings` with each label's display name taken from the latest import that provides one."""
    facets = {}
    for role, facet in ratings.facets.items():
        latest = {label: name for origin in ratings.imports for label, name in origin.names.get(role, {}).items()}
        names = tuple(latest.get(label, label) for label in facet.labels) if latest else ()
        facets[role] = replace(facet, names=names)
    return ratings.with_facets(facets)


def _restrict_names(origin: ImportOrigin, ratings: Ratings, rows: Flags) -> ImportOrigin:
    names = {
        role: {label: by_label[label] for label in ratings.facets[role].subset(rows).labels if label in by_label}
        for role, by_label in origin.names.items()
    }
    return replace(origin, names=names)


def _restrict_items(ratings: Ratings) -> Ratings:
    indices = np.flatnonzero((ratings.answers != MISSING).any(axis=0))
    ratings = replace(ratings, answers=ratings.answers[:, indices], items=tuple(ratings.items[i] for i in indices))
    ranges = [(normalize_name(name), bounds) for origin in ratings.imports for name, bounds in origin.ranges.items()]
    items = tuple(
        narrow_item(item, [end for key, endpoints in ranges if key == normalize_name(item.name) for end in endpoints])
        for item in ratings.items
    )
    return replace(ratings, items=items, answers=recode_answers(ratings, items, range(len(items))))
