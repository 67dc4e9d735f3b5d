"""Import an upload into a data set, or replace or remove an import."""
