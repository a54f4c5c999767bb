"""What the benchmarks share: a Ram between the stand-ins, outside pytest, and a table."""

import os
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from ram.config.settings import Settings
from ram.store.database import connect
from ram.store.migrations import upgrade
from tests.support.model import ScriptedModel
from tests.support.postgres import postgres_server, postgres_url
from tests.support.ram import Ram
from tests.support.slack import WatchedSlack


@asynccontextmanager
async def rig(*, postgres=False, transport="socket", keep=None):
    """A `Ram` that is not started yet. Its home and its logs stay only in the folder `keep`."""
    for name in list(os.environ):  # nothing may reach a real service
        if name.lower() in Settings.model_fields or name.lower().endswith("_proxy") or "OTEL_" in name:
            del os.environ[name]
    async with AsyncExitStack() as stack:
        home = Path(keep or stack.enter_context(tempfile.TemporaryDirectory())).resolve() / "home"
        home.mkdir(parents=True)
        url = f"sqlite:///{home}/ram.db"
        if postgres:
            url = postgres_url.__wrapped__(stack.enter_context(contextmanager(postgres_server.__wrapped__)()))
        upgrade(engine := connect(url))  # quicker than the child process that Ram would start for it
        engine.dispose()
        slack = await stack.enter_async_context(WatchedSlack())
        model = await stack.enter_async_context(ScriptedModel())
        ram = Ram(slack, model, home, url, transport)
        try:
            yield ram
        finally:
            for process in ram.processes:
                await process.kill()
            ram.processes.clear()  # or `close` would print their logs
            await ram.close()


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
