"""Preview a file and propose its mapping."""
