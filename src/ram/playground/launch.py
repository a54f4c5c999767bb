"""Starts the playground, in the terminal or in the browser."""

import asyncio
import os
import signal
from pathlib import Path

import click

from ram.config.settings import Settings
from ram.i18n import N_, _, set_language
from ram.language_detection import detect
from ram.playground.composing import slash_command
from ram.playground.page.server import PageServer
from ram.playground.session import open_session, port_or_any
from ram.playground.terminal import TerminalChat, run_command
from ram.sign_in import LINK_MINUTES

DEMO_NOTICE = N_(
    "No model is set up, so the offline demo model answers."
    " For real answers, set LLM_ENDPOINT, LLM_API_KEY and LLM_MODEL."
)


async def in_terminal(settings: Settings, text: str) -> bool:
    _end_on_sigterm()
    async with open_session(settings) as session:
        session.speak(language := detect(text) or os.environ.get("LANG", "")[:2])
        set_language(language)
        if session.demo:
            click.echo(_(DEMO_NOTICE), err=True)
        if (command := slash_command(text)) is not None:
            await run_command(session, command)
            return True
        return await TerminalChat(session, text).follow()


async def in_browser(settings: Settings, *, open_browser: bool) -> None:
    _end_on_sigterm()
    async with (
        open_session(settings, management_port=port_or_any(settings.ram_management_port)) as session,
        PageServer(session, port_or_any(settings.ram_port)) as page,
    ):
        click.echo(f"Playground  {page.sign_in.link(page.url + '/')}")
        click.echo(f"Dashboard   {page.sign_in.link(session.dashboard_url + '/')}")
        click.echo(DEMO_NOTICE if session.demo else f"Model       {session.model}")
        click.echo(f"Each address signs one browser in, within {LINK_MINUTES} minutes. Ctrl-C stops it.")
        if open_browser:
            _open(page.sign_in.link(page.url + "/"), session.host.data_folder / "open.html")
        await asyncio.Event().wait()


def _open(link: str, redirect: Path) -> None:
    """Open the link through a private file, because every account can read the browser's command line."""
    redirect.touch(mode=0o600)
    redirect.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">')
    click.launch(redirect.as_uri())


def _end_on_sigterm() -> None:
    """Treat SIGTERM like Ctrl-C, so that Ram shuts down cleanly."""
    task = asyncio.current_task()
    assert task
    # With `add_signal_handler` the task would be cancelled twice, because uvicorn raises the signal again.
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
