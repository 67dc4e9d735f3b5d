"""Build the reports of a term from an evaluation and the decisions of the gate."""
