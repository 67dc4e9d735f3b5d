"""Identify the target, rater, term and occasion of each rating."""
