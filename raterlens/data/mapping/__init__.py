"""The mapping from a file's columns and answer values to facets, items and categories."""
