"""The reports and tables of a release."""
