"""Variance components, reliability and agreement."""
