"""The engine for nested designs. docs/methods.md describes its algorithm and its limits."""
