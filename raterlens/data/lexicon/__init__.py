"""Known column names, answer labels, export formats and number notations."""
