"""The FastAPI application: the REST API and the pages."""
