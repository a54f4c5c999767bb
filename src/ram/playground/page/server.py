"""Serves the chat page, and carries out its user's actions in the fake workspace."""

import asyncio
import json
import random
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from ram.i18n import N_, _, speaking
from ram.playground.composing import slash_command, to_wire
from ram.playground.loopback import LoopbackServer
from ram.playground.page.feed import MAX_UPLOAD_MB, ChangeFeed
from ram.playground.page.guard import SIGNED_OUT, add_headers, guard
from ram.playground.page.texts import TEXTS, index_page
from ram.playground.session import PlaygroundSession
from ram.playground.slack import content
from ram.playground.slack.directory import BOT_USER, MethodError
from ram.playground.slack.people import Sent
from ram.runs import commands
from ram.sign_in import SignIn
from ram.store.playground import was_received

STATIC = Path(__file__).parent / "static"
# Slack has no slash commands in threads. These concern a thread, so there they go as a mention.
THREAD_COMMANDS = ("context", "stop")
IGNORED_IN_CHANNEL = N_("Ram ignored this. In a channel, it answers only when you mention @Ram.")
IGNORED_ALERT = N_(
    "No watch took this alert. Press “Watch for alerts” first; /ram watches shows what it skipped."
)
ALERT = N_("[FIRING] DiskAlmostFull on web-{host}: the root disk is filling up.")
IGNORED_IN_THREAD = N_(
    "Ram ignored this. Without @Ram, it answers only in a thread that it has joined"
    " and where nobody else has spoken."
)


class PageServer(LoopbackServer):
    def __init__(self, session: PlaygroundSession, port: int) -> None:
        super().__init__(port)
        self.sign_in = SignIn(session.host.settings)
        self._session = session
        self._slack = session.slack
        self._workspace = session.slack.workspace
        self._feed = ChangeFeed(session, self.sign_in)
        self._checks: set[asyncio.Task[None]] = set()
        self.app.middlewares.extend([_in_browser_language, guard(self.sign_in), _explain_errors])
        self.app.on_response_prepare.append(add_headers)
        self.app.add_routes(
            [
                web.get("/", self._index),
                web.static("/static", STATIC),
                web.post("/sign-in", self._redeem),
                web.get("/changes", self._feed.serve),
                web.get("/files/{id}", self._file),
                web.post("/say", self._say),
                web.post("/alert", self._alert),
                web.post("/click", self._click),
                web.post("/dialog/{action:submit|close}", self._dialog),
                web.post("/shortcut", self._shortcut),
                web.post("/open/{tab:home|messages}", self._open_tab),
                web.post("/home-click", self._home_click),
                web.post("/stop", self._stop),
                web.post("/dashboard-code", self._dashboard_code),
            ]
        )

    async def __aexit__(self, *exc: object) -> None:
        for check in self._checks:
            check.cancel()
        await super().__aexit__(*exc)

    async def _index(self, _request: web.Request) -> web.Response:
        return web.Response(text=index_page(), content_type="text/html")

    async def _redeem(self, request: web.Request) -> web.Response:
        code = await request.clone(client_max_size=4096).text()
        if not (session := await asyncio.to_thread(self.sign_in.redeem, code)):
            raise web.HTTPUnauthorized(text=_(SIGNED_OUT))
        return web.json_response({"session": session})

    async def _dashboard_code(self, _request: web.Request) -> web.Response:
        """The dashboard is on another port, so the browser signs in there separately."""
        return web.json_response({"fragment": self.sign_in.link("")})

    async def _file(self, request: web.Request) -> web.Response:
        """Serve a file as a download, because a file that Ram made may be a page with scripts."""
        file = self._slack.files.find(request.match_info["id"])
        disposition = f"attachment; filename*=UTF-8''{quote(file.info['name'], safe='')}"
        return web.Response(body=file.content, headers={"Content-Disposition": disposition})

    async def _say(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        text, thread_ts = to_wire(str(form["text"])), str(form.get("thread", "")) or None
        uploads = [field for field in form.values() if isinstance(field, web.FileField)]
        if (command := slash_command(text)) is not None:
            if uploads:
                raise ValueError(_("A command takes no files. Remove them, or send them with a question."))
            if not (thread_ts and self._is_about_thread(command)):
                self._slack.command(command, user=user, channel=channel)
                return web.json_response({})
            text = f"<@{BOT_USER}> {command}"
        if not (text or uploads):
            raise ValueError(_("Type a message, or attach a file."))
        if thread_ts:
            self._workspace.find(channel, thread_ts)
        files = [self._slack.files.add(u.filename, await asyncio.to_thread(u.file.read)) for u in uploads]
        sent = self._slack.say(text, user=user, channel=channel, thread_ts=thread_ts, files=files)
        return self._follow(sent, IGNORED_IN_THREAD if thread_ts else IGNORED_IN_CHANNEL)

    async def _alert(self, _request: web.Request) -> web.Response:
        """Each alert names another host, or it would be folded into the first as a repeat."""
        text = _(ALERT, host=random.randrange(1000, 10_000))
        return self._follow(self._slack.post_as_app(text, channel=self._session.alerts), IGNORED_ALERT)

    def _follow(self, sent: Sent, hint: str) -> web.Response:
        self._checks.add(check := asyncio.create_task(self._hint_if_ignored(sent, hint)))
        check.add_done_callback(self._checks.discard)
        return web.json_response({"thread": sent.thread_ts})

    async def _hint_if_ignored(self, sent: Sent, hint: str) -> None:
        """Add a hint if Ram acknowledged the message without storing it, which means it was ignored."""
        await asyncio.wait([delivery.task for delivery in sent.deliveries])
        if sent.acked and not await self._session.host.db.read(was_received, sent.channel, sent.ts):
            message = self._slack.message(sent)
            self._feed.hints[message] = _(hint)
            self._workspace.save(message)

    async def _click(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        message, label = self._workspace.find(channel, str(form["ts"])), str(form["label"])
        if label not in message.buttons:
            raise ValueError(_("That button is gone."))
        self._slack.click(message, label, user=user)
        return web.json_response({})

    async def _shortcut(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        self._slack.use_shortcut(self._workspace.find(channel, str(form["ts"])), user=user)
        return web.json_response({})

    async def _open_tab(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, _channel = self._actor(str(form["user"]), str(form["channel"]))
        self._slack.open_app(request.match_info["tab"], user=user)
        return web.json_response({})

    async def _home_click(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, _channel = self._actor(str(form["user"]), str(form["channel"]))
        buttons = dict(enumerate(content.buttons(self._slack.surfaces.homes.get(user))))
        button = buttons.get(int(str(form["index"])))
        if not button or button["text"]["text"] != form["label"]:
            raise ValueError(_("That button is gone."))
        self._slack.click_in_home(button, user=user)
        return web.json_response({})

    async def _dialog(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, _channel = self._actor(str(form["user"]), str(form["channel"]))
        if request.match_info["action"] == "close":
            self._slack.modals.close(user)
        elif user in self._slack.modals.shown:
            self._slack.submit(json.loads(str(form["values"])), user=user)
        return web.json_response({})

    async def _stop(self, request: web.Request) -> web.Response:
        form = await request.post()
        user, channel = self._actor(str(form["user"]), str(form["channel"]))
        self._slack.stop_session(channel, str(form["thread"]), user=user)
        return web.json_response({})

    def _is_about_thread(self, text: str) -> bool:
        found = commands.find(self._session.host.commands, text)
        return found is not None and found[0].usage.startswith(THREAD_COMMANDS)

    def _actor(self, user: str, channel: str) -> tuple[str, str]:
        if user not in self._workspace.joined(channel).members or user not in self._session.people:
            raise MethodError("not_in_channel")
        return user, channel


@web.middleware
async def _in_browser_language(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The browser lists its favourite language first. A `language` in config.json wins over it."""
    with speaking(request.headers.get("Accept-Language", "")[:2].lower()):
        return await handler(request)


@web.middleware
async def _explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        raise web.HTTPBadRequest(text=_(TEXTS["tooLarge"], limit=MAX_UPLOAD_MB)) from None
    except (MethodError, ValueError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except KeyError as error:
        raise web.HTTPBadRequest(text=_("The field {name} is missing.", name=error)) from None
