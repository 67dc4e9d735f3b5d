"""Select the notes on one model's fit."""

from raterlens.messages import StoredMessage
from raterlens.models.posterior import Posterior
from raterlens.results.notes import HighParetoK, MultipleModes, StackedChains
from raterlens.results.summary import LooSummary


def list_fit_notes(
    posterior: Posterior, mode_gap: float | None, loo: LooSummary | None, stacks_chains: bool = False
) -> list[StoredMessage]:
    """Return the notes on one model's fit, apart from its convergence.

    `mode_gap` is the difference in log likelihood to a second mode of the posterior, or None if none was found.
    """
    notes: list[StoredMessage] = []
    if posterior.model.kind == "mix" and (omission := posterior.design.mixture_omission):
        notes.append(omission)
    if mode_gap is not None:
        notes.append(MultipleModes(log_likelihood_gap=mode_gap))
    if loo and stacks_chains:
        notes.append(StackedChains())
    if loo and loo.flagged:
        notes.append(
            HighParetoK(
                unit=loo.unit,
                unit_count=loo.units,
                flagged_count=len(loo.flagged),
                threshold=loo.k_threshold,
                refitted_count=len(loo.refitted),
                has_single_rating_target=posterior.ratings.target.counts.min() == 1,
            )
        )
    return notes
