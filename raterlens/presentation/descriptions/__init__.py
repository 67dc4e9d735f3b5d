"""Charts and tables that both the dashboard and the documents show, as renderer-independent data."""
