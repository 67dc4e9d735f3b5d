"""The release of a term: its contents, its file, and the reports built from an evaluation."""
