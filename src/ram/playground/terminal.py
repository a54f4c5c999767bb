"""`ram try TEXT`: one mention. The answer goes to standard output, and all else to standard error."""

import asyncio
import html
import re
import threading
from concurrent.futures import Future
from pathlib import Path

import click

from ram.i18n import _
from ram.playground.composing import to_wire
from ram.playground.session import PlaygroundSession
from ram.playground.slack import content
from ram.playground.slack.directory import ADMIN, BOT_USER
from ram.playground.slack.workspace import FakeMessage
from ram.store.playground import MentionStatus, mention_status

POLL_SECONDS = 0.03
# A model could use these characters to hide the real command in an approval.
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


async def run_command(session: PlaygroundSession, text: str) -> None:
    replies: asyncio.Queue[FakeMessage] = asyncio.Queue()
    session.slack.workspace.watchers.append(replies.put_nowait)
    session.slack.command(text, user=ADMIN, channel=session.channel)
    while not (reply := await replies.get()).only_for:
        pass
    escaped = "\n".join(content.texts(reply.blocks)) or reply.text
    text = content.TOKEN.sub(lambda link: f"{link[2]} ({link[1]})" if link[2] else link[1], escaped)
    _print(html.unescape(text), err=False)


class TerminalChat:
    """Sends one mention, prints Ram's messages, and reads the answers to Ram's questions."""

    def __init__(self, session: PlaygroundSession, text: str) -> None:
        """`text` is in Slack's wire format."""
        self._session, self._slack = session, session.slack
        text = text.removeprefix(f"<@{BOT_USER}>").strip()
        self._sent = self._slack.mention(text, user=ADMIN, channel=session.channel)
        self._shown: set[int] = set()

    async def follow(self) -> bool:
        """Show what Ram posts, until it is done. True if it answered."""
        while True:
            now = await self._session.host.db.read(mention_status, self._sent.channel, self._sent.ts)
            await self._show(now)
            if now.state == "refused":
                raise click.ClickException(_("Ram refused the message: {reason}", reason=now.reason))
            if _is_over(now):
                return now.state in ("answered", "command")
            await asyncio.sleep(POLL_SECONDS)

    async def _show(self, now: MentionStatus) -> None:
        for row in now.messages:
            if row.status == "failed":
                raise click.ClickException(
                    _("Slack would not have taken Ram's message: {error}", error=row.error)
                )
            if row.status == "pending" or row.id in self._shown:
                continue
            self._shown.add(row.id)
            if row.kind == "ask":
                await self._answer(self._slack.workspace.find(*row.posts[0]), row.data["type"] == "approval")
            elif row.kind == "file":
                await asyncio.to_thread(self._save, row.text)
            elif row.kind != "ask_closed":
                _print(row.text, err=row.kind != "answer" and now.state != "command")

    async def _answer(self, question: FakeMessage, is_approval: bool) -> None:
        labels = list(question.buttons)
        body = [block for block in question.blocks if block["type"] in ("markdown", "rich_text")]
        _print("\n\n".join(content.texts(body)), err=True)
        for number, label in enumerate(labels, 1):
            _print(f"  {number}. {label}", err=True)
        choices = {str(number): label for number, label in enumerate(labels, 1)}
        choices |= {label.lower(): label for label in labels}
        while True:
            typed = await _read_line()
            if typed.lower() in choices:
                self._slack.click(question, choices[typed.lower()], user=ADMIN)
                return
            if typed and not is_approval:
                self._slack.mention(to_wire(typed), user=ADMIN, thread=self._sent)
                return
            _print(_("Type the number of your choice."), err=True)

    def _save(self, name: str) -> None:
        file = next(f for f in reversed(self._slack.files.stored.values()) if f.info["name"] == name)
        path = self._session.host.data_folder / "files" / self._sent.ts / Path(name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        _print(_("Ram sent a file: {path}", path=path), err=True)


def _is_over(now: MentionStatus) -> bool:
    jobs_done = {row.data["key"]: row.data["done"] for row in now.messages if row.kind == "progress"}
    delivered = bool(now.messages) and all(row.status == "delivered" for row in now.messages)
    return now.state not in ("pending", "running", "waiting") and delivered and all(jobs_done.values())


def _print(text: str, *, err: bool) -> None:
    click.echo(CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n")), err=err)


async def _read_line() -> str:
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        with open(0, "rb", buffering=0, closefd=False) as stdin:
            line.set_result(stdin.readline())

    click.echo("> ", nl=False, err=True)
    threading.Thread(target=read, daemon=True).start()  # a pool's thread would hold up Ctrl-C
    if not (typed := await asyncio.wrap_future(line)):
        raise click.ClickException(_("Ram needs an answer, but the input has ended. Run this at a terminal."))
    return typed.decode(errors="replace").strip()
