"""Serves the page, tells it of each change, and does in the workspace what its user does."""

import asyncio
import json
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from ram.playground.composing import slash_command, to_wire
from ram.playground.loopback import HOST, Json, LoopbackServer
from ram.playground.page.views import view
from ram.playground.session import Session
from ram.playground.slack.directory import SlackError, dm_channel
from ram.playground.slack.workspace import Message

STATIC = Path(__file__).parent / "static"
FRAME_SECONDS = 0.03  # changes within this time go out together
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Page(LoopbackServer):
    def __init__(self, session: Session, port: int) -> None:
        super().__init__(port)
        self._session = session
        self._slack = session.slack
        self._workspace = session.slack.workspace
        self.app.middlewares.append(_guard)
        self.app.on_response_prepare.append(_add_headers)
        self.app.add_routes(
            [
                web.get("/", self._index),
                web.static("/static", STATIC),
                web.get("/changes", self._changes),
                web.get("/files/{id}", self._file),
                web.post("/say", self._say),
                web.post("/click", self._click),
                web.post("/stop", self._stop),
            ]
        )

    async def _index(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _changes(self, request: web.Request) -> NoReturn:
        """Server-sent events: first the whole workspace, then each message that changes."""
        changed, wake = dict.fromkeys(self._workspace.messages.values()), asyncio.Event()

        def note(message: Message) -> None:
            changed[message] = None
            wake.set()

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        self._workspace.watchers.append(note)
        try:
            await response.prepare(request)
            await response.write(_event("setup", self._setup()))
            while True:
                views = [view(message, self._workspace) for message in changed]
                changed.clear()
                wake.clear()
                await response.write(_event("messages", views))
                await asyncio.sleep(FRAME_SECONDS)
                await wake.wait()
        finally:
            self._workspace.watchers.remove(note)

    def _setup(self) -> Json:
        session = self._session
        people = [
            {"id": user, "name": self._workspace.users[user].name, "dm": dm_channel(user)}
            for user in session.people
        ]
        about = {"model": session.model, "demo": session.demo, "dashboard": session.dashboard_url}
        return about | {"people": people, "channel": session.channel}

    async def _file(self, request: web.Request) -> web.Response:
        """Always a download: a file that Ram made may be a page with scripts."""
        file = self._slack.files.find(request.match_info["id"])
        disposition = f"attachment; filename*=UTF-8''{quote(file.info['name'], safe='')}"
        return web.Response(body=file.content, headers={"Content-Disposition": disposition})

    async def _say(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        text, thread_ts = to_wire(str(form["text"])), str(form.get("thread", "")) or None
        uploads = [field for field in form.values() if isinstance(field, web.FileField)]
        if (command := slash_command(text)) is not None:
            self._slack.command(command, user=user, channel=channel)
            return web.json_response({})
        if not (text or uploads):
            raise ValueError("Type a message, or attach a file.")
        if thread_ts:
            self._workspace.find(channel, thread_ts)
        files = [self._slack.files.add(u.filename, await asyncio.to_thread(u.file.read)) for u in uploads]
        sent = self._slack.say(text, user=user, channel=channel, thread_ts=thread_ts, files=files)
        return web.json_response({"thread": sent.thread_ts})

    async def _click(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        message, label = self._workspace.find(channel, str(form["ts"])), str(form["label"])
        if label not in message.buttons:
            raise ValueError("That button is gone.")
        self._slack.click(message, label, user=user)
        return web.json_response({})

    async def _stop(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        self._slack.stop_session(channel, str(form["thread"]), user=user)
        return web.json_response({})

    def _actor(self, user: str, channel: str) -> tuple[str, str]:
        if user not in self._workspace.joined(channel).members or user not in self._session.people:
            raise SlackError("not_in_channel")
        return user, channel


def _event(name: str, data: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Whoever can post here acts as an admin, so no other site may, not even through its own DNS."""
    if request.host.lower().split(":")[0] not in (HOST, "localhost"):
        raise web.HTTPForbidden(text=f"Open the playground at {HOST} or localhost.")
    own = f"http://{request.host}"
    if request.headers.get("Origin", own if request.method in ("GET", "HEAD") else "") != own:
        raise web.HTTPForbidden(text="Only the playground's own page may do this.")
    try:
        return await handler(request)
    except (SlackError, ValueError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except KeyError as error:
        raise web.HTTPBadRequest(text=f"The field {error} is missing.") from None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
