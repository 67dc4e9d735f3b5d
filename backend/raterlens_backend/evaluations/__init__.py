"""Evaluations: the scores of all scales for a term, with the office's standing settings."""
