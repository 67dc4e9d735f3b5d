"""The Pareto k threshold as text."""

from raterlens.number_formats import format_number


def format_k_threshold(*thresholds: float) -> str:
    """Return the distinct `thresholds` with up to two decimals, such as "0.67" or "0.7", separated by slashes."""
    rounded = sorted({round(threshold, 2) for threshold in thresholds})
    return "/".join(format_number(value, 1 if value == round(value, 1) else 2) for value in rounded)
