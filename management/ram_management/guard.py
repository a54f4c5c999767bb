"""Who may read the management service, and what its pages may do in a browser."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ram.config.settings import Settings
from ram.i18n import N_, _
from ram.sign_in import SignIn, bearer
from ram_management.listener import is_loopback

DATA = ("/api/", "/metrics", "/openapi.json")  # the other paths serve the app's own code
HEALTH = "/api/health"  # It says only whether Ram works, so a probe needs no token.
METRICS = "/metrics"  # It holds only counts, so a scraper on the same machine needs no token.
NOT_SIGNED_IN = N_(
    "Open a link from `ram dashboard --link`, or send the header `Authorization: Bearer <token>`."
    " The token is RAM_MANAGEMENT_TOKEN if that is set, and otherwise in RAM_HOME/management-token."
)
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, sign_in: SignIn) -> None:
        self._app = app
        self._local = is_loopback(settings.ram_management_host)
        self._open = {HEALTH, METRICS} if self._local else {HEALTH}
        self._sign_in = sign_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        # A web page can point its own name at 127.0.0.1, but it cannot change the Host header.
        if self._local and not is_loopback(re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")):
            detail = _(
                "This service answers only as localhost or 127.0.0.1. Open it under one of those names."
            )
            return JSONResponse({"detail": detail}, 403)
        is_open = path in self._open or not path.startswith(DATA)
        if is_open or self._sign_in.allows(bearer(headers.get("authorization", ""))):
            return None
        return JSONResponse({"detail": _(NOT_SIGNED_IN)}, 401, {"www-authenticate": "Bearer"})
