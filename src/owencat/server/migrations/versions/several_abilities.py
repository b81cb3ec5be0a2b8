"""A person may have a prior and an earlier result for each of several abilities."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    """Add the two columns to the roster and the attempts. Tests of one ability leave them null."""
    for table in ("roster", "attempts"):
        for column in ("dimension_priors", "dimension_earlier"):
            op.add_column(table, sa.Column(column, sa.Text))
