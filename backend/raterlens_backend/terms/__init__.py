"""A term's offerings, response rates and answer distributions."""
