"""Hierarchical stacking with its covariates and groups labelled in the current language."""

from collections.abc import Sequence
from pathlib import Path

from raterlens.comparison.hierarchical_stacking import HierarchicalStacking
from raterlens.comparison.unit_covariates import NUMBER_OF_RATINGS
from raterlens.comparison.unit_groups import UnitGroup
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.words import format_span
from raterlens.results.stored_results import Results
from raterlens.results.stored_stacking import fit_stored_stacking


def fit_labelled_stacking(
    results: Results, names: Sequence[str], temporary_directory: Path | None = None
) -> HierarchicalStacking:
    """Return `fit_stored_stacking` for the covariates `names`, with group labels in the current language."""
    return fit_stored_stacking(results, names, format_unit_group, temporary_directory)


def translate_stacking(stacking: HierarchicalStacking) -> HierarchicalStacking:
    """Return a copy of `stacking` with group labels in the current language."""
    groups = [group.model_copy(update={"group": format_unit_group(group.members)}) for group in stacking.groups]
    return stacking.model_copy(update={"groups": groups})


def build_unconverged_stacking_finding(stacking: HierarchicalStacking) -> Finding:
    convergence = stacking.convergence
    return Finding(
        _("The weights by group have not converged, so they are not shown."),
        _("The largest R-hat is {rhat}, the smallest ESS is {ess}, and the number of divergences is {count}.").format(
            rhat=format_number(convergence.max_rhat, 3),
            ess=format_number(convergence.min_ess),
            count=format_number(convergence.divergences),
        ),
        _("Try fewer characteristics."),
    )


def format_covariate_title(name: str) -> str:
    """Translate the name of the derived covariate; return that of an imported covariate unchanged."""
    return _("Number of ratings given") if name == NUMBER_OF_RATINGS else name


def format_unit_group(group: UnitGroup) -> str:
    """Return the label of `group`: its level, its range of values, or a phrase for a pooled or missing level."""
    if group.kind == "range":
        bounds = [format_number(bound, 0 if bound % 1 == 0 else 2) for bound in group.bounds]
        return format_span(*bounds) if len(bounds) == 2 else bounds[0]
    return {"level": group.level, "other_levels": _("all others"), "missing": _("no value")}[group.kind]
