"""The records of an office without a server: a directory to which each batch is added."""
