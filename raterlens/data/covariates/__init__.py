"""Parse covariates and enrolment."""
