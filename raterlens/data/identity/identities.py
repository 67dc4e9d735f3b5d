"""Identity resolution for all facets of the ratings."""

from dataclasses import dataclass, replace

from raterlens.arrays import Ints
from raterlens.data.identifiers import build_facet
from raterlens.data.identity.id_columns import check_id_columns
from raterlens.data.identity.name_changes import find_latest_names
from raterlens.data.identity.occasions import identify_occasions
from raterlens.data.identity.target_identity import has_target_ids, identify_targets
from raterlens.data.identity.term_identity import identify_terms
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.table import Column
from raterlens.data.terms.term_order import sort_terms


@dataclass(frozen=True)
class Identities:
    facets: dict[str, Facet]  # by role
    term_order: tuple[str, ...] = ()  # of the file's and the known terms; empty unless an order was specified


def identify_ratings(
    rows: Rows,
    row_indices: Ints,
    mapping: Mapping,
    log: ImportLog,
    known: Ratings | None,
    defer_identities: bool = False,
) -> Identities:
    """Return the facets of the ratings whose first rows are `row_indices`, which may be empty.

    A target or term that occurs in `known` keeps its label. Ambiguities are logged as questions. With
    `defer_identities`, targets, terms and occasions keep the file's spellings, and those raise no question.
    """

    def get_columns(names: list[str]) -> list[Column]:
        return [rows.columns[name].take_rows(row_indices) for name in names]

    facets = {role: build_facet(get_columns(names)) for role, names in mapping.roles.items()}
    if not len(row_indices):
        return Identities(facets)

    term_order: tuple[str, ...] = ()
    terms = set(known.term.labels if known and known.term else ())
    if "term" in facets:
        if not defer_identities:
            known_terms, known_order = (known.terms_in_time_order, known.term_order) if known else ((), ())
            facets["term"], term_order = identify_terms(facets["term"], mapping, log, known_terms, known_order)
        terms.update(facets["term"].labels)

    if problem := check_id_columns(facets["target"], rows, row_indices, mapping):
        log.problems.append(problem)  # its answer may make all questions about names obsolete
    else:
        name = build_facet(get_columns(mapping.target_name)) if mapping.target_name else None
        target, ordered_terms = facets["target"], sort_terms(terms, term_order)
        if not defer_identities:
            ids = set(target.labels if has_target_ids(mapping) else ())
            facets["target"] = identify_targets(facets, name, ids, ordered_terms, mapping, log, known)
        elif name:
            names = find_latest_names(target, name, facets.get("term"), ordered_terms, None)
            facets["target"] = replace(target, names=names)

    if "occasion" in facets:
        covariates = dict(zip(mapping.covariate_columns, get_columns(mapping.covariate_columns), strict=True))
        occasion = identify_occasions(facets, covariates, mapping, log, known)
        facets["occasion"] = facets["occasion"] if defer_identities else occasion
    return Identities(facets, term_order)
