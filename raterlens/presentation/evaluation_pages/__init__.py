"""The sections of the office's pages about an evaluation. Nothing in them has passed the release gate."""
