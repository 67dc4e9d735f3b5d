"""Decide which figures of a release may be shown."""
