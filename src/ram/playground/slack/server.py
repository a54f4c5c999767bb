"""The fake Slack's HTTP server: the Web API, response URLs and the socket."""

import secrets
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from ram.playground.loopback import HOST, Json, LoopbackServer
from ram.playground.slack import arguments
from ram.playground.slack.arguments import Method, flag
from ram.playground.slack.browsing import BrowsingMethods
from ram.playground.slack.chat import ChatMethods
from ram.playground.slack.delivery import PayloadSender
from ram.playground.slack.directory import APP, BOT_USER, MethodError
from ram.playground.slack.events import Events
from ram.playground.slack.files import FileMethods
from ram.playground.slack.modals import ModalMethods
from ram.playground.slack.reading import ReadMethods
from ram.playground.slack.socket_mode import SocketModeServer
from ram.playground.slack.streams import StreamMethods
from ram.playground.slack.surfaces import SurfaceMethods
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace
from ram.slack.manifest import all_scopes

RESPONSE_USES, RESPONSE_SECONDS = 5, 1800


@dataclass
class ResponseTarget:
    user: str
    channel: str
    origin: FakeMessage | None  # the message whose button was pressed
    expires_at: float
    uses: int = 0


class SlackServer(LoopbackServer):
    """Puts the parts of the fake Slack together. The tests pass in subclasses that can fail on demand."""

    chat_type, events_type, files_type, reading_type = ChatMethods, Events, FileMethods, ReadMethods
    modals_type, browsing_type = ModalMethods, BrowsingMethods

    def __init__(self, workspace: FakeWorkspace, socket: SocketModeServer, sender: PayloadSender) -> None:
        super().__init__()
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-1-{APP}-{secrets.token_hex(12)}"
        self.workspace, self.socket, self.sender = workspace, socket, sender
        self.events = self.events_type(workspace, sender)
        self.chat = self.chat_type(workspace, self.events)
        self.streams = StreamMethods(workspace, self.chat)
        self.reading = self.reading_type(workspace)
        self.files = self.files_type(self, self.chat, self.bot_token)
        self.methods = self.chat.methods | self.streams.methods | self.reading.methods | self.files.methods
        self.modals = self.modals_type(workspace)
        self.methods |= self.modals.methods
        self.scopes = all_scopes()
        self.surfaces = SurfaceMethods(workspace, self.scopes)
        self.methods |= self.surfaces.methods
        self.browsing = self.browsing_type(workspace, self.events, self.files)
        self.methods |= self.browsing.methods
        self.methods["apps.connections.open"] = self._socket_url
        self._targets: dict[str, ResponseTarget] = {}
        self.app.on_response_prepare.append(self._list_scopes)
        self.app.router.add_route("*", "/api/{method}", self._serve_method)
        self.app.router.add_get("/socket", self.socket.accept)
        self.app.router.add_post("/response/{key}", self._serve_response_url)

    async def __aexit__(self, *exc: object) -> None:
        await self.sender.close()
        await super().__aexit__(*exc)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    def response_url(self, target: ResponseTarget) -> str:
        self._targets[key := secrets.token_hex(12)] = target
        return f"{self.url}/response/{key}"

    def respond(self, target: ResponseTarget, args: Json) -> Json:
        """After a click, a response replaces the message unless it says otherwise."""
        if any(block.get("type") == "markdown" for block in arguments.structured(args.get("blocks")) or ()):
            raise MethodError("invalid_blocks", "a webhook takes no markdown block")
        args = args | {"channel": target.channel}
        if target.origin and flag(args.get("delete_original")):
            return self.chat.delete(args | {"ts": target.origin.ts})
        if target.origin and flag(args.get("replace_original", True)):
            return self.chat.update(args | {"ts": target.origin.ts})
        if args.get("response_type") == "in_channel":
            return self.chat.post(args)
        message = self.workspace.draft(target.channel, BOT_USER, "", args.get("thread_ts"))
        return self.chat.show_ephemeral(message, target.user, args)

    async def _list_scopes(self, _request: web.Request, response: web.StreamResponse) -> None:
        response.headers["x-oauth-scopes"] = ",".join(self.scopes)

    def _socket_url(self, _: Json) -> Json:
        return {"url": f"ws://{HOST}:{self.port}/socket?ticket={self.socket.ticket()}"}

    async def _serve_method(self, request: web.Request) -> web.Response:
        name, args = request.match_info["method"], await arguments.read(request)
        token = args.pop("token", None) or arguments.bearer(request)
        method = self.methods.get(name, _refuse("unknown_method"))
        if token != (self.app_token if name == "apps.connections.open" else self.bot_token):
            method = _refuse("invalid_auth" if token else "not_authed")
        return await self._serve(request, name, method, args)

    async def _serve_response_url(self, request: web.Request) -> web.Response:
        target = self._targets.get(request.match_info["key"])
        if not target or target.uses >= RESPONSE_USES or self.workspace.monotonic() > target.expires_at:
            raise web.HTTPNotFound(text="expired_url")
        target.uses += 1
        args = await arguments.read(request)
        return await self._serve(request, "response_url", partial(self.respond, target), args, refusal=400)

    async def _serve(
        self, request: web.Request, name: str, method: Method, args: Json, refusal: int = 200
    ) -> web.Response:
        result = self._call(method, args)
        return web.json_response(result, status=200 if result["ok"] else refusal)

    def _call(self, method: Method, args: Json) -> Json:
        self.streams.expire()
        try:
            return {"ok": True} | method(args)
        except MethodError as error:
            return {"ok": False, "error": error.code, "detail": error.detail}
        except (KeyError, ValueError) as error:
            return {"ok": False, "error": "invalid_arguments", "detail": repr(error)}


def _refuse(code: str) -> Method:
    def method(_: Json) -> Json:
        raise MethodError(code)

    return method
