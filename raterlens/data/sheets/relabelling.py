"""Changes to the targets and terms of stored ratings. The rows and their sheet numbers stay as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from raterlens.arrays import Flags
from raterlens.data.identifiers import build_sorted_facet
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.terms.term_order import sort_terms


def relabel_targets(ratings: Ratings, mask: Flags, label: str, name: str | None = None) -> Ratings:
    """Assign ratings to another target, to merge, split or rename people.

    Parameters
    ----------
    ratings
        The ratings of all targets.
    mask
        Per rating, whether it gets `label`.
    label
        An existing label for a merge or a new display name, or a new label for a split.
    name
        The display name of `label`. By default an existing label keeps its name, and a new one is displayed as it is.

    Returns
    -------
    Ratings
        The relabelled ratings. The names of labels that no rating has any more are removed, also from the imports.

    Raises
    ------
    ValueError
        If `label` is blank.
    """
    if not label.strip():
        raise ValueError(f"label must not be blank, got {label!r}")
    old = ratings.target
    names = dict(zip(old.labels, old.names or old.labels, strict=True))
    names[label] = name or names.get(label, label)
    target = build_sorted_facet(np.where(mask, old.size, old.codes), [*old.labels, label])
    return _replace_facet(ratings, "target", target, names, {label})


def relabel_terms(ratings: Ratings, labels: Mapping[str, str]) -> Ratings:
    """Rename or merge terms without changing their order in time.

    Parameters
    ----------
    ratings
        The ratings, which are returned unchanged if they have no terms.
    labels
        The new label by old label. Terms that `ratings` lacks are ignored.

    Returns
    -------
    Ratings
        The relabelled ratings. A term that is merged into one that keeps its label takes that term's position.
    """
    if not ratings.term:
        return ratings
    old_order = ratings.terms_in_time_order
    unchanged = {term for term in old_order if labels.get(term, term) == term}
    order = [labels.get(term, term) for term in old_order if term in unchanged or labels[term] not in unchanged]
    term = build_sorted_facet(ratings.term.codes, [labels.get(label, label) for label in ratings.term.labels])
    names = dict(zip(ratings.term.labels, ratings.term.names, strict=False))
    renamed = {labels[label] for label in old_order if label not in unchanged} - unchanged
    relabelled = _replace_facet(ratings, "term", term, {label: names.get(label, label) for label in unchanged}, renamed)
    return reorder_terms(relabelled, order)


def reorder_terms(ratings: Ratings, order: Sequence[str]) -> Ratings:
    """Set the order of the terms in time.

    Parameters
    ----------
    ratings
        The ratings, which are returned unchanged if they have no terms.
    order
        Term labels, earliest first. Terms that `ratings` lacks are ignored.

    Returns
    -------
    Ratings
        The ratings with `term_order` set, unless they had none and the names imply `order`.

    Raises
    ------
    ValueError
        If `order` lacks a term of `ratings`.
    """
    if not ratings.term:
        return ratings
    if absent := set(ratings.term.labels).difference(order):
        raise ValueError(f"order must list every term, but lacks {sorted(absent)}")
    terms = [term for term in dict.fromkeys(order) if term in ratings.term.labels]
    is_implied = not ratings.term_order and terms == sort_terms(ratings.term.labels)
    return replace(ratings, term_order=() if is_implied else tuple(terms))


def _replace_facet(ratings: Ratings, role: str, facet: Facet, names: dict[str, str], changed: set[str]) -> Ratings:
    """Return `ratings` with `facet` as `role`, displayed by `names`.

    Every import that has a label in `changed` records its name, so that removing another import does not revert it.
    """
    displayed = tuple(names.get(label, label) for label in facet.labels)
    import_codes = ratings.get_import_codes()
    imports = []
    for index, origin in enumerate(ratings.imports):
        recorded = origin.names.get(role, {}) | {label: names.get(label, label) for label in changed}
        labels = facet.subset(import_codes == index).labels
        kept = {label: recorded[label] for label in labels if recorded.get(label, label) != label}
        imports.append(replace(origin, names=origin.names | {role: kept}) if kept or role in origin.names else origin)
    facet = replace(facet, names=() if displayed == facet.labels else displayed)
    return replace(ratings.with_facets({role: facet}), imports=tuple(imports))
