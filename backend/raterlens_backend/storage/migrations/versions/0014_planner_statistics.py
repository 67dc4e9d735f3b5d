"""Keep names and comments out of PostgreSQL's planner statistics."""

from raterlens_backend.storage.planner_statistics import disable_text_statistics

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    disable_text_statistics()
