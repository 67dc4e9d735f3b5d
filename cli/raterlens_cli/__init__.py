"""The raterlens command."""
