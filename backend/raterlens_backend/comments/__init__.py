"""Store, search and review comments."""
