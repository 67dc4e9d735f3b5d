"""Findings, figures, documents and spreadsheets: all wording about results."""
