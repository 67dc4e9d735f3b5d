"""Append ratings to earlier ones without counting a sheet twice."""
