"""Marginal likelihoods of raters by adaptive quadrature."""
