"""The job queue that wakes conversations on Postgres."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    if (conn := op.get_bind()).dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager

        conn.execution_options(no_parameters=True).exec_driver_sql(SchemaManager.get_schema())
        conn.execution_options(no_parameters=False)
