"""Delete comments, sheets and releases when their retention periods end."""
