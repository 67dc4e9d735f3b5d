"""The database and the data directory, which the API and every worker share."""
