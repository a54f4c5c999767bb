"""Shows a job's steps in its thread, and records them in the trace."""

import asyncio
import time
from collections import deque

import orjson

from ram.agent import truncation
from ram.agent.messages import Json
from ram.features.code.jobs.queries import Job, is_running
from ram.features.code.secret_scan import masked
from ram.host import Host
from ram.i18n import _, join
from ram.store import outbox, trace
from ram.store.database import Connection

PAUSE_SECONDS = 3  # This pause between edits keeps within Slack's rate limit.
FIRST_PAUSE_SECONDS = 1  # A job that ends sooner shows only its result.
SHOWN_STEPS = 5
MAX_STORED = 8000


def progress_key(job: Job) -> str:
    """The jobs that serve one request share one message."""
    return str(job.request.get("progress") or f"job:{job.id}")


def labelled(request: Json, text: str) -> str:
    """Puts the job's label, such as the number of its round, above a progress text."""
    return f"**{request['label']}**\n{text}" if request.get("label") else text


def paragraphs(*texts: str) -> str:
    """Joins the texts that are not empty, and keeps their English original."""
    return join("\n\n", [text for text in texts if text])


def fenced(text: str) -> str:
    return "```\n" + text.replace("```", "`\u200b``") + "\n```"


def one_line(text: str, limit: int) -> str:
    """Makes untrusted text safe for a short label: one line, with no secrets and no backticks."""
    return truncation.one_line(masked(text[: limit + 1000]).replace("`", "'"), limit)


class JobProgress:
    """Keeps one Slack message up to date with the job's latest steps."""

    def __init__(self, host: Host, job: Job) -> None:
        self.steps = 0
        self._db, self._job = host.db, job
        self._started = time.monotonic()
        self._heading = ""
        self._lines: deque[str] = deque(maxlen=SHOWN_STEPS)
        self._changed = asyncio.Event()

    @property
    def duration(self) -> str:
        minutes, seconds = divmod(round(time.monotonic() - self._started), 60)
        if minutes:
            return _("{minutes} min {seconds} s", minutes=minutes, seconds=seconds)
        return _("{seconds} s", seconds=seconds)

    def heading(self, text: str) -> None:
        self._heading = text
        self._changed.set()

    def line(self, text: str) -> None:
        self._lines.append(f"- {text}")
        self._changed.set()

    async def begin(self, name: str, label: str, arguments: Json) -> int:
        self.steps += 1
        name, label, job = one_line(name, 40), one_line(label, 100), self._job
        self.line(f"{name} `{label}`" if label else name)
        stored = {
            key: value[:MAX_STORED] if isinstance(value, str) else value for key, value in arguments.items()
        }
        text = orjson.dumps(stored).decode()
        return await self._db.write(
            trace.begin_tool_call, job.run_id, name, text, label=label, parent_id=job.step_id
        )

    async def end(self, step_id: int, output: str, *, failed: bool) -> None:
        result = output if len(output) <= MAX_STORED else f"[The start is cut.]\n{output[-MAX_STORED:]}"
        await self._db.write(trace.set_tool_call, step_id, "error" if failed else "ok", result=result)

    async def show(self) -> None:
        """Runs until it is cancelled."""
        await asyncio.sleep(FIRST_PAUSE_SECONDS)
        while await self._changed.wait():
            self._changed.clear()
            text = "\n".join([self._heading, *self._lines])
            await self._db.write(_show, self._job, text)
            await asyncio.sleep(PAUSE_SECONDS)


def _show(conn: Connection, job: Job, text: str) -> None:
    if is_running(conn, job):  # The thread of a stopping job may have been deleted.
        outbox.show_progress(conn, job.conversation_id, progress_key(job), labelled(job.request, text))
