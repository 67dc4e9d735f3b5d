"""The Raterlens library: import, analysis, publication and presentation."""
