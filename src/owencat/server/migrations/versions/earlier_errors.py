"""A roster's earlier result keeps its standard error, so that a report can judge the change."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    """Add the column to the roster and the attempts."""
    for table in ("roster", "attempts"):
        op.add_column(table, sa.Column("earlier_se", sa.Text))
