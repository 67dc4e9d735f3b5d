"""Uploads of several files: their review, confirmation and jobs."""
