"""Draw from a posterior, integrate over raters, and check convergence."""
