"""Release results, and serve the released reports."""
