"""An earlier result is kept apart from the prior. Stored attempts keep the prior that they had."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Add a column for the earlier result to the roster and the attempts."""
    for table in ("roster", "attempts"):
        op.add_column(table, sa.Column("earlier", sa.Double))
