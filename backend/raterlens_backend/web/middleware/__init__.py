"""Middleware: request guards, auditing, idempotency, language selection and metrics."""
