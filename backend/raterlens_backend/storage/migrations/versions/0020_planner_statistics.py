"""Keep the text columns of revisions 0015 to 0019 out of PostgreSQL's planner statistics."""

from raterlens_backend.storage.planner_statistics import disable_text_statistics

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    disable_text_statistics()
