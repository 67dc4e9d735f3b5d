"""Model specifications, response families, priors and simulation."""
