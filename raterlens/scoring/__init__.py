"""Adjusted scores and their decomposition."""
