"""The office's full report."""
