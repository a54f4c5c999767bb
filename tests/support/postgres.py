"""A real Postgres on loopback, started when a test first asks."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from ram.store.database import connect
from ram.store.migrations import upgrade
from tests.support.waiting import free_port

PASSWORD = "postgres-password"


@pytest.fixture(scope="session")
def postgres_server():
    """Its URL, without a database."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="ram-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, user)
        run(
            "initdb",
            "-U",
            "ram",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--locale=C.UTF-8",
            "-N",
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -c fsync=off")
        yield f"postgresql://ram:{PASSWORD}@127.0.0.1:{port}"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def postgres_url(postgres_server):
    """A new database, without tables."""
    return _create(postgres_server)


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    engine = connect(_create(postgres_server))
    upgrade(engine)
    engine.dispose()
    return engine.url.database


@pytest.fixture
def migrated_postgres_url(postgres_server, postgres_template):
    return _create(postgres_server, postgres_template)


@pytest.fixture(params=["sqlite", "postgres"], name="database")
def both_databases(request):
    return request.param


def _create(server, template="template1"):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{server}/{name}"
