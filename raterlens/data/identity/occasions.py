"""Resolution of whether occasion labels such as "L1" are crossed with targets or nested within them."""

import re

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.data.identifiers import NOT_GIVEN, build_sorted_facet
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, quote_text
from raterlens.data.questions import build_question
from raterlens.data.ratings import Facet, Ratings
from raterlens.data.table import Column, combine_codes, find_first_rows
from raterlens.data.terms.term_names import parse_term_name
from raterlens.language import _

_SHARED_OCCASION_COLUMN = re.compile(r"\b(task|prompt|topic|station|aufgabe|thema|date|datum)")
MIN_EXPLAINED_SHARE = 0.5  # share of a covariate's variation that the occasion labels explain


def identify_occasions(
    facets: dict[str, Facet], covariates: dict[str, Column], mapping: Mapping, log: ImportLog, known: Ratings | None
) -> Facet:
    """Return the occasion facet, nested within targets if `mapping` or `known` specifies that.

    The distinction matters for a covariate that depends on the labels, such as "after" in L3 and L4. With shared
    occasions, its effect is estimated from four occasions regardless of the number of targets. A question is logged
    only in that case.
    """
    occasion = facets["occasion"]
    if mapping.occasions == "own" or (mapping.occasions is None and known and _has_nested_occasions(known)):
        return _nest_occasions(facets)
    if mapping.occasions is None and not _is_shared_occasion(occasion, mapping.occasion or ""):
        for name, column in covariates.items():
            is_occasion = normalize_name(name) == normalize_name(mapping.occasion or "")
            if not is_occasion and _compute_explained_share(column, occasion, facets["target"]) >= MIN_EXPLAINED_SHARE:
                log.problems.append(_build_occasion_problem(occasion, name, mapping))
                break
    return occasion


def _nest_occasions(facets: dict[str, Facet]) -> Facet:
    """Return the occasion facet nested within target, course and term."""
    parts = [facets[role] for role in ("target", "course", "term", "occasion") if role in facets]
    codes = combine_codes([part.codes for part in parts])
    first_rows = find_first_rows(codes)
    labels = zip(*([part.labels[code] for code in part.codes[first_rows].tolist()] for part in parts), strict=True)
    # `assign_source_ids` gives each source without occasions one of its own, which all targets share.
    unnested = {NOT_GIVEN, *(f"{source}: all" for source in (facets["source"].labels if "source" in facets else ()))}
    names = [combination[-1] if combination[-1] in unnested else ": ".join(combination) for combination in labels]
    return build_sorted_facet(codes, names)


def _has_nested_occasions(known: Ratings) -> bool:
    if known.occasion is None:
        return False
    targets = known.target.codes[np.unique(known.occasion.codes, return_index=True)[1]].tolist()
    pairs = zip(known.occasion.labels, targets, strict=True)
    return any(label.startswith(f"{known.target.labels[code]}: ") for label, code in pairs)


def _is_shared_occasion(occasion: Facet, column_name: str) -> bool:
    if _SHARED_OCCASION_COLUMN.search(normalize_name(column_name).replace("_", " ")):
        return True
    return all(parse_term_name(label).kind == "day" for label in occasion.labels if label != NOT_GIVEN)


def _compute_explained_share(covariate: Column, occasion: Facet, target: Facet) -> float:
    """Return Goodman and Kruskal's tau of `covariate` given `occasion`, corrected for chance.

    Each target counts once per occasion and value. The result is 0 unless targets share the occasion labels.
    """
    is_named = np.array([label != NOT_GIVEN for label in occasion.labels])[occasion.codes]
    columns = [codes[is_named & ~covariate.is_blank] for codes in (target.codes, occasion.codes, covariate.codes)]
    first_rows = find_first_rows(combine_codes(columns))
    targets, occasions, values = (combine_codes([codes[first_rows]]) for codes in columns)
    occasion_count = len(np.unique(occasions))
    is_shared = len(np.unique(combine_codes([targets, occasions]))) >= 2 * occasion_count
    if occasion_count < 2 or not is_shared or values.max() == 0:
        return 0.0
    within = _sum_impurity(values, occasions) / (len(first_rows) - occasion_count)
    return 1 - within / (_sum_impurity(values, np.zeros_like(values)) / (len(first_rows) - 1))


def _sum_impurity(values: Ints, groups: Ints) -> float:
    """Return the sum over `groups` of their size times the Gini impurity of their `values`."""
    cells = combine_codes([groups, values])
    return float(len(values) - (np.bincount(cells)[cells] / np.bincount(groups)[groups]).sum())


def _build_occasion_problem(occasion: Facet, covariate_name: str, mapping: Mapping) -> ImportProblem:
    labels = [label for label in occasion.labels if label != NOT_GIVEN]
    templates = {
        "own": _("Each has their own: {label} only numbers them, as with lessons"),
        "shared": _("All share them: {label} is the same task or event for everybody"),
    }
    choices = [
        Choice(label=text.format(label=quote_text(labels[0])), change={"occasions": kind}, option=f"--occasions={kind}")
        for kind, text in templates.items()
    ]
    template = _("The occasions {labels} recur for different people, and {covariate} changes with them")
    message = template.format(labels=format_list(labels, 4), covariate=quote_text(covariate_name))
    remedy = _("Its effect depends on whether these occasions are shared. Choose:")
    prompt = _("Are these occasions each person's own, or shared by all?")
    return build_question(message, remedy, prompt, choices, column=mapping.occasion)
