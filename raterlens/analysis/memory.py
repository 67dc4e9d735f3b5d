"""Estimates of a fit's memory and temporary disk space. The constants come from benchmarks/step_memory.py."""

from raterlens.analysis.engines import ENGINES, STAN, get_engine
from raterlens.inference.chain_diagnostics import CHAIN_COUNT
from raterlens.inference.engine import INITIAL_DRAW_COUNT
from raterlens.inference.quadrature.marginals import get_loo_unit
from raterlens.models.posterior import Posterior

PROGRAM_BYTES = 330 * 10**6  # Python with its libraries, and CmdStan
BYTES_PER_ANSWER = 600  # per class: Stan's autodiff stack, or the arrays of the quadrature
BYTES_PER_DRAWN_LEVEL = 8  # in single precision, with a thinned copy
BYTES_PER_DRAWN_SUMMARY = 40  # of a target or a threshold, of which scoring holds about five more copies
BYTES_PER_LOO_UNIT = 12_000  # 1,000 draws, and the copies that PSIS makes
BYTES_PER_WINDOW_RATING = 1000  # an evaluation's copies of the ratings, with all of their questions
BYTES_PER_SCORED_LEVEL = 16_000  # 1,000 draws in single precision, and the scores from them


def estimate_peak_bytes(posterior: Posterior, draw_count: int = 0, engine: str = STAN) -> int:
    """Estimate the peak memory of the largest step with `engine`, if a round adds `draw_count` draws to each chain."""
    layout, class_count = posterior.layout, posterior.model.class_count
    fit_bytes = get_engine(engine).estimate_memory_bytes(posterior)
    if not ENGINES[engine].fits_analyses:  # an evaluation's score step has no quadrature over the ratings
        scoring_bytes = BYTES_PER_SCORED_LEVEL * int(layout.effect_start[-1])
        return PROGRAM_BYTES + BYTES_PER_WINDOW_RATING * layout.size + max(fit_bytes, scoring_bytes)
    summary_count = posterior.ratings.target.size * layout.source_count + class_count * int(layout.is_threshold.sum())
    bytes_per_draw = BYTES_PER_DRAWN_LEVEL * int(layout.effect_start[-1]) + BYTES_PER_DRAWN_SUMMARY * summary_count
    unit_count = layout.rater_count if get_loo_unit(posterior) == "rater" else layout.size
    draw_bytes = bytes_per_draw * CHAIN_COUNT * max(draw_count, INITIAL_DRAW_COUNT)
    scoring_bytes = draw_bytes + BYTES_PER_LOO_UNIT * unit_count
    return PROGRAM_BYTES + BYTES_PER_ANSWER * layout.answers.size * class_count + max(fit_bytes, scoring_bytes)


def estimate_disk_bytes(posterior: Posterior, draw_count: int = 0, engine: str = STAN) -> int:
    """Estimate the largest step's temporary disk usage with `engine`, if a round adds `draw_count` draws per chain."""
    return get_engine(engine).estimate_disk_bytes(posterior, draw_count)
