"""Edit, merge, split and erase people."""
