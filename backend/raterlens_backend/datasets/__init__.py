"""Uploads and data sets, and their deletion."""
