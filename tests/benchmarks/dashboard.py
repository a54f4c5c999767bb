"""Times the management API over HTTP, with 100,000 runs and a million calls stored.

    python -m tests.benchmarks.dashboard [--runs N] [--home FOLDER] [--database-url URL]

A database that already holds runs is used as it is. Fails if any request's p95 is above 100 ms.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx
import psutil
from sqlalchemy import func, select

from ram.store.database import connect
from ram.store.migrations import upgrade
from ram.store.reports import totals
from ram.store.tables import agent_run, conversation, llm_call
from tests.management.history import CHANNELS, DAY, PEOPLE, History

LIMIT_MS = 100
DAYS = 88  # so that the longest period of the overview covers every run


def prepare(url, runs):
    """Returns the last id of a run (which has 500 steps), of a model call and of a conversation."""
    engine = connect(url)
    upgrade(engine)
    with engine.begin() as conn:
        if not conn.scalar(select(func.count()).select_from(agent_run)):
            history = History(conn, runs, DAYS)
            history.add_run(time.time() - 600, 251)
            history.write()
        while totals.fold(conn, 20_000):
            pass
        if conn.dialect.name == "postgresql":
            conn.exec_driver_sql("ANALYZE")  # as autovacuum would have
        return [conn.scalar(select(func.max(table.c.id))) for table in (agent_run, llm_call, conversation)]


def requests(long_run, last_call, conversations):
    """By name, a function that gives a path."""
    fixed = [f"/api/overview?period={period}" for period in ("24h", "7d", "30d", "90d")]
    fixed += ["/api/status", "/api/directory", "/metrics", "/api/refusals", "/api/failed-deliveries"]
    fixed += ["/api/setup/summaries", f"/api/runs/{long_run}", f"/api/runs/{long_run}/prompts/{last_call}"]
    old = int(time.time() - (DAYS - 2) * DAY)
    filters = [
        *("", "offset=5000", "status=failed", "status=running", "feedback=disliked", "tool=bash"),
        *("tool=remember", "tool=none", f"user={PEOPLE[-1]}", f"channel={CHANNELS[0]}&status=stopped"),
        *(f"since={old}", f"since={old}&until={old + DAY}", f"since={int(time.time())}", f"until={old}"),
        *("q=build", "q=数据库", "q=ticket4711", "q=nowhere", "q=构建失败 deploy", "q=库数"),
        *(f"q=数据库&user={PEOPLE[-1]}", "q=build&tool=remember&status=failed"),
    ]
    fixed += [f"/api/{listed}?{query}" for listed in ("runs", "conversations") for query in filters]
    return {path: lambda path=path: path for path in fixed} | {
        "/api/runs/{id}": lambda: f"/api/runs/{random.randint(1, long_run)}",
        "/api/runs/{id}/export.md": lambda: f"/api/runs/{random.randint(1, long_run)}/export.md",
        "/api/conversations/{id}": lambda: f"/api/conversations/{random.randint(1, conversations)}",
    }


@contextmanager
def dashboard(home, url):
    command = [sys.executable, "-m", "ram", "dashboard", "--port", "0"]
    environment = os.environ | {"RAM_HOME": home, "RAM_DATABASE_URL": url, "RAM_MANAGEMENT_TOKEN": ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = service.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client, psutil.Process(service.pid)
        finally:
            service.terminate()


def measure(client, service, path, repeats):
    """Milliseconds: the median, the 95th percentile and the service's mean CPU time."""
    client.get(path()).raise_for_status()
    times, cpu = [], sum(service.cpu_times()[:2])
    for _ in range(repeats):
        start = time.perf_counter()
        client.get(path()).raise_for_status()
        times.append((time.perf_counter() - start) * 1000)
    cpu = (sum(service.cpu_times()[:2]) - cpu) * 1000 / repeats
    return statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1], cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--home", help="keep the SQLite file here, for the next time")
    parser.add_argument("--database-url", help="an empty Postgres database")
    options = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or scratch
        url = options.database_url or f"sqlite:///{home}/ram.db"
        paths, slowest = requests(*prepare(url, options.runs)), 0
        with dashboard(home, url) as (client, service):
            print("   p50    p95    CPU  (ms)")
            for name, path in paths.items():
                p50, p95, cpu = measure(client, service, path, options.repeats)
                slowest = max(slowest, p95)
                print(f"{p50:6.1f} {p95:6.1f} {cpu:6.1f}  {name}")
            megabytes = service.memory_info().rss >> 20
    print(f"The slowest p95 is {slowest:.0f} ms. The service holds {megabytes} MB.")
    sys.exit(slowest > LIMIT_MS)


if __name__ == "__main__":
    main()
