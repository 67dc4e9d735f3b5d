"""The reports of a term's release: on a course, a teacher across terms, a department, and groups of courses."""
