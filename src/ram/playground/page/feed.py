"""Keeps each open page up to date, over a WebSocket: a browser allows only six HTTP streams to one host."""

import asyncio
from contextlib import suppress
from zoneinfo import ZoneInfo

from aiohttp import web

from ram import i18n
from ram.i18n import _
from ram.playground.loopback import Json
from ram.playground.page.guard import SIGNED_OUT
from ram.playground.page.views import dialog_view, home_view, view
from ram.playground.session import PlaygroundSession
from ram.playground.slack.directory import dm_channel
from ram.playground.slack.workspace import FakeMessage
from ram.sign_in import SignIn

FRAME_SECONDS = 0.03  # changes within this time go out together
HELLO_SECONDS = 30
MAX_UPLOAD_MB = 100  # of one message's files together


class ChangeFeed:
    def __init__(self, session: PlaygroundSession, sign_in: SignIn) -> None:
        self.hints: dict[FakeMessage, str] = {}  # why Ram ignored a message
        self._session = session
        self._sign_in = sign_in
        self._workspace = session.slack.workspace

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        """The page sends its session and time zone. It gets the whole workspace, then each change."""
        socket = web.WebSocketResponse(max_msg_size=4096)
        await socket.prepare(request)
        with suppress(ValueError, TypeError, KeyError, TimeoutError, ConnectionError):
            hello = await socket.receive_json(timeout=HELLO_SECONDS)
            if self._sign_in.allows(str(hello["session"])):
                with suppress(KeyError, ValueError, OSError):  # an unknown zone leaves the machine's own
                    self._session.move_to(ZoneInfo(str(hello["zone"])).key)
                self._session.speak(i18n.current())
                await self._follow(socket)
            else:
                await socket.send_json({"refusal": _(SIGNED_OUT)})
        return socket

    async def _follow(self, socket: web.WebSocketResponse) -> None:
        sending = asyncio.create_task(self._send_changes(socket))
        try:
            await socket.receive()  # the page says nothing more until it closes
        finally:
            sending.cancel()

    async def _send_changes(self, socket: web.WebSocketResponse) -> None:
        changed, wake = dict.fromkeys(self._workspace.messages.values()), asyncio.Event()

        def note(message: FakeMessage) -> None:
            changed[message] = None
            wake.set()

        def note_views() -> None:
            views_changed.set()
            wake.set()

        views_changed = asyncio.Event()
        self._workspace.watchers.append(note)
        self._workspace.view_watchers.append(note_views)
        try:
            frame: Json = {"setup": self._setup(), "views": self._views()}
            while not socket.closed:
                views = [view(each, self._workspace) | {"hint": self.hints.get(each)} for each in changed]
                if views_changed.is_set():
                    frame["views"] = self._views()
                views_changed.clear()
                changed.clear()
                wake.clear()
                with suppress(ConnectionError):
                    await socket.send_json(frame | {"messages": views})
                frame = {}
                await asyncio.sleep(FRAME_SECONDS)
                await wake.wait()
        finally:
            self._workspace.watchers.remove(note)
            self._workspace.view_watchers.remove(note_views)

    def _views(self) -> Json:
        slack, workspace = self._session.slack, self._workspace
        return {
            "dialogs": {user: dialog_view(modal, workspace) for user, modal in slack.modals.shown.items()},
            "homes": {user: home_view(home, workspace) for user, home in slack.surfaces.homes.items()},
            "prompts": slack.surfaces.prompts,
        }

    def _setup(self) -> Json:
        session = self._session
        return {
            "model": session.model,
            "demo": session.demo,
            "dashboard": session.dashboard_url,
            "workspace": session.slack.methods["auth.test"]({})["url"],
            "channel": session.channel,
            "alerts": session.alerts,
            "maxUploadMb": MAX_UPLOAD_MB,
            "people": [
                {"id": user, "name": self._workspace.users[user].name, "dm": dm_channel(user)}
                for user in session.people
            ],
        }
