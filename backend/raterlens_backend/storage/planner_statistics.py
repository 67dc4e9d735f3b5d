"""Keep names and comments out of PostgreSQL's planner statistics, whose samples would survive their deletion."""

import sqlalchemy as sa
from alembic import op


def disable_text_statistics() -> None:
    """Disable the statistics of all text columns except random ids. Every migration that adds one must call this."""
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    # Earlier migrations of this transaction may have left deferred foreign key checks, which would block ALTER TABLE.
    op.execute("SET CONSTRAINTS ALL IMMEDIATE")
    op.execute("SET CONSTRAINTS ALL DEFERRED")
    inspector, quote = sa.inspect(connection), connection.dialect.identifier_preparer.quote
    for (_schema, table), columns in inspector.get_multi_columns().items():
        for column in columns:
            name = column["name"]
            is_random_id = name == "id" or (name.endswith("_id") and name != "staff_id")  # joins need their statistics
            if isinstance(column["type"], sa.String) and not is_random_id:
                op.execute(f"ALTER TABLE {quote(table)} ALTER COLUMN {quote(name)} SET STATISTICS 0")
