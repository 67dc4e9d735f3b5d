"""Backups, health, metrics and logs."""
