"""Stored results: their types, reading and writing."""
