import os

from alembic import command
from alembic.config import Config

from ram.store.database import POSTGRES_SCHEMA, connect
from ram.store.migrations import FOLDER

# One transaction, so a failed upgrade changes nothing; locked, as replicas may start together.
with connect(os.environ["RAM_DATABASE_URL"]).begin() as conn:
    if conn.dialect.name == "sqlite":
        conn.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        conn.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('ram migrations'))")
        conn.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {POSTGRES_SCHEMA}")
    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
