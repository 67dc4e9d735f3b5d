"""Checks of a fit: traces, posterior predictive checks, item fit and invariance."""
