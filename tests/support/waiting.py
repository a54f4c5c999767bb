import asyncio
import contextlib
import inspect
import secrets
import socket
import time

PATIENCE = 30  # seconds; only a failing test waits this long


async def until(condition, timeout=PATIENCE, explain=lambda: ""):
    """The first true value of `condition()`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"Still waiting after {timeout} s. {explain()}"
        await asyncio.sleep(0.01)


def free_port():
    """Below the range of outgoing connections, one of which could take it before the server does."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 12_000 + secrets.randbelow(20_000)))
            return probe.getsockname()[1]
