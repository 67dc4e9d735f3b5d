"""Convert any layout of rows and columns to answer sheets."""
