"""Parse answers, and detect their direction, range and no-answer codes."""
