"""Times the management API over HTTP, with 100,000 runs, a million calls and 51 evaluations stored.

    python -m tests.benchmarks.dashboard [--runs N] [--home FOLDER] [--database-url URL]

Also times a run of 500 steps in Chromium, and the bot while someone browses. Build the app first.
A database that already holds runs is used as it is. Fails if any request's p95 is above 100 ms.
"""

import argparse
import asyncio
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import sync_playwright
from sqlalchemy import func, select

from ram.store.database import connect
from ram.store.migrations import upgrade
from ram.store.reports import totals
from ram.store.tables import agent_run, conversation, llm_call
from tests.management.history import CHANNELS, DAY, PEOPLE, History, add_evaluation
from tests.support import free_port
from tests.support.model import ScriptedModel
from tests.support.ram import Ram
from tests.support.slack import WatchedSlack

LIMIT_MS = 100
DAYS = 88  # so that the longest period of the overview covers every run
EVALUATIONS = [100] * 50 + [1000]  # the runs that each one replayed
TOKEN = "benchmark-token"
SIGNED_IN = {"authorization": f"Bearer {TOKEN}"}


def prepare(url, runs):
    """Returns the ids of the run of 500 steps, of its last model call and of the last conversation."""
    engine = connect(url)
    upgrade(engine)
    with engine.begin() as conn:
        if not conn.scalar(select(func.count()).select_from(agent_run)):
            history = History(conn, runs, DAYS)
            history.add_run(time.time() - 600, 251)
            history.write()
            for size in EVALUATIONS:
                add_evaluation(conn, sorted(random.sample(range(1, runs + 1), min(size, runs))))
        while totals.fold(conn, 20_000):
            pass
        if conn.dialect.name == "postgresql":
            conn.exec_driver_sql("ANALYZE")  # as autovacuum would have
        long_run = conn.scalar(select(agent_run.c.id).order_by(agent_run.c.steps.desc()).limit(1))
        last_call = conn.scalar(select(func.max(llm_call.c.id)).where(llm_call.c.run_id == long_run))
        return long_run, last_call, conn.scalar(select(func.max(conversation.c.id)))


def requests(long_run, last_call, conversations):
    """By name, a function that gives a path."""
    fixed = [f"/api/overview?period={period}" for period in ("24h", "7d", "30d", "90d")]
    fixed += ["/api/status", "/api/directory", "/metrics", "/api/refusals", "/api/failed-deliveries"]
    fixed += ["/api/setup/summaries", f"/api/runs/{long_run}", f"/api/runs/{long_run}/prompts/{last_call}"]
    fixed += [f"/api/runs/{long_run}/prompts?limit=20"]
    old = int(time.time() - (DAYS - 2) * DAY)
    filters = [
        *("", "offset=5000", "status=failed", "status=running", "feedback=disliked", "tool=bash"),
        *("tool=remember", "tool=none", f"user={PEOPLE[-1]}", f"channel={CHANNELS[0]}&status=stopped"),
        *(f"since={old}", f"since={old}&until={old + DAY}", f"since={int(time.time())}", f"until={old}"),
        *("q=build", "q=数据库", "q=ticket4711", "q=nowhere", "q=构建失败 deploy", "q=库数"),
        *(f"q=数据库&user={PEOPLE[-1]}", "q=build&tool=remember&status=failed"),
    ]
    fixed += [f"/api/{listed}?{query}" for listed in ("runs", "conversations") for query in filters]
    votes = ["", "offset=5000", "feedback=disliked", "explained=true", f"user={PEOPLE[-1]}", f"until={old}"]
    votes += [f"channel={CHANNELS[0]}", f"channel={CHANNELS[-1]}&explained=true"]
    fixed += [f"/api/feedback?{query}" for query in votes]
    usual, large = "/api/evaluations/1", f"/api/evaluations/{len(EVALUATIONS)}"
    fixed += ["/api/evaluations", usual, large]
    fixed += [f"{large}/replays?{query}" for query in ("", "offset=900", "verdict=worse", "status=removed")]
    return {path: lambda path=path: path for path in fixed} | {
        "/api/runs/{id}": lambda: f"/api/runs/{random.randint(1, long_run)}",
        "/api/runs/{id}/export.md": lambda: f"/api/runs/{random.randint(1, long_run)}/export.md",
        "/api/conversations/{id}": lambda: f"/api/conversations/{random.randint(1, conversations)}",
    }


@contextmanager
def dashboard(home, url):
    command = [sys.executable, "-m", "ram", "dashboard", "--port", "0"]
    environment = os.environ | {"RAM_HOME": home, "RAM_DATABASE_URL": url, "RAM_MANAGEMENT_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = service.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, headers=SIGNED_IN, timeout=60, trust_env=False) as client:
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
    return *percentiles(times), cpu


def percentiles(times):
    return statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]


def step_through(address):
    """Milliseconds of CPU on the page's main thread to select, fetch and draw the next step."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_extra_http_headers(SIGNED_IN)
        page.goto(address)
        page.wait_for_selector(".step")
        tools, spent = page.context.new_cdp_session(page), []
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(60):
            page.keyboard.press("ArrowDown")
            page.wait_for_timeout(200)
            metrics = tools.send("Performance.getMetrics")["metrics"]
            spent += [metric["value"] * 1000 for metric in metrics if metric["name"] == "TaskDuration"]
        return [later - earlier for earlier, later in pairwise(spent)]


async def answer_while_browsing(home, url, paths):
    """Milliseconds from a mention to the model's request: left alone, and under requests without a pause."""

    async def browse():
        while True:
            await client.get(random.choice(paths)())

    async def mention():
        start = time.monotonic()
        await slack.answer(slack.mention("hello"))
        return (model.last.at - start) * 1000

    async with WatchedSlack() as slack, ScriptedModel() as model, AsyncExitStack() as stack:
        ram, port = Ram(slack, model, Path(home), url, "socket"), free_port()
        stack.push_async_callback(
            (await ram.spawn(ram_management_port=port, ram_management_token=TOKEN)).stop
        )
        client = await stack.enter_async_context(
            httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", headers=SIGNED_IN)
        )
        await client.get("/", timeout=60)
        await mention()
        alone, browsed = [], []
        for _ in range(10):  # in turns, so that other load on the machine hits both alike
            alone += [await mention() for _ in range(10)]
            browser = asyncio.create_task(browse())
            browsed += [await mention() for _ in range(10)]
            browser.cancel()
            await asyncio.sleep(0.2)
        return alone, browsed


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
        ids = prepare(url, options.runs)
        paths, slowest = requests(*ids), 0
        with dashboard(home, url) as (client, service):
            print("   p50    p95    CPU  (ms)")
            for name, path in paths.items():
                p50, p95, cpu = measure(client, service, path, options.repeats)
                slowest = max(slowest, p95)
                print(f"{p50:6.1f} {p95:6.1f} {cpu:6.1f}  {name}")
            megabytes = service.memory_info().rss >> 20
            presses = step_through(f"{client.base_url}runs/{ids[0]}")
        alone, browsed = asyncio.run(answer_while_browsing(home, url, list(paths.values())))
    for name, times in {"Next step of 500": presses, "Bot alone": alone, "Bot, browsed": browsed}.items():
        print("{:6.1f} {:6.1f}         {}".format(*percentiles(times), name))
    print(f"The slowest p95 is {slowest:.0f} ms. The service holds {megabytes} MB.")
    sys.exit(slowest > LIMIT_MS)


if __name__ == "__main__":
    main()
