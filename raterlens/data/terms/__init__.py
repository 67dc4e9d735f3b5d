"""Parse the names of terms, and sort them by time."""
