"""The office's views of the targets, marking the figures that a release would withhold."""
