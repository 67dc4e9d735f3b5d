"""Findings: results stated in plain sentences."""
