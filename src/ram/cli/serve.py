"""`ram serve` runs the app until SIGTERM or Ctrl-C."""

import gc
import sys

import click

YOUNG_OBJECTS = 10_000  # with Python's default of 700, the garbage collector runs in most turns
STOP_SECONDS = 15  # this covers the 10 seconds that a side effect gets to finish
M_ARENA_MAX = -8  # from glibc's malloc.h
SWITCH_SECONDS = 0.001  # Python's 5 ms would let a busy event loop starve the database's writer


@click.command()
def serve() -> None:
    """Run the bot and, on its own port, the dashboard."""
    gc.set_threshold(YOUNG_OBJECTS, 100)  # start-up creates many objects and little garbage
    _share_one_heap()
    from ram import logs
    from ram.config.settings import load_settings

    # Settings load first: aiohttp reads SSL_CERT_FILE on import, and that may come from .env.
    settings = load_settings()
    logs.configure(settings.ram_log_level)
    import asyncio
    import os
    import signal
    import threading

    import uvloop

    from ram.app import running

    def give_up() -> None:
        """Exit at once. A thread that waits for the database cannot be cancelled, and no work is lost."""
        logs.log.warning("stopped without finishing; open work goes on at the next start")
        os._exit(0)

    async def until_stopped() -> None:
        stop = asyncio.Event()
        async with running(settings):
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS, 10)
            await stop.wait()
            logs.log.info("stopping")
            deadline = threading.Timer(STOP_SECONDS, give_up)
            deadline.daemon = True
            deadline.start()

    sys.setswitchinterval(SWITCH_SECONDS)
    uvloop.run(until_stopped())


def _share_one_heap() -> None:
    """Make all threads allocate from one heap. glibc gives each its own, and each keeps what it freed."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl does not have it
        mallopt(M_ARENA_MAX, 1)


COMMANDS: list[click.Command] = [serve]
