"""Templates, styles and scripts, installed as the package raterlens_frontend."""
