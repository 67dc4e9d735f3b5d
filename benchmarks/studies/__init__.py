"""The studies of evidence.py. Each has CASES, `run_case` for one case's rows, and `build_tables` for all rows."""
