"""Loads a RAM_HOME that an earlier release wrote, with the Slack workspace that belongs to it.

`format_1` is what commit ad8e0b1 left when it was killed. Each table is a file of JSON lines. Only two
things were changed: folders are under /srv, and a coding CLI's own instructions are cut from the blobs.
Never edit it to make a test pass.
"""

import base64
import json
import re
import shutil
import time
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import JSON, MetaData, column, insert, table

from ram.store.database import POSTGRES_SCHEMA, connect
from ram.store.dialects import continue_ids_after
from ram.store.migrations import FOLDER
from tests.support.fake_slack.readable import ReadableMessage

FORMAT_1 = Path(__file__).with_name("format_1")
SCHEMA = "0007"
KILLED_AT = 1799077804
DOWN_SECONDS = 120
HOURLY = ("total", "latency")  # their times are whole hours, and must stay so


class StoredHome:
    """Every time in it is moved, so that Ram seems to have been killed two minutes ago."""

    def __init__(self):
        shift = int(time.time()) - DOWN_SECONDS - KILLED_AT
        self.tables = {
            path.stem: _read(path, 0 if path.stem in HOURLY else shift)
            for path in (FORMAT_1 / "tables").iterdir()
        }
        self.messages = [ReadableMessage(**row) for row in _read(FORMAT_1 / "slack.jsonl", shift)]
        for blob in self.tables["blob"]:
            encoded = blob.pop("base64", "")
            blob["content"] = base64.b64decode(encoded) if encoded else blob.pop("text").encode()

    def restore(self, home, database_url, slack):
        shutil.copytree(FORMAT_1 / "home", home, dirs_exist_ok=True)
        engine = connect(database_url)
        with engine.begin() as conn:
            _create_old_schema(conn)
            self._insert_rows(conn)
        engine.dispose()
        for message in self.messages:
            if message.channel.startswith("D") and message.user.endswith(message.channel[1:]):
                slack.workspace.open_dm(message.user)
            slack.workspace.save(message)

    def _insert_rows(self, conn):
        schema = MetaData()
        schema.reflect(conn, only=[name for name in self.tables if name != "run_search"])
        for old in schema.sorted_tables:
            for each in old.c:
                if isinstance(each.type, JSON):
                    each.type = JSON(none_as_null=bool(each.nullable))
            conn.execute(old.delete())  # a migration gives `folded` its first row
            conn.execute(insert(old), self.tables[old.name])
            if conn.dialect.name == "postgresql" and old.autoincrement_column is not None:
                continue_ids_after(conn, old, 0)
        conn.execute(insert(table("run_search", column("rowid"), column("words"))), self.tables["run_search"])


def _read(path, shift):
    text = re.sub(r"\b1799\d{6}\b", lambda seconds: str(int(seconds[0]) + shift), path.read_text())
    return [json.loads(line) for line in text.splitlines()]


def _create_old_schema(conn):
    if conn.dialect.name == "postgresql":
        conn.exec_driver_sql(f"CREATE SCHEMA {POSTGRES_SCHEMA}")
    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(FOLDER))
    command.upgrade(config, SCHEMA)
