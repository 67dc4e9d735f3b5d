"""Documents as data, and their rendering to HTML and PDF."""
