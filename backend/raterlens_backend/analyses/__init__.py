"""Start analyses, and query their results."""
