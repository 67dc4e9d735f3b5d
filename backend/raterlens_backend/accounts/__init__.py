"""Accounts, credentials, roles and the audit log."""
